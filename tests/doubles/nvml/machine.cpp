#include "machine.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <tuple>

namespace nvml_double {
namespace {

struct Refusal {
  nvmlReturn_t error;
};

struct Machine {
  std::recursive_mutex mutex;
  int initializations = 0;
  std::tuple<ino_t, off_t, time_t, long> file_version;
  std::map<std::pair<std::string, std::string>, std::string> values;
  std::map<std::pair<std::string, std::string>, unsigned long long> counts;
  std::map<std::string, nvmlDevice_st> handles;

  void refresh() {
    const char* path = std::getenv("NVML_DOUBLE_MACHINE");
    struct stat status {};
    if (path == nullptr || stat(path, &status) != 0) return;
    const std::tuple version(status.st_ino, status.st_size, status.st_mtim.tv_sec,
                             status.st_mtim.tv_nsec);
    if (version == file_version) return;
    file_version = version;
    values.clear();
    std::ifstream file(path);
    for (std::string section, key, value; std::getline(file, section, '\t') &&
                                          std::getline(file, key, '\t') &&
                                          std::getline(file, value);)
      values[{section, key}] = value;
  }
};

/// Never destroyed, since a thread may call while the program exits.
Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

std::string unless_error(const std::string& value) {
  if (value.starts_with('!')) refuse(static_cast<nvmlReturn_t>(std::stoi(value.substr(1))));
  return value;
}

const std::string& raw_value(const std::string& section, const std::string& key) {
  const auto found = machine().values.find({section, key});
  require(found != machine().values.end(), NVML_ERROR_NOT_SUPPORTED);
  return found->second;
}

}  // namespace

void refuse(nvmlReturn_t error) { throw Refusal{error}; }

void require(bool condition, nvmlReturn_t error) {
  if (!condition) refuse(error);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

bool Section::has(const std::string& key) const { return machine().values.contains({name_, key}); }

std::string Section::text(const std::string& key) const {
  return unless_error(raw_value(name_, key));
}

std::vector<unsigned long long> Section::numbers(const std::string& key) const {
  const auto series = split(raw_value(name_, key), '|');
  std::vector<unsigned long long> values;
  if (series.empty()) return values;
  const std::string& now = series[std::min<size_t>(count(key), series.size() - 1)];
  for (const std::string& word : split(unless_error(now), ',')) values.push_back(std::stoull(word));
  return values;
}

unsigned long long Section::count(const std::string& key) const {
  return machine().counts[{name_, key}]++;
}

nvmlDevice_t handle_of(const std::string& section) {
  const auto index = static_cast<unsigned>(std::stoul(section));
  return &machine().handles.try_emplace(section, nvmlDevice_st{section, index}).first->second;
}

Section section_of(nvmlDevice_t device) {
  require(std::any_of(machine().handles.begin(), machine().handles.end(),
                      [device](const auto& known) { return &known.second == device; }));
  Section gpu(device->section);
  const auto calls = gpu.count("calls");
  require(!gpu.has("lost_after") || calls < gpu.number("lost_after"), NVML_ERROR_GPU_IS_LOST);
  return gpu;
}

nvmlReturn_t call_uninitialized(const std::function<void()>& body) {
  const std::lock_guard lock(machine().mutex);
  machine().refresh();
  try {
    body();
  } catch (const Refusal& refusal) {
    return refusal.error;
  }
  return NVML_SUCCESS;
}

nvmlReturn_t call(const std::function<void()>& body) {
  return call_uninitialized([&] {
    require(machine().initializations > 0, NVML_ERROR_UNINITIALIZED);
    body();
  });
}

nvmlReturn_t call(nvmlDevice_t device, const std::function<void(const Section& gpu)>& body) {
  return call([&] { body(section_of(device)); });
}

void count_initialization(int change) { machine().initializations += change; }

void store_text(char* out, size_t size, const std::string& text) {
  require(out != nullptr);
  require(text.size() < size, NVML_ERROR_INSUFFICIENT_SIZE);
  std::memcpy(out, text.c_str(), text.size() + 1);
}

nvmlReturn_t answer_text(nvmlDevice_t device, const std::string& key, char* out, unsigned size) {
  return call(device, [&](const Section& gpu) { store_text(out, size, gpu.text(key)); });
}

nvmlPciInfo_t pci_info(const Section& gpu) {
  constexpr int kHex = 16;
  const std::string id = gpu.text("bus_id");
  const auto parts = split(id, ':');
  nvmlPciInfo_t info{};
  store_text(info.busId, sizeof info.busId, id);
  store_text(info.busIdLegacy, sizeof info.busIdLegacy, id.substr(4));
  info.domain = std::stoul(parts.at(0), nullptr, kHex);
  info.bus = std::stoul(parts.at(1), nullptr, kHex);
  info.device = std::stoul(parts.at(2), nullptr, kHex);
  if (gpu.has("pci_ids")) {
    const auto ids = gpu.numbers("pci_ids");
    info.pciDeviceId = ids.at(0);
    info.pciSubSystemId = ids.at(1);
  }
  return info;
}

}  // namespace nvml_double
