#include "model/reshape/subset.h"

namespace gpuprof {

Subset::Subset(const Trace& source)
    : source_(source), part_(static_cast<const TraceFacts&>(source)) {
  part_.parent_threads.emplace();
  for (const EventTable& table : source.tables) {
    part_.table(table.kind()).source_span = table.source_span;
    part_.table(table.kind()).add_extra_fields(table.extra_fields());
  }
}

void Subset::keep(const Kind& kind, std::span<const uint32_t> rows, const BatchVisitor& edit) {
  if (!source_.parts.has(kind)) return;
  source_.table(kind).scan(source_.columns_of(kind), rows, [&](Batch& batch) {
    if (edit) edit(batch);
    part_.table(kind).append(batch);
  });
}

void Subset::keep_with_parents(const Kind& kind, std::span<const uint32_t> rows,
                               const ParentThreads& parents, const BatchVisitor& edit) {
  const auto carry = [&](const PackedInts& from, PackedInts& to) {
    for (const uint32_t row : rows) to.push_back(from[row]);
  };
  if (&kind == &kCudaCall) carry(parents.of_calls, part_.parent_threads->of_calls);
  if (&kind == &kRange) carry(parents.of_ranges, part_.parent_threads->of_ranges);
  keep(kind, rows, edit);
}

void Subset::keep_pieces(const Kind& kind,
                         const std::function<const std::vector<Interval>&(ThreadId)>& times,
                         const std::function<Interval(uint32_t row, Interval time)>& piece_of) {
  const EventTable& table = source_.table(kind);
  std::vector<uint32_t> rows;
  std::vector<Interval> pieces;
  for (uint32_t row = 0; row < table.size(); ++row) {
    const Interval time = table.time(row);
    const std::vector<Interval>& wanted = times(table.get<ThreadId>(Role::kThread, row));
    for (auto piece = std::ranges::upper_bound(wanted, time.start, {}, &Interval::end);
         piece != wanted.end() && piece->start < time.end; ++piece) {
      const Interval kept = piece_of ? piece_of(row, *piece) : time.clipped_to(*piece);
      if (kept.is_nothing()) continue;
      rows.push_back(row);
      pieces.push_back(kept);
    }
  }
  keep(kind, rows, [piece = pieces.begin()](Batch& batch) mutable {
    for (size_t row = 0; row < batch.size; ++row, ++piece) {
      batch[Role::kStart][row] = piece->start.count();
      batch[Role::kEnd][row] = piece->end.count();
    }
  });
}

void Subset::keep_ops(std::span<const OpId> ops) {
  std::map<OpKind, std::vector<uint32_t>> rows;
  for (const OpId id : ops) {
    const GpuOp op = source_.ops[id];
    part_.ops.add(op.kind, rows[op.kind].size());
    rows[op.kind].push_back(op.row);
  }
  for (const auto& [kind, kept] : rows) keep(kind_of(kind), kept);
}

Trace Subset::finish() && {
  for (const Kind* kind : kKinds) {
    if (kind->shape != Shape::kFrame) continue;
    const DenseIndex<int64_t> used = callchains_in_use(part_, *kind);
    const EventTable& frames = source_.table(*kind);
    const size_t id = kind->find(Role::kCallchain);
    keep(*kind, rows_where(frames, [&](uint32_t row) { return used.find(frames.get(id, row)); }));
  }
  join_events(part_);
  return std::move(part_);
}

DenseIndex<int64_t> callchains_in_use(const Trace& trace, const Kind& frames) {
  DenseIndex<int64_t> used;
  for (const EventTable& table : trace.tables) {
    if (table.kind().frames != frames.name) continue;
    const size_t column = table.kind().find(Role::kCallchain);
    for (size_t row = 0; row < table.size(); ++row) {
      if (const int64_t id = table.get(column, row); CallchainId{id} != kNoCallchain)
        used.insert(id);
    }
  }
  return used;
}

}  // namespace gpuprof
