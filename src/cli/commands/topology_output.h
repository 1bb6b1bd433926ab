#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/nvml/topology.h"

namespace gpuprof::cli {

struct MachineTopology {
  std::optional<std::string> driver_version;
  std::vector<machine::GpuPlace> gpus;
  std::vector<GpuLink> links;
};

/// The matrix of `nvidia-smi topo -m`, with its legend.
std::string connection_matrix(const MachineTopology& topology);

/// The matrix of `nvidia-smi topo -p2p`. `status` is GpuLink::p2p_read or p2p_write.
std::string p2p_matrix(const MachineTopology& topology, std::string GpuLink::*status);

/// A line for each GPU.
std::string nvlink_summary(const MachineTopology& topology);

std::string topology_json(const MachineTopology& topology);

}  // namespace gpuprof::cli
