#pragma once

#include "model/trace.h"

namespace gpuprof {

/// Builds a trace from some rows of another, with every column that was read.
class Subset {
 public:
  explicit Subset(const Trace& source);

  /// Copies these rows of a kind that is no GPU work and no frame. `edit` may change them.
  void keep(const Kind& kind, std::span<const uint32_t> rows, const BatchVisitor& edit = {});
  /// The same, and for calls and ranges also their entries of `parents`.
  void keep_with_parents(const Kind& kind, std::span<const uint32_t> rows,
                         const ParentThreads& parents, const BatchVisitor& edit = {});
  /// Copies each row once for each of its thread's `times` that it overlaps, cut to fit. The times
  /// are in order.
  void keep_pieces(const Kind& kind,
                   const std::function<const std::vector<Interval>&(ThreadId)>& times,
                   const std::function<Interval(uint32_t row, Interval time)>& piece_of = {});
  void keep_ops(std::span<const OpId> ops);
  void set_left_out(IdVector<GpuId, std::vector<Interval>> times) {
    part_.left_out = std::move(times);
  }

  /// What has been kept so far.
  Trace& trace() { return part_; }

  /// Adds the frames of the stacks that were kept.
  Trace finish() &&;

 private:
  const Trace& source_;
  Trace part_;
};

std::vector<uint32_t> rows_where(const EventTable& table, auto test) {
  return filtered(IdRange<uint32_t>(table.size()), test);
}

/// The ids in the table of `frames` that the trace's events refer to.
DenseIndex<int64_t> callchains_in_use(const Trace& trace, const Kind& frames);

}  // namespace gpuprof
