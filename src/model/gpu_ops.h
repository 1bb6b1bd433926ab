#pragma once

#include "events/gpu_work.h"
#include "model/event_table.h"

namespace gpuprof {

enum class OpId : uint32_t {};
enum class OpKind : uint8_t { kKernel, kCopy, kMemset, kGraph };

inline constexpr std::array kOpKinds = {OpKind::kKernel, OpKind::kCopy, OpKind::kMemset,
                                        OpKind::kGraph};

constexpr const Kind& kind_of(OpKind kind) {
  switch (kind) {
    case OpKind::kCopy: return kCopy;
    case OpKind::kMemset: return kMemset;
    case OpKind::kGraph: return kGraph;
    default: return kKernel;
  }
}

/// What all work on a GPU has.
struct GpuOp {
  Interval time;
  Correlation correlation{};
  StreamId stream{};
  StringId name{};
  /// In the table of its kind.
  uint32_t row = 0;
  OpKind kind = OpKind::kKernel;

  bool is_transfer() const { return kind == OpKind::kCopy || kind == OpKind::kMemset; }
};

/// The kernels, copies, memsets and graphs as one list.
class GpuOps {
 public:
  template <class TableOf>
  explicit GpuOps(TableOf table_of) {
    for (const OpKind kind : kOpKinds) tables_.at(index_of(kind)) = &table_of(kind_of(kind));
  }

  size_t size() const { return places_.size(); }
  bool empty() const { return size() == 0; }
  IdRange<OpId> ids() const { return IdRange<OpId>(size()); }

  [[gnu::always_inline]] GpuOp operator[](OpId id) const {
    const auto place = static_cast<size_t>(places_[index_of(id)]);
    const size_t row = place / kOpKinds.size();
    const EventTable& table = *tables_[place % kOpKinds.size()];
    return {{Nanos(table.get(kStart, row)), Nanos(table.get(kEnd, row))},
            static_cast<Correlation>(table.get(kCorrelation, row)),
            static_cast<StreamId>(table.get(kStream, row)),
            static_cast<StringId>(table.get(kName, row)),
            static_cast<uint32_t>(row),
            static_cast<OpKind>(place % kOpKinds.size())};
  }
  ListIterator<GpuOps, GpuOp, OpId> begin() const { return {this, 0}; }
  ListIterator<GpuOps, GpuOp, OpId> end() const { return {this, size()}; }

  void clear() { places_ = {}; }
  OpId add(OpKind kind, size_t row) {
    places_.push_back(static_cast<int64_t>(row * kOpKinds.size() + index_of(kind)));
    return id_at<OpId>(size() - 1);
  }

 private:
  // The four kinds start with the same fields.
  static constexpr size_t kStart = kKernel.find(Role::kStart);
  static constexpr size_t kEnd = kKernel.find(Role::kEnd);
  static constexpr size_t kCorrelation = kKernel.find(Role::kCorrelation);
  static constexpr size_t kStream = kKernel.find(Role::kStream);
  static constexpr size_t kName = kKernel.find(Role::kString);
  static_assert(std::ranges::all_of(kOpKinds, [](OpKind kind) {
    return kind_of(kind).find(Role::kString) == kName;
  }));

  std::array<const EventTable*, kOpKinds.size()> tables_{};
  PackedInts places_;
};

}  // namespace gpuprof
