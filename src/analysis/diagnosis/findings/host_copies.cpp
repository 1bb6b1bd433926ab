// The findings about copies between the host and a GPU.

#include <algorithm>

#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {
namespace {

/// Smaller copies take as long from any memory, and say nothing of bandwidth.
constexpr int64_t kBulkBytes = 256 << 10;

/// Null for other work, and for the legs of a staged copy between GPUs.
std::optional<Transfer> host_copy(const Trace& trace, OpId id) {
  const GpuOp& op = trace.ops[id];
  if (op.kind != OpKind::kCopy) return std::nullopt;
  const Transfer& copy = trace.transfer(op);
  const bool is_leg = copy.source == MemoryKind::kDevice && copy.destination == MemoryKind::kDevice;
  return crosses_to_or_from_host(copy.kind) && !is_leg ? std::optional(copy) : std::nullopt;
}

bool uses(const Transfer& copy, MemoryKind kind) {
  return copy.source == kind || copy.destination == kind;
}

struct CopyVolume {
  void add(const Trace& trace, OpId op) {
    ++copies;
    add_to(bytes, trace.transfer(trace.ops[op]).bytes);
    add_to(time, trace.ops[op].time.duration());
  }
  double bytes_per_second() const {
    return 1e9 * static_cast<double>(bytes) /
           static_cast<double>(std::max<int64_t>(time.count(), 1));
  }
  std::string describe() const {
    return fmt::format("{} of {} in all, at {}/s", counted(copies, "copy", "copies"),
                       human_bytes(bytes), human_bytes(bytes_per_second()));
  }

  int64_t copies = 0;
  int64_t bytes = 0;
  Nanos time{};
};

}  // namespace

Findings copy_serialized(const Subject& subject) {
  constexpr int64_t kFewestTurns = 3;
  Blame blame(subject.regions);
  CopyVolume volume;
  Nanos compute{};
  int64_t turns = 0;
  bool any_pageable = false;
  for (const GpuAccount& gpu : subject.gpus) {
    if (gpu.use.compute.empty()) continue;
    // The first upload and the last download have no kernel to hide behind.
    const Interval between{gpu.use.compute.front().start, gpu.use.compute.back().end};
    std::vector<OpId> copies;
    bool follows_copy = false;
    for (const OpId op : subject.steady_ops(gpu)) {
      const std::optional<Transfer> copy = host_copy(subject.trace, op);
      if (copy && between.contains(subject.trace.ops[op].time)) {
        copies.push_back(op);
        volume.add(subject.trace, op);
        any_pageable |= uses(*copy, MemoryKind::kPageable) && copy->bytes >= kBulkBytes;
        follows_copy = true;
      } else if (!subject.trace.ops[op].is_transfer() && std::exchange(follows_copy, false)) {
        ++turns;
      }
    }
    subject.blame_exposed(copies, gpu.use.compute, blame);
    add_to(compute, overlap(gpu.use.compute, {subject.steady_from, kTimeLimit}));
  }
  if (turns < kFewestTurns || !subject.matters(blame.total())) return {};

  Finding finding = finding_from(blame);
  finding.evidence = fmt::format(
      "Copies and kernels take turns {}. For {} a copy runs with no kernel beside it, against {} "
      "of kernels: {}.",
      counted(turns, "time"), human_duration(blame.total()), human_duration(compute),
      volume.describe());
  finding.advice = blame.total() > compute
                       ? "The copies outlast the kernels, so overlap cannot hide them all: keep "
                         "data on the GPU between steps, and copy less, or in a smaller type. "
                         "Overlap the rest with cudaMemcpyAsync on a second stream."
                       : "Copy the next batch while this one computes: cudaMemcpyAsync on a second "
                         "stream, with two buffers. Better still, keep the data on the GPU.";
  if (any_pageable) finding.advice += " That needs pinned host memory.";
  finding.metrics = {{"copies", volume.copies}, {"bytes", volume.bytes}, {"turns", turns}};
  return {finding};
}

Findings pageable_copy(const Subject& subject) {
  constexpr int64_t kFewestCopies = 3;
  constexpr double kUsualSaving = 0.5;
  Blame blame(subject.regions);
  CopyVolume pageable;
  CopyVolume pinned;
  std::vector<Interval> calls;
  for (const GpuAccount& gpu : subject.gpus) {
    std::vector<OpId> copies;
    for (const OpId op : subject.steady_ops(gpu)) {
      const std::optional<Transfer> copy = host_copy(subject.trace, op);
      if (!copy || copy->bytes < kBulkBytes) continue;
      if (uses(*copy, MemoryKind::kPinned)) pinned.add(subject.trace, op);
      if (!uses(*copy, MemoryKind::kPageable)) continue;
      pageable.add(subject.trace, op);
      copies.push_back(op);
      if (const CallId call = subject.analysis.launches()[op]; call != kNone<CallId>)
        calls.push_back(subject.trace.calls[call].time);
    }
    subject.blame_exposed(copies, gpu.use.compute, blame);
  }
  const IntervalSet in_calls = union_of(std::move(calls));
  Nanos staging{};
  subject.for_idle({IdleCause::kCopyCall},
                   [&](const IdleStretch& stretch) { staging += overlap(in_calls, stretch.time); });
  const double saving =
      pinned.bytes > 0 ? std::max(0.0, 1 - pageable.bytes_per_second() / pinned.bytes_per_second())
                       : kUsualSaving;
  Finding finding = finding_from(blame);
  finding.cost = saturating_sum(
      staging, Nanos(static_cast<int64_t>(saving * static_cast<double>(blame.total().count()))));
  if (pageable.copies < kFewestCopies || !subject.matters(finding.cost)) return {};

  finding.evidence = fmt::format(
      "Pageable host memory is used by {}; {}. The GPU also idles for {} while the driver stages "
      "them.",
      pageable.describe(),
      pinned.bytes > 0
          ? fmt::format("pinned copies here reach {}/s", human_bytes(pinned.bytes_per_second()))
          : "the cost assumes that pinned memory is twice as fast",
      human_duration(staging));
  finding.advice =
      "Pin the host buffers with cudaMallocHost or cudaHostRegister (PyTorch: pin_memory=True and "
      "non_blocking=True). The copies get faster, and stop blocking the host.";
  finding.metrics = {
      {"copies", pageable.copies}, {"bytes", pageable.bytes}, {"staging_ns", staging.count()}};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
