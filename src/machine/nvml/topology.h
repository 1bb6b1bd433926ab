#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/nvml/nvml.h"
#include "model/device_metrics.h"

namespace gpuprof::machine {

/// Every ordered pair of GPUs, sorted. What the driver does not tell is left empty.
std::vector<GpuLink> read_links(const Nvml& nvml);

struct NvLink {
  enum class Peer : uint8_t { kUnknown, kGpu, kSwitch, kCpu };

  unsigned number = 0;
  bool is_active = false;
  Peer peer = Peer::kUnknown;
  /// NVML's number of the GPU at the far end, if this process can see it.
  std::optional<unsigned> peer_gpu = {};
  /// In one direction.
  std::optional<double> megabytes_per_second = {};
};

/// Where a GPU sits in the machine. What the driver does not tell is empty.
struct GpuPlace {
  Nvml::Device device;
  std::string bus_id = {};
  /// The nearest, as lists like "0-15,32-47".
  std::string cpus = {};
  std::string numa_nodes = {};
  /// The GPU's own node, where its memory is one.
  std::optional<unsigned> own_numa_node = {};
  std::vector<NvLink> nvlinks = {};
  /// Why `nvlinks` may not be all of them. Empty for a GPU that simply has none.
  std::string nvlink_failure = {};
};

std::vector<GpuPlace> read_places(const Nvml& nvml);

}  // namespace gpuprof::machine
