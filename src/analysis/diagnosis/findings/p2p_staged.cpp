#include <map>

#include "analysis/diagnosis/findings/rules.h"
#include "analysis/diagnosis/staged_copies.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

const GpuLink* link_between(const Trace& trace, GpuId from, GpuId to) {
  return find_first(trace.recordings[trace.gpus[from].recording].topology,
                    [&](const GpuLink& link) {
                      return !link.from_uuid.empty() && link.from_uuid == trace.gpus[from].uuid &&
                             link.to_uuid == trace.gpus[to].uuid;
                    });
}

/// A leg's time, with the time for which its GPU sat waiting for the other leg.
Interval with_wait(const Subject& subject, const GpuOp& leg) {
  const auto& idle = find_by(subject.gpus, &GpuAccount::gpu, subject.trace.gpu_of(leg))->idle;
  const size_t next = partition_point_near(
      idle, 0, [&](const IdleStretch& stretch) { return stretch.time.end < leg.time.start; });
  const bool has_waited = next < idle.size() && idle[next].time.end == leg.time.start &&
                          idle[next].cause == IdleCause::kDependency;
  return {has_waited ? idle[next].time.start : leg.time.start, leg.time.end};
}

}  // namespace

Findings p2p_staged(const Subject& subject) {
  // Lower than for the other rules, because the fault is certain and the remedy is one call.
  constexpr double kLeastPercent = 1;
  constexpr size_t kPairsNamed = 8;
  const Trace& trace = subject.trace;
  Blame blame(subject.regions);
  std::map<std::pair<GpuId, GpuId>, DevicePair> pairs;
  DevicePair all;
  for (const StagedCopy& copy : find_staged_copies(trace)) {
    for (const OpId leg : copy.legs)
      blame.add(subject.regions.op_regions[leg], with_wait(subject, trace.ops[leg]));
    DevicePair& pair = pairs[{copy.source, copy.destination}];
    pair.source = trace.gpus[copy.source].number;
    pair.destination = trace.gpus[copy.destination].number;
    for (DevicePair* sum : {&pair, &all}) {
      ++sum->copies;
      add_to(sum->bytes, copy.bytes);
    }
  }
  if (!Subject::matters(blame.total(), subject.span, kLeastPercent)) return {};

  Finding finding = finding_from(blame);
  for (const auto& [gpus, pair] : pairs) finding.device_pairs.push_back(pair);
  sort_by(finding.device_pairs,
          [](auto& pair) { return std::pair(pair.source, pair.destination); });
  auto names = mapped(finding.device_pairs, [](auto& pair) {
    return fmt::format("{}->{}", pair.source, pair.destination);
  });
  if (names.size() > kPairsNamed) names.resize(kPairsNamed + 1), names.back() = "...";
  finding.evidence = fmt::format(
      "{} between GPUs, of {} bytes in all, went down to the host and up again: GPU {}.",
      counted(all.copies, "copy", "copies"), with_separators(all.bytes), join(names, ", "));
  const GpuLink* refused = nullptr;
  bool all_allow = true;
  for (const auto& [gpus, pair] : pairs) {
    const GpuLink* link = link_between(trace, gpus.first, gpus.second);
    all_allow &= link != nullptr && link->allows_p2p();
    if (link != nullptr && !link->refusal().empty() && link->refusal() != "U") refused = link;
  }
  constexpr std::string_view kEnable =
      "Call cudaDeviceEnablePeerAccess for each pair, in both directions.";
  if (refused != nullptr) {
    finding.evidence +=
        fmt::format(" Peer access was impossible: {}.", explain_p2p(refused->refusal()));
    finding.advice =
        "Fix the machine: check the driver's version and settings, IOMMU and PCIe ACS, or use GPUs "
        "that gpuprof topo shows as peers. gpuprof topo --require-p2p catches this after a driver "
        "update.";
  } else if (all_allow) {
    finding.evidence += " Peer access was possible, but not enabled.";
    finding.advice = kEnable;
  } else {
    finding.advice = fmt::format(
        "{} The trace does not say whether the machine allows it; gpuprof topo does.", kEnable);
  }
  finding.metrics = {{"copies", all.copies}, {"bytes", all.bytes}};
  if (refused != nullptr || all_allow)
    finding.metrics.emplace_back("peer_access_possible", all_allow ? 1 : 0);
  return {finding};
}

}  // namespace gpuprof::analysis::rules
