#include <algorithm>
#include <map>

#include "analysis/findings/rules.h"
#include "analysis/staged_copies.h"
#include "base/text.h"

namespace gpuprof::rules {

namespace {

/// A leg's time, with the time for which its GPU sat waiting for the other leg.
Interval with_wait(const Subject& subject, const GpuOp& leg) {
  const GpuId gpu = subject.trace.streams[leg.stream].gpu;
  const auto& idle =
      std::find_if(subject.gpus.begin(), subject.gpus.end(), [gpu](const GpuAccount& account) {
        return account.gpu == gpu;
      })->idle;
  const auto before = std::partition_point(
      idle.begin(), idle.end(),
      [&](const IdleStretch& stretch) { return stretch.time.end < leg.time.start; });
  const bool has_waited = before != idle.end() && before->time.end == leg.time.start &&
                          before->cause == IdleCause::kDependency;
  return {has_waited ? before->time.start : leg.time.start, leg.time.end};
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
    DevicePair& pair = pairs
                           .try_emplace({copy.source, copy.destination},
                                        DevicePair{trace.gpus[copy.source].number,
                                                   trace.gpus[copy.destination].number})
                           .first->second;
    for (DevicePair* sum : {&pair, &all}) {
      ++sum->copies;
      sum->bytes = saturating_sum(sum->bytes, copy.bytes);
    }
  }
  if (!Subject::matters(blame.total(), subject.span, kLeastPercent)) return {};

  Finding finding = finding_from(blame);
  for (const auto& [gpus, pair] : pairs) finding.device_pairs.push_back(pair);
  std::sort(finding.device_pairs.begin(), finding.device_pairs.end(),
            [](const DevicePair& a, const DevicePair& b) {
              return std::tie(a.source, a.destination) < std::tie(b.source, b.destination);
            });
  std::vector<std::string> names;
  for (const DevicePair& pair : finding.device_pairs)
    names.push_back(fmt::format("{}->{}", pair.source, pair.destination));
  if (names.size() > kPairsNamed) names.resize(kPairsNamed + 1), names.back() = "...";
  finding.evidence = fmt::format(
      "{} between GPUs, of {} bytes in all, went down to the host and up again: GPU {}.",
      counted(all.copies, "copy", "copies"), with_separators(all.bytes), join(names, ", "));
  finding.advice =
      "Call cudaDeviceEnablePeerAccess for each pair, in both directions. gpuprof topo shows "
      "whether the machine allows it.";
  finding.metrics = {{"copies", all.copies}, {"bytes", all.bytes}};
  return {finding};
}

}  // namespace gpuprof::rules
