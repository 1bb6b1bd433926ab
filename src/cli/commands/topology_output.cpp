#include "cli/commands/topology_output.h"

#include <map>
#include <set>

#include "base/json_writer.h"

namespace gpuprof::cli {
namespace {

using MatrixRows = std::vector<std::vector<std::string>>;

std::string aligned_rows(const MatrixRows& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t at = 0; at + 1 < row.size(); ++at)
      text += fmt::format("{:<{}}  ", row[at], widths[at]);
    text += row.back() + "\n";
  }
  return text;
}

/// A heading and a row for each GPU. Their numbers start at 0 and have no gaps.
MatrixRows pair_rows(const MachineTopology& topology, std::string GpuLink::*cell) {
  const size_t size = topology.gpus.size() + 1;
  MatrixRows rows(size, std::vector<std::string>(size));
  for (size_t at = 1; at < size; ++at) {
    rows[0][at] = rows[at][0] = fmt::format("GPU{}", at - 1);
    rows[at][at] = "X";
  }
  for (const GpuLink& link : topology.links)
    rows.at(link.from + 1).at(link.to + 1) = (link.*cell).empty() ? "U" : link.*cell;
  return rows;
}

std::optional<std::string_view> if_told(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

std::string_view peer_kind(const machine::NvLink& link) {
  switch (link.peer) {
    case machine::NvLink::Peer::kGpu: return "GPU";
    case machine::NvLink::Peer::kSwitch: return "NVSwitch";
    case machine::NvLink::Peer::kCpu: return "CPU";
    default: return "";
  }
}

std::string describe_nvlinks(const machine::GpuPlace& gpu) {
  if (gpu.nvlinks.empty())
    return gpu.nvlink_failure.empty() ? "no NVLink" : "unknown: " + gpu.nvlink_failure;
  std::map<std::string, size_t> alike;
  std::vector<std::string> down;
  for (const machine::NvLink& link : gpu.nvlinks) {
    if (!link.is_active) {
      down.push_back(std::to_string(link.number));
      continue;
    }
    std::string kind;
    if (link.peer != machine::NvLink::Peer::kUnknown) kind = fmt::format(" to {}", peer_kind(link));
    if (link.peer_gpu) kind += std::to_string(*link.peer_gpu);
    if (link.megabytes_per_second)
      kind += fmt::format(" at {:g} GB/s each", *link.megabytes_per_second / 1000);
    ++alike[kind];
  }
  std::vector<std::string> parts;
  parts.reserve(alike.size() + 2);
  for (const auto& [kind, count] : alike) parts.push_back(counted(count, "link") + " up" + kind);
  if (!down.empty())
    parts.push_back(fmt::format("{} down ({})", counted(down.size(), "link"), join(down, ", ")));
  if (!gpu.nvlink_failure.empty()) parts.push_back("others unknown: " + gpu.nvlink_failure);
  return join(parts, "; ");
}

void write_gpu_place(JsonWriter& json, const machine::GpuPlace& gpu) {
  json.member("index", gpu.device.index);
  json.member("name", if_told(gpu.device.name));
  json.member("uuid", if_told(gpu.device.uuid));
  json.member("bus_id", if_told(gpu.bus_id));
  json.member("cpu_affinity", if_told(gpu.cpus));
  json.member("numa_affinity", if_told(gpu.numa_nodes));
  json.member("gpu_numa_id", gpu.own_numa_node);
  json.member("nvlink_error", if_told(gpu.nvlink_failure));
  json.key("nvlinks").objects(gpu.nvlinks, [&](const machine::NvLink& link) {
    json.member("link", link.number);
    json.member("active", link.is_active);
    json.member("peer", if_told(peer_kind(link)));
    json.member("peer_gpu", link.peer_gpu);
    json.member("megabytes_per_second", link.megabytes_per_second);
  });
}

}  // namespace

std::string connection_matrix(const MachineTopology& topology) {
  MatrixRows rows = pair_rows(topology, &GpuLink::connection);
  rows[0].insert(rows[0].end(), {"CPU Affinity", "NUMA Affinity", "GPU NUMA ID"});
  for (const machine::GpuPlace& gpu : topology.gpus) {
    auto& row = rows.at(gpu.device.index + 1);
    row.emplace_back(if_told(gpu.cpus).value_or("N/A"));
    row.emplace_back(if_told(gpu.numa_nodes).value_or("N/A"));
    row.push_back(gpu.own_numa_node ? std::to_string(*gpu.own_numa_node) : "N/A");
  }
  return aligned_rows(rows) + R"(
Legend:
  X    = itself
  NV#  = # NVLinks, direct or through NVSwitch
  PIX  = PCIe, through at most one switch
  PXB  = PCIe, through several switches
  PHB  = PCIe, through a host bridge (the CPU)
  NODE = PCIe, and between host bridges of one NUMA node
  SYS  = PCIe, and between NUMA nodes
  U    = unknown
)";
}

std::string p2p_matrix(const MachineTopology& topology, std::string GpuLink::*status) {
  std::set<std::string> codes;
  for (const GpuLink& link : topology.links) codes.insert(link.*status);
  std::string text = aligned_rows(pair_rows(topology, status));
  for (const std::string& code : codes)
    text += fmt::format("  {:<4} = {}\n", if_told(code).value_or("U"), explain_p2p(code));
  return text;
}

std::string nvlink_summary(const MachineTopology& topology) {
  MatrixRows rows;
  for (const machine::GpuPlace& gpu : topology.gpus)
    rows.push_back({fmt::format("GPU{}", gpu.device.index),
                    printable(if_told(gpu.device.name).value_or("N/A")),
                    printable(describe_nvlinks(gpu))});
  return aligned_rows(rows);
}

std::string topology_json(const MachineTopology& topology) {
  std::string text;
  JsonWriter json(text, 2);
  const auto write_status = [&](const std::string& key, const std::string& code) {
    json.member(key, if_told(code));
    json.member(key + "_reason", if_told(code == "OK" ? "" : explain_p2p(code)));
  };
  json.object([&] {
    json.member("driver_version", topology.driver_version);
    json.key("gpus").objects(topology.gpus,
                             [&](const machine::GpuPlace& gpu) { write_gpu_place(json, gpu); });
    json.key("pairs").objects(topology.links, [&](const GpuLink& link) {
      json.member("from", link.from);
      json.member("to", link.to);
      json.member("connection", if_told(link.connection));
      write_status("p2p_read", link.p2p_read);
      write_status("p2p_write", link.p2p_write);
    });
  });
  return text + "\n";
}

}  // namespace gpuprof::cli
