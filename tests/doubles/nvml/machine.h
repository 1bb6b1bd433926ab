#pragma once

// A stand-in for libnvidia-ml.so.1. It answers from the file that NVML_DOUBLE_MACHINE names, which
// tests/machines.py writes, and reads that again whenever it changes.
//
// A line is SECTION, tab, KEY, tab, VALUE. The sections are "system", "0", "1", ... and "0/0" for
// a MIG instance. A key that is absent is not supported, and the value "!4" fails with error 4.
// Numbers are separated by commas, and "1|2|3" gives one to each call, staying at the last.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

struct nvmlDevice_st {  // NOLINT(readability-identifier-naming)
  std::string section;
  /// For a MIG instance, its GPU's.
  unsigned index = 0;
};

namespace nvml_double {

/// Ends the call with an error.
[[noreturn]] void refuse(nvmlReturn_t error);
void require(bool condition, nvmlReturn_t error = NVML_ERROR_INVALID_ARGUMENT);

std::vector<std::string> split(const std::string& text, char separator);

/// The keys of a GPU, or of the system. Use it only within a call.
class Section {
 public:
  explicit Section(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  bool has(const std::string& key) const;
  /// These refuse if the key is absent or holds an error.
  std::string text(const std::string& key) const;
  std::vector<unsigned long long> numbers(const std::string& key) const;
  unsigned long long number(const std::string& key) const { return numbers(key).at(0); }
  /// How often this was asked before for `key`.
  unsigned long long count(const std::string& key) const;

 private:
  std::string name_;
};

inline Section system_section() { return Section("system"); }
nvmlDevice_t handle_of(const std::string& section);
/// Refuses a handle that was never given out, and a GPU that is lost.
Section section_of(nvmlDevice_t device);

/// Each runs one call of the library, one at a time. All but the first need nvmlInit.
nvmlReturn_t call_uninitialized(const std::function<void()>& body);
nvmlReturn_t call(const std::function<void()>& body);
nvmlReturn_t call(nvmlDevice_t device, const std::function<void(const Section& gpu)>& body);
void count_initialization(int change);

template <class T>
void store(T* out, unsigned long long value) {
  require(out != nullptr);
  *out = static_cast<T>(value);
}
void store_text(char* out, size_t size, const std::string& text);

/// A call that gives out the numbers of one key.
template <class... T>
nvmlReturn_t answer(nvmlDevice_t device, const std::string& key, T*... out) {
  return call(device, [&](const Section& gpu) {
    require(((out != nullptr) && ...));
    const auto values = gpu.numbers(key);
    size_t at = 0;
    (store(out, values.at(at++)), ...);
  });
}
nvmlReturn_t answer_text(nvmlDevice_t device, const std::string& key, char* out, unsigned size);

/// From the key "bus_id".
nvmlPciInfo_t pci_info(const Section& gpu);

}  // namespace nvml_double
