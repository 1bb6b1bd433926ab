#include <map>

#include "analysis/diagnosis/findings/transfers/copies.h"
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

/// The first leg becomes the whole copy, and the others go.
Remedy direct_copies(const Subject& subject) {
  // From PCIe to NVLink, in bytes a nanosecond.
  static constexpr Estimate kPeerRate = {12, 50, 200};
  static constexpr double kSetUp = 3000;
  static constexpr Estimate kLongestCall = {15'000, 8000, 4000};
  std::vector<OpId> legs;
  DenseMap<OpId, double> bytes;
  for (const StagedCopy& copy : subject.staged_copies()) {
    append(legs, copy.legs);
    bytes[copy.legs.front()] = static_cast<double>(copy.bytes);
  }
  return {.action = "Copying directly between the GPUs",
          .edit =
              [is_leg = mark_ops(subject.trace, legs), bytes = std::move(bytes)](
                  const Node& node, Scenario scenario, Timing& timing) {
                if (node.op == kNone<OpId> || !is_leg[index_of(node.op)]) return;
                if (node.is_on_host()) {
                  timing.duration = std::min(timing.duration, kLongestCall[scenario]);
                  return;
                }
                // They no longer queue for the host's buffers.
                timing.ignored |=
                    bit(replay::EdgeKind::kInferred) | bit(replay::EdgeKind::kCopyEngine);
                const double* whole = bytes.find(node.op);
                if (whole == nullptr) return timing.remove();
                timing.duration = std::min(timing.duration, kSetUp + *whole / kPeerRate[scenario]);
                timing.latency *= scenario == Scenario::kPoor ? 1 : 0.25;
              },
          .applies_throughout = true};
}

Findings staged_by_mpi(const Subject& subject) {
  // A direct path between GPUs is also faster than one between the hosts' memories.
  static constexpr Estimate kCopiesLeft = {0.4, 0.1, 0};
  static constexpr Estimate kMessagesLeft = {1, 0.6, 0.2};
  const std::vector<OpId>& copies = subject.mpi_staging();
  if (copies.empty()) return {};
  const Trace& trace = subject.trace;
  Blame blame(subject.regions);
  CopyVolume volume;
  for (const OpId op : copies) {
    // With the driver's staging, and not the wait for earlier kernels.
    const Interval time = trace.ops[op].time;
    const Nanos returned = trace.calls[subject.analysis.launches()[op]].time.end;
    blame.add(op, {time.start, std::max(time.end, returned)});
    volume.add(trace, op);
  }
  if (!Subject::matters(blame.total(), subject.span)) return {};
  Finding finding = finding_from(blame);
  finding.form = "mpi";
  finding.evidence = fmt::format(
      "MPI messages pass through the host's memory: {} match them in size, or are made within MPI.",
      volume.describe());
  finding.advice =
      subject.advice(
          "Pass device pointers to MPI.",
          {{Toolchain::kDirectives,
            "Pass device addresses to MPI, with host_data use_device or use_device_addr."}}) +
      " That needs a CUDA-aware MPI. If the program does so already, check that MPI has CUDA IPC "
      "and GPUDirect RDMA, and that each rank can see the other GPUs.";
  finding.metrics = {{"copies", volume.copies}, {"bytes", volume.bytes}};
  finding.remedy = {.action = "Sending straight from the GPU",
                    .edit =
                        [is_staged = mark_ops(trace, copies)](const Node& node, Scenario scenario,
                                                              Timing& timing) {
                          if (node.mpi_call != StringId{}) timing.lead *= kMessagesLeft[scenario];
                          if (node.op == kNone<OpId> || !is_staged[index_of(node.op)]) return;
                          timing.duration *= kCopiesLeft[scenario];
                          timing.latency *= kCopiesLeft[scenario];
                        },
                    .applies_throughout = true};
  return {finding};
}

Findings staged_by_driver(const Subject& subject) {
  // Lower than for the other rules, because the fault is certain and the remedy is one call.
  constexpr double kLeastPercent = 1;
  constexpr size_t kPairsNamed = 8;
  const Trace& trace = subject.trace;
  Blame blame(subject.regions);
  std::map<std::pair<GpuId, GpuId>, DevicePair> pairs;
  DevicePair all;
  for (const StagedCopy& copy : subject.staged_copies()) {
    for (const OpId leg : copy.legs) blame.add(leg, with_wait(subject, trace.ops[leg]));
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
  finding.form = "peer-copies";
  finding.remedy = direct_copies(subject);
  return {finding};
}

}  // namespace

Findings p2p_staged(const Subject& subject) {
  Findings findings = staged_by_driver(subject);
  append(findings, staged_by_mpi(subject));
  return findings;
}

}  // namespace gpuprof::analysis::rules
