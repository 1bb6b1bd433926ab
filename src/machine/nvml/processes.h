#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "machine/nvml/nvml.h"

namespace gpuprof::machine {

/// A process that has a context on a GPU. In a container, the pid may be the host's.
struct GpuProcess {
  unsigned pid = 0;
  bool is_compute = false;
  bool is_graphics = false;
  std::optional<uint64_t> memory_bytes = std::nullopt;
  /// Percentages since the last look. The driver leaves out a process that was idle.
  std::optional<unsigned> sm = std::nullopt;
  std::optional<unsigned> memory = std::nullopt;
  std::optional<unsigned> encoder = std::nullopt;
  std::optional<unsigned> decoder = std::nullopt;
};

/// Follows the processes of one GPU.
class ProcessWatcher {
 public:
  ProcessWatcher(const Nvml& nvml, nvmlDevice_t device) : nvml_(nvml), device_(device) {}

  /// Nothing if the driver does not list them.
  std::optional<std::vector<GpuProcess>> look();
  /// The pids of the processes that work through an MPS server, which look() may not list.
  std::vector<unsigned> mps_clients() const;
  /// False if the last look could not get the percentages, as under MIG.
  bool has_usage() const { return has_usage_; }

 private:
  void add_usage(std::vector<GpuProcess>& processes);

  const Nvml& nvml_;
  nvmlDevice_t device_;
  unsigned long long last_sample_ = 0;
  bool has_usage_ = false;
};

// What the pids that NVML lists mean on this machine. They are the host's, so in a container they
// name no process or an unrelated one. Under gVisor they are all 1.

/// True if NVML's pid means the same here.
bool is_local_pid(unsigned pid);

/// NVML looks a pid's name up in our /proc, whichever namespace the pid is from. True if it found
/// `name` so, and nothing shows that this process is the one on the GPU.
bool names_unrelated_process(unsigned pid, std::string_view name);

}  // namespace gpuprof::machine
