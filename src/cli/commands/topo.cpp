#include <algorithm>
#include <map>

#include "base/console.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/topology_output.h"
#include "cli/flags/table_or_json.h"

namespace gpuprof::cli::commands {
namespace {

/// Says which pairs lack peer access, with a line for each reason.
bool confirm_peer_access(const std::vector<GpuLink>& links) {
  std::map<std::string, std::vector<std::string>> pairs_by_code;
  for (const GpuLink& link : links) {
    if (link.allows_p2p()) continue;
    const bool is_mutual = std::ranges::any_of(links, [&](const GpuLink& back) {
      return back.from == link.to && back.to == link.from && !back.allows_p2p() &&
             back.refusal() == link.refusal();
    });
    if (is_mutual && link.from > link.to) continue;
    pairs_by_code[std::string(link.refusal())].push_back(
        fmt::format("GPU{}{}GPU{}", link.from, is_mutual ? "-" : " to ", link.to));
  }
  for (const auto& [code, pairs] : pairs_by_code) {
    if (code.empty()) {
      notice("peer access is unknown for {}: the driver does not tell; see gpuprof status",
             join(pairs, ", "));
    } else {
      notice("no peer access for {}: {} ({})", join(pairs, ", "), explain_p2p(code), code);
    }
  }
  if (links.empty()) warn("there is only one GPU, so --require-p2p has no pair to check");
  return pairs_by_code.empty();
}

}  // namespace

int topo(Options& options, const Words& words) {
  bool is_json = false;
  bool shows_matrix = false;
  bool shows_reads = false;
  bool shows_writes = false;
  bool requires_p2p = false;
  options.flag("-m,--matrix", shows_matrix, "Only the connections and CPU affinity");
  options.parsed("--p2p", "r|w", "Only the status of peer reads or writes; also -p2p",
                 [&](const std::string& word) {
                   if (word != "r" && word != "w") fail("'{}' is not r (read) or w (write)", word);
                   (word == "r" ? shows_reads : shows_writes) = true;
                 });
  options.flag("--require-p2p", requires_p2p, "Exit 1 unless every pair has peer access");
  declare_table_or_json(options, is_json);
  options.examples("  gpuprof topo\n  gpuprof topo -p2p r\n  gpuprof topo --require-p2p");
  // nvidia-smi spells it with one dash.
  Words spelled = words;
  std::ranges::replace(spelled, std::string("-p2p"), std::string("--p2p"));
  if (!options.parse(spelled)) return 0;

  const machine::Nvml nvml;
  const MachineTopology topology{nvml.driver_version(), machine::read_places(nvml),
                                 machine::read_links(nvml)};
  if (topology.gpus.empty()) fail("the NVIDIA driver sees no GPU; see gpuprof status");

  const bool shows_all = !shows_matrix && !shows_reads && !shows_writes;
  const bool has_pairs = !topology.links.empty();
  std::vector<std::string> sections;
  if (shows_all || shows_matrix) sections.push_back(connection_matrix(topology));
  if (shows_all) sections.push_back("NVLink\n" + nvlink_summary(topology));
  if (shows_reads || (shows_all && has_pairs))
    sections.push_back("P2P read\n" + p2p_matrix(topology, &GpuLink::p2p_read));
  if (shows_writes || (shows_all && has_pairs))
    sections.push_back("P2P write\n" + p2p_matrix(topology, &GpuLink::p2p_write));
  OutputFile out("-", false);
  out.write(is_json ? topology_json(topology) : join(sections, "\n"));
  out.commit();
  return !requires_p2p || confirm_peer_access(topology.links) ? 0 : 1;
}

}  // namespace gpuprof::cli::commands
