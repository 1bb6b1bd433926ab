// The key "processes" lists "PID,KINDS,BYTES,SM,MEMORY,ENCODER,DECODER;...". KINDS has any of C, G
// and M (a client of MPS), and an idle process ends after BYTES. "process_growth" adds that many at
// each call for the list. Drivers 535.43 to 535.86 write entries that are 8 bytes too long.

#include <algorithm>
#include <chrono>
#include <cstring>
#include <fstream>

#include "machine.h"

using namespace nvml_double;

namespace {

std::vector<std::vector<std::string>> described_processes(const Section& gpu) {
  std::vector<std::vector<std::string>> processes;
  for (const std::string& one : split(gpu.text("processes"), ';'))
    processes.push_back(split(one, ','));
  return processes;
}

template <class Item>
void store_list(const std::vector<Item>& items, unsigned* count, Item* out) {
  require(count != nullptr);
  const unsigned room = *count;
  *count = items.size();
  require(items.size() <= room, NVML_ERROR_INSUFFICIENT_SIZE);
  require(items.empty() || out != nullptr);
  std::copy(items.begin(), items.end(), out);
}

nvmlReturn_t list_processes(nvmlDevice_t device, char kind, unsigned* count,
                            nvmlProcessInfo_t* out) {
  constexpr unsigned kNoInstance = ~0U;
  constexpr unsigned kFirstGrownPid = 5000000;
  return call(device, [&](const Section& gpu) {
    std::vector<nvmlProcessInfo_t> listed;
    for (const auto& process : described_processes(gpu)) {
      if (process.at(1).find(kind) == std::string::npos) continue;
      listed.push_back({static_cast<unsigned>(std::stoul(process.at(0))),
                        std::stoull(process.at(2)), kNoInstance, kNoInstance});
    }
    if (kind == 'C' && gpu.has("process_growth")) {
      const auto grown = gpu.number("process_growth") * (gpu.count("process lists") + 1);
      for (unsigned i = 0; i < grown; ++i)
        listed.push_back({kFirstGrownPid + i, 1 << 20, kNoInstance, kNoInstance});
    }
    store_list(listed, count, out);
    const std::string version = system_section().text("driver_version");
    if (version < "535.43" || version >= "535.87") return;
    struct LongEntry {
      nvmlProcessInfo_t info;
      unsigned long long protected_memory = 0;
    };
    for (size_t i = 0; i < listed.size(); ++i) {
      const LongEntry entry{listed[i]};
      std::memcpy(reinterpret_cast<char*>(out) + i * sizeof entry, &entry, sizeof entry);
    }
  });
}

}  // namespace

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* infos) {
  return list_processes(device, 'C', count, infos);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                      nvmlProcessInfo_t* infos) {
  return list_processes(device, 'G', count, infos);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                        nvmlProcessInfo_t* infos) {
  return list_processes(device, 'M', count, infos);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t* out, unsigned* count,
                                             unsigned long long last_seen) {
  return call(device, [&](const Section& gpu) {
    gpu.text("process_utilization");
    const unsigned long long now =
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
    std::vector<nvmlProcessUtilizationSample_t> samples;
    for (const auto& process : described_processes(gpu)) {
      const auto at = [&](size_t i) { return static_cast<unsigned>(std::stoul(process.at(i))); };
      if (process.size() > 3 && now > last_seen)
        samples.push_back({at(0), now, at(3), at(4), at(5), at(6)});
    }
    require(!samples.empty(), NVML_ERROR_NOT_FOUND);
    if (out == nullptr) store(count, 0);
    // The header lists no error for a buffer that is too small.
    if (out != nullptr && count != nullptr)
      samples.resize(std::min<size_t>(samples.size(), *count));
    store_list(samples, count, out);
  });
}

/// As the real one does, it cuts a name that does not fit. A pid that the machine does not name is
/// looked up in the caller's /proc, whichever namespace it is from.
nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char* name, unsigned length) {
  return call([&] {
    const std::string key = "process_name_" + std::to_string(pid);
    require(length > 0);
    std::string found;
    if (system_section().has(key)) {
      found = system_section().text(key);
    } else {
      std::ifstream command("/proc/" + std::to_string(pid) + "/cmdline");
      require(!std::getline(command, found, '\0').fail(), NVML_ERROR_NOT_FOUND);
    }
    store_text(name, length, found.substr(0, length - 1));
  });
}
