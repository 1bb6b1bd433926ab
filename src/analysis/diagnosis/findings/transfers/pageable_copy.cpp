#include "analysis/diagnosis/findings/transfers/copies.h"

namespace gpuprof::analysis::rules {
namespace {

Remedy pinning(const Subject& subject, std::span<const OpId> copies, const HostLink& link) {
  return {"Pinning the host memory",
          [&trace = subject.trace, is_pageable = mark_ops(subject.trace, copies), rate = link.rate](
              const Node& node, Scenario scenario, Timing& timing) {
            // The call only queues a pinned copy.
            constexpr double kQueueing = 5000;
            if (node.op == kNone<OpId> || !is_pageable[index_of(node.op)]) return;
            const auto bytes = static_cast<double>(trace.transfer(trace.ops[node.op]).bytes);
            timing.duration = std::min(
                timing.duration, node.is_on_host() ? kQueueing : 1e9 * bytes / rate[scenario]);
          }};
}

bool is_bulk_and_pageable(const Subject& subject, OpId op) {
  const std::optional<Transfer> copy = host_copy(subject, op);
  return copy && copy->bytes >= kBulkBytes && uses(*copy, MemoryKind::kPageable);
}

/// True for a program that uploads, loops and downloads. Its upload is no start-up, but half of its
/// copying.
bool copies_around_its_steps(const Subject& subject) {
  if (!subject.steps) return false;
  return std::ranges::none_of(ops_of(subject.trace, OpKind::kCopy),
                              [&](OpId op) {
                                const Nanos start = subject.trace.ops[op].time.start;
                                return start >= subject.steady_from &&
                                       start < subject.steps->times.back().start &&
                                       is_bulk_and_pageable(subject, op);
                              }) &&
         std::ranges::any_of(subject.gpus, [&](const GpuAccount& gpu) {
           return is_bulk_and_pageable(subject, gpu.ops.back());
         });
}

}  // namespace

Findings pageable_copy(const Subject& subject) {
  constexpr int64_t kFewestCopies = 3;
  const bool counts_all = copies_around_its_steps(subject);
  Blame blame(subject.regions);
  CopyVolume pageable;
  std::vector<OpId> copies;
  std::vector<Interval> calls;
  for (const GpuAccount& gpu : subject.gpus) {
    const size_t first = copies.size();
    for (const OpId op : counts_all ? std::span<const OpId>(gpu.ops) : subject.steady_ops(gpu)) {
      if (!is_bulk_and_pageable(subject, op)) continue;
      pageable.add(subject.trace, op);
      copies.push_back(op);
      if (const CallId call = subject.analysis.launches()[op]; call != kNone<CallId>)
        calls.push_back(subject.trace.calls[call].time);
    }
    subject.blame_exposed(std::span(copies).subspan(first), gpu.use.compute, blame);
  }
  if (copies.empty()) return {};
  const IntervalSet in_calls = union_of(std::move(calls));
  Nanos staging{};
  subject.for_idle({IdleCause::kCopyCall},
                   [&](const IdleStretch& stretch) { staging += overlap(in_calls, stretch.time); });
  const HostLink link(subject);
  const auto saved_at = [&](double rate) {
    return length_of(staging) +
           length_of(blame.total()) * std::max(0.0, 1 - pageable.bytes_per_second() / rate);
  };
  Finding finding = finding_from(blame);
  finding.cost = to_nanos(saved_at(link.rate.good));
  // Pinning a buffer takes about as long as it saves in one copy.
  const bool is_enough = pageable.copies >= kFewestCopies || finding.cost > subject.steady_span / 4;
  if (!is_enough || !subject.matters(finding.cost)) return {};

  finding.evidence = fmt::format(
      "Pageable host memory is used by {}; {} {}/s. The GPU also idles for {} while the driver "
      "stages them.",
      pageable.describe(),
      link.is_measured ? "pinned copies here reach" : "this GPU's link carries up to",
      human_bytes(link.rate.good), human_duration(staging));
  finding.advice =
      subject.advice(
          "Pin the host buffers with cudaMallocHost or cudaHostRegister, once.",
          {{Toolchain::kPyTorch,
            "Use pinned tensors (pin_memory=True) and copy with non_blocking=True."},
           {Toolchain::kDirectives,
            "Pin the host arrays: with NVIDIA's compilers, -gpu=mem:separate:pinnedalloc."},
           {Toolchain::kXla, "Prefetch batches to the device, which uses pinned memory."}}) +
      " The copies get faster, and stop blocking the host.";
  finding.metrics = {{"copies", pageable.copies},
                     {"bytes", pageable.bytes},
                     {"staging_ns", staging.count()},
                     {"link_bytes_per_second", std::llround(link.rate.good)}};
  finding.remedy = pinning(subject, copies, link);
  finding.remedy.applies_throughout = counts_all;
  // At worst the host has to copy the data into pinned buffers, or to pin new ones as it goes.
  constexpr double kHostBytesPerNanosecond = 20;
  const double own_cost = static_cast<double>(pageable.bytes) / kHostBytesPerNanosecond;
  finding.remedy.most =
      Estimate{std::min(saved_at(link.rate.poor), saved_at(link.rate.likely) - own_cost),
               saved_at(link.rate.likely), saved_at(link.rate.good)} *
      (1 / static_cast<double>(subject.gpus.size()));
  return {finding};
}

}  // namespace gpuprof::analysis::rules
