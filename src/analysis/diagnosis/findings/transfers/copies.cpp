#include "analysis/diagnosis/findings/transfers/copies.h"

#include "base/text/text.h"

namespace gpuprof::analysis::rules {

std::optional<Transfer> host_copy(const Subject& subject, OpId id) {
  const GpuOp& op = subject.trace.ops[id];
  if (op.kind != OpKind::kCopy) return std::nullopt;
  const Transfer& copy = subject.trace.transfer(op);
  const bool is_leg = copy.source == MemoryKind::kDevice && copy.destination == MemoryKind::kDevice;
  return crosses_to_or_from_host(copy.kind) && !is_leg &&
                 !std::ranges::binary_search(subject.mpi_staging(), id)
             ? std::optional(copy)
             : std::nullopt;
}

void CopyVolume::add(const Trace& trace, OpId op) {
  ++copies;
  add_to(bytes, trace.transfer(trace.ops[op]).bytes);
  add_to(time, trace.ops[op].time.duration());
}

std::string CopyVolume::describe() const {
  return fmt::format("{} of {} in all, at {}/s", counted(copies, "copy", "copies"),
                     human_bytes(bytes), human_bytes(bytes_per_second()));
}

HostLink::HostLink(const Subject& subject) {
  CopyVolume pinned;
  CopyVolume pageable;
  for (const OpId op : ops_of(subject.trace, OpKind::kCopy)) {
    const std::optional<Transfer> copy = host_copy(subject, op);
    if (!copy || copy->bytes < kBulkBytes) continue;
    if (uses(*copy, MemoryKind::kPinned)) pinned.add(subject.trace, op);
    if (uses(*copy, MemoryKind::kPageable)) pageable.add(subject.trace, op);
  }
  is_measured = pinned.copies > 0;
  if (is_measured) {
    rate = Estimate{1, 1, 1} * pinned.bytes_per_second();
    return;
  }
  // What 16 lanes of PCIe 3, 4 and 5 carry, and NVLink-C2C between a Grace CPU and its GPU.
  const Gpu& gpu = subject.trace.gpus[subject.gpus.front().gpu];
  const double best = contains_any(gpu.name, {"GH200", "GB200", "GB300"}) ? 200e9
                      : gpu.compute_major >= 9                            ? 50e9
                      : gpu.compute_major == 8                            ? 25e9
                                                                          : 12.5e9;
  // The slot may be a generation older than the GPU, or have half the lanes.
  rate = {std::max(best / 2, pageable.bytes_per_second()), 0.9 * best, best};
}

std::vector<bool> mark_ops(const Trace& trace, std::span<const OpId> ops) {
  std::vector<bool> marks(trace.ops.size());
  for (const OpId op : ops) marks[index_of(op)] = true;
  return marks;
}

}  // namespace gpuprof::analysis::rules
