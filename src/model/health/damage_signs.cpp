#include "model/health/damage_signs.h"

#include "base/text/text.h"
#include "events/cuda_calls.h"
#include "model/health/health.h"

namespace gpuprof {

Columns DamageSigns::columns(const Kind& kind) {
  return kind.shape == Shape::kGpuWork
             ? only(kind.find(Role::kStream), kind.find(Role::kCorrelation))
             : 0;
}

bool DamageSigns::is_out_of_turn(const Operation& last, const Operation& next) {
  if (last.correlation == 0 || next.correlation == 0) return false;
  // Rows may be in order of their starts, of their ends or of their launches.
  const Nanos wait =
      (next.correlation > last.correlation ? 1 : -1) * (next.time.start - last.time.start);
  return lies_well_within(next.time, last.time) || lies_well_within(last.time, next.time) ||
         wait < -kLargestDrift;
}

void DamageSigns::see(Batch& batch) {
  rows_ += batch.size;
  if (batch.kind != &kCudaCall && batch.kind->shape != Shape::kGpuWork) return;
  const auto time_of = batch.times();
  if (batch.kind == &kCudaCall) {
    const std::span names = batch[Role::kString];
    for (size_t row = 0; row < names.size(); ++row) {
      if (names[row] >= std::ssize(calls_)) calls_.resize(names[row] + 1);
      ++calls_[names[row]].count;
      calls_[names[row]].first = std::min(calls_[names[row]].first, time_of(row).start);
    }
    return;
  }
  const std::span streams = batch[Role::kStream];
  const std::span correlations = batch[Role::kCorrelation];
  Operation* last = nullptr;
  for (size_t row = 0; row < batch.size; ++row) {
    const Operation next{time_of(row), correlations[row]};
    if (row == 0 || streams[row] != streams[row - 1]) last = &last_[streams[row]];
    has_odd_times_ |= next.time.start <= Nanos(0);
    if (batch.kind == &kKernel) {
      has_odd_times_ |= takes_no_time(next.time);
      if (!kernel_starts_.is_nothing() &&
          next.time.start - kernel_starts_.end > std::max(kLargestDrift, kernel_starts_.duration()))
        rows_before_silence_ = rows_ - batch.size + row;
      kernel_starts_.include({next.time.start, next.time.start});
    }
    if (next.correlation == last->correlation) {
      has_odd_times_ |= next.correlation != 0 && next.time == last->time;
    } else {
      has_odd_times_ |=
          is_out_of_turn(*last, next) ||
          (next.time.start <= last->time.start && seen_.contains(streams[row], next.correlation));
      seen_.insert(streams[row], next.correlation);
    }
    *last = next;
  }
}

void DamageSigns::end_scan(const Kind& kind, const StringPool& strings) {
  if (&kind == &kKernel) kernels_ = rows_;
  has_odd_times_ |= 2 * std::exchange(rows_before_silence_, 0) > rows_;
  uint64_t launches = 0;
  for (size_t name = 0; name < calls_.size(); ++name) {
    if (calls_[name].count == 0) continue;
    const std::string_view text = strings[id_at<StringId>(name)];
    if (classify_cuda_call(text).group != kKernelCall) continue;
    first_launch_ = std::min(first_launch_, calls_[name].first);
    if (!contains(text, "Graph")) launches += calls_[name].count;
  }
  kernel_launches_ = std::max(kernel_launches_, launches);
  rows_ = 0;
  calls_.clear();
  last_ = {};
  seen_ = {};
}

bool DamageSigns::are_any() const {
  const bool has_early_kernel = first_launch_ != Nanos::max() && !kernel_starts_.is_nothing() &&
                                first_launch_ - kernel_starts_.start > kLargestDrift;
  return has_odd_times_ || has_early_kernel ||
         (kernels_ && kernel_launches_ > *kernels_ + *kernels_ / 100);
}

}  // namespace gpuprof
