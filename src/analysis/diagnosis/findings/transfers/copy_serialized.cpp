// Copies between the host and a GPU that no kernel hides: to be dropped, or to be overlapped.

#include <map>

#include "analysis/diagnosis/findings/transfers/copies.h"

namespace gpuprof::analysis::rules {
namespace {

constexpr int64_t kFewestTurns = 3;

/// The steady state's copies that lie between kernels.
struct CopiesBetweenKernels {
  explicit CopiesBetweenKernels(const Subject& subject) : blame(subject.regions) {
    for (const GpuAccount& gpu : subject.gpus) {
      if (!gpu.use.compute.empty()) add(subject, gpu);
    }
  }

  void add(const Subject& subject, const GpuAccount& gpu) {
    const Trace& trace = subject.trace;
    // The first upload and the last download have no kernel to hide behind.
    const Interval between{gpu.use.compute.front().start, gpu.use.compute.back().end};
    const size_t first = copies.size();
    bool follows_copy = false;
    // Since the last kernel, by stream and size.
    std::map<std::pair<StreamId, int64_t>, std::vector<OpId>> downloads;
    std::optional<StreamId> bulk_stream;
    for (const OpId id : subject.steady_ops(gpu)) {
      const GpuOp op = trace.ops[id];
      if (!op.is_transfer()) {
        turns += std::exchange(follows_copy, false) ? 1 : 0;
        downloads.clear();
      }
      const std::optional<Transfer> copy = host_copy(subject, id);
      if (!copy || !between.contains(op.time)) continue;
      copies.push_back(id);
      volume.add(trace, id);
      follows_copy = true;
      if (copy->bytes < kBulkBytes) continue;
      any_pageable |= uses(*copy, MemoryKind::kPageable);
      uses_several_streams |=
          std::exchange(bulk_stream, op.stream).value_or(op.stream) != op.stream;
      std::vector<OpId>& down = downloads[{op.stream, copy->bytes}];
      if (copy->kind != CopyKind::kHostToDevice) {
        down.push_back(id);
      } else if (!down.empty()) {
        for (const OpId leg : {down.back(), id}) round_trips.add(trace, leg);
        down.pop_back();
      }
    }
    subject.blame_exposed(std::span(copies).subspan(first), gpu.use.compute, blame);
    add_to(compute, overlap(gpu.use.compute, {subject.steady_from, kTimeLimit}));
  }

  /// A trace has no addresses. But if what goes down comes up again in the same sizes, and takes
  /// several times as long as the kernels, it is seldom a stream of new data.
  bool repeat() const {
    constexpr int kTimesTheKernels = 4;
    return !uses_several_streams && round_trips.time > volume.time / 2 &&
           round_trips.time / kTimesTheKernels > compute;
  }

  Blame blame;
  std::vector<OpId> copies;
  CopyVolume volume;
  CopyVolume round_trips;
  Nanos compute{};
  int64_t turns = 0;
  bool any_pageable = false;
  bool uses_several_streams = false;
};

/// Copies that run together share the host's memory and the link.
constexpr Estimate kSlowdownTogether = {1.5, 1.15, 1};

void overlap_copy(const Node& node, Scenario scenario, Timing& timing) {
  if (node.kind == NodeKind::kOp) timing.hide(1, kSlowdownTogether[scenario]);
  if (node.kind == NodeKind::kWait) timing.ignored |= bit(replay::EdgeKind::kSync);
}

void advise_keeping(const Subject& subject, const CopiesBetweenKernels& found, Finding& finding) {
  finding.form = "repeated";
  finding.evidence += fmt::format(
      " {} of them go down and then up again in the same size, so they look like the same data.",
      with_separators(found.round_trips.copies));
  finding.advice =
      subject.advice(
          "Keep the data on the GPU: copy it up once before the loop, and down once after it.",
          {{Toolchain::kDirectives,
            "Keep the arrays on the GPU with a data region around the loop (acc data, or omp "
            "target data), and update the host only when it needs them."},
           {Toolchain::kPyTorch,
            "Keep the tensors on the GPU: look for .cpu(), .numpy() and .to() within the loop."}}) +
      " If each turn really has new data, overlap the copies instead, which saves less.";
  finding.metrics.emplace_back("round_trip_bytes", found.round_trips.bytes);
  finding.remedy = {"Keeping the data on the GPU",
                    [is_marked = mark_ops(subject.trace, found.copies)](
                        const Node& node, Scenario scenario, Timing& timing) {
                      if (node.op == kNone<OpId> || !is_marked[index_of(node.op)]) return;
                      // At worst one direction is needed after all.
                      if (scenario == Scenario::kPoor && node.uses(replay::Resource::kDownload))
                        return;
                      timing.remove();
                      if (node.kind == NodeKind::kWait)
                        timing.ignored |= bit(replay::EdgeKind::kSync);
                    }};
}

void advise_overlap(const Subject& subject, const CopiesBetweenKernels& found, Finding& finding) {
  finding.form = "not-overlapped";
  finding.advice =
      found.uses_several_streams && !found.any_pageable
          ? "The copies already have streams of their own: queue the next upload before this "
            "download, and check that no wait lies between them."
          : subject.advice(
                "Copy the next part while this one computes: cudaMemcpyAsync on a second stream, "
                "with two buffers.",
                {{Toolchain::kPyTorch,
                  "Copy the next batch while this one computes: non_blocking=True on a second "
                  "torch.cuda.Stream."},
                 {Toolchain::kDirectives,
                  "Move the next part while this one computes, with async queues or nowait."},
                 {Toolchain::kXla,
                  "Prefetch the next batch to the device while this one computes."}});
  if (found.any_pageable) finding.advice += " That needs pinned host memory.";
  if (found.blame.total() > found.compute)
    finding.advice += " The copies outlast the kernels, so also copy less, or in a smaller type.";
  const bool may_repeat =
      !found.uses_several_streams && found.round_trips.time > found.volume.time / 2;
  if (may_repeat)
    finding.advice +=
        " If what comes down is what goes up again, it cannot overlap: keep it on the GPU instead.";
  finding.remedy = {
      may_repeat ? "If each turn has new data, overlapping the copies" : "Overlapping the copies",
      [is_marked = mark_ops(subject.trace, found.copies)](const Node& node, Scenario scenario,
                                                          Timing& timing) {
        if (node.op != kNone<OpId> && is_marked[index_of(node.op)])
          overlap_copy(node, scenario, timing);
      },
      subject.elapsed(found.blame.total(), {may_repeat ? 0.3 : 0.7, 1, 1})};
}

/// One upload, a kernel or two and one download, which could be a pipeline of chunks.
Findings copies_around_one_pass(const Subject& subject) {
  const GpuAccount& gpu = subject.gpus.front();
  if (subject.gpus.size() > 1 || subject.steps || subject.trace.kernels.size() >= kFewestTurns)
    return {};
  CopyVolume up;
  CopyVolume down;
  std::vector<OpId> copies;
  for (const OpId op : gpu.ops) {
    const std::optional<Transfer> copy = host_copy(subject, op);
    if (!copy || copy->bytes < kBulkBytes) continue;
    (copy->kind == CopyKind::kHostToDevice ? up : down).add(subject.trace, op);
    copies.push_back(op);
  }
  Blame blame(subject.regions);
  subject.blame_exposed(copies, gpu.use.compute, blame);
  const Nanos compute = total_length(gpu.use.compute);
  Finding finding = finding_from(blame);
  // The longest of the three stages remains.
  finding.cost = blame.total() + compute - std::max({up.time, down.time, compute});
  constexpr double kLeastPercent = 20;
  const bool surrounds_kernels = up.copies > 0 && down.copies > 0 && compute > Nanos(0);
  if (!surrounds_kernels || !Subject::matters(finding.cost, gpu.span(), kLeastPercent)) return {};
  finding.form = "not-overlapped";
  finding.evidence =
      fmt::format("The upload ({}), the kernels ({}) and the download ({}) run one after another.",
                  human_duration(up.time), human_duration(compute), human_duration(down.time));
  finding.advice =
      "Split the data into chunks, and give each chunk's upload, kernel and download a stream, "
      "with pinned host memory.";
  finding.metrics = {
      {"copies", up.copies + down.copies}, {"bytes", up.bytes + down.bytes}, {"turns", 1}};
  // The first chunk's upload and the last one's download stay in the open.
  finding.remedy = {"Overlapping the copies", {}, subject.elapsed(finding.cost, {0.5, 0.75, 0.95})};
  return {finding};
}

}  // namespace

Findings copy_serialized(const Subject& subject) {
  const CopiesBetweenKernels found(subject);
  if (found.turns < kFewestTurns && !subject.needs_a_cause) return copies_around_one_pass(subject);
  if (!subject.matters(found.blame.total())) return {};

  Finding finding = finding_from(found.blame);
  finding.evidence = fmt::format(
      "Copies and kernels take turns {}. For {} a copy runs with no kernel beside it, against {} "
      "of kernels: {}.",
      counted(found.turns, "time"), human_duration(found.blame.total()),
      human_duration(found.compute), found.volume.describe());
  finding.metrics = {
      {"copies", found.volume.copies}, {"bytes", found.volume.bytes}, {"turns", found.turns}};
  (found.repeat() ? advise_keeping : advise_overlap)(subject, found, finding);
  return {finding};
}

}  // namespace gpuprof::analysis::rules
