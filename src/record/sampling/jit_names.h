#pragma once

#include <map>
#include <memory>
#include <string>

namespace gpuprof::record::sampling {

/// The names that a runtime such as Python, Node or the JVM gives to the code that it generates, in
/// /tmp/perf-PID.map.
class JitNames {
 public:
  struct Entry {
    uint64_t end = 0;
    std::string name;
    /// Differs for each line, since an address can be used again.
    uint64_t serial = 0;
  };

  /// A forked child goes on running the code of its `parent`. `born_at` is on CLOCK_MONOTONIC.
  JitNames(int32_t pid, int64_t born_at, std::shared_ptr<JitNames> parent)
      : pid_(pid), born_at_(born_at), parent_(std::move(parent)) {}

  /// Null if no line covers the address. `now` is the sample's time.
  const Entry* find(uint64_t address, int64_t now);

 private:
  void read_new_lines();
  void add_line(std::string_view line);

  int32_t pid_;
  int64_t born_at_;
  std::shared_ptr<JitNames> parent_;
  uint64_t read_size_ = 0;
  int64_t read_at_ = 0;
  /// By start.
  std::map<uint64_t, Entry> entries_;
};

}  // namespace gpuprof::record::sampling
