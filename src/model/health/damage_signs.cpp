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
  if (batch.kind == &kCudaCall) see_calls(batch);
  if (batch.kind->shape == Shape::kGpuWork && !holds(seen_, batch.kind)) see_work(batch);
}

void DamageSigns::see_calls(Batch& batch) {
  const std::span names = batch[Role::kString];
  const std::span starts = batch[Role::kStart];
  for (size_t row = 0; row < names.size(); ++row) {
    if (names[row] >= std::ssize(scan_.calls)) scan_.calls.resize(names[row] + 1);
    Calls& calls = scan_.calls[names[row]];
    ++calls.count;
    calls.first = std::min(calls.first, Nanos(starts[row]));
  }
}

void DamageSigns::see_work(Batch& batch) {
  const auto time_of = batch.times();
  const std::span streams = batch[Role::kStream];
  const std::span correlations = batch[Role::kCorrelation];
  Operation* last = nullptr;
  for (size_t row = 0; row < batch.size; ++row) {
    const Operation next{time_of(row), correlations[row]};
    const Nanos start = next.time.start;
    if (row == 0 || streams[row] != streams[row - 1]) last = &scan_.last[streams[row]];
    has_odd_times_ |= start <= Nanos(0);
    if (batch.kind == &kKernel) {
      has_odd_times_ |= takes_no_time(next.time);
      if (!kernel_starts_.is_nothing() &&
          start - kernel_starts_.end > std::max(kLargestDrift, kernel_starts_.duration()))
        scan_.rows_before_silence = scan_.starts.size() + row;
      kernel_starts_.include({start, start});
    }
    if (next.correlation == last->correlation) {
      has_odd_times_ |= next.correlation != 0 && next.time == last->time;
    } else {
      has_odd_times_ |= is_out_of_turn(*last, next);
      if (start <= last->time.start) scan_.steps_back[start.count()] = 0;
    }
    *last = next;
  }
  scan_.starts.append(batch[Role::kStart]);
}

void DamageSigns::end_work(const Kind& kind) {
  seen_.push_back(&kind);
  const size_t rows = scan_.starts.size();
  if (&kind == &kKernel) kernels_ = rows;
  has_odd_times_ |= 2 * scan_.rows_before_silence > rows;
  for (size_t row = 0; row < rows && scan_.steps_back.size() > 0; ++row) {
    const int64_t start = scan_.starts[row];
    if (scan_.steps_back.find(start) != nullptr) has_odd_times_ |= ++scan_.steps_back[start] > 1;
  }
}

void DamageSigns::end_scan(const Kind& kind, const StringPool& strings) {
  if (kind.shape == Shape::kGpuWork && !holds(seen_, &kind)) end_work(kind);
  uint64_t launches = 0;
  for (size_t name = 0; name < scan_.calls.size(); ++name) {
    const Calls& calls = scan_.calls[name];
    const std::string_view text = strings[id_at<StringId>(name)];
    if (calls.count == 0 || classify_cuda_call(text).group != kKernelCall) continue;
    first_launch_ = std::min(first_launch_, calls.first);
    if (!contains(text, "Graph")) launches += calls.count;
  }
  kernel_launches_ = std::max(kernel_launches_, launches);
  scan_ = {};
}

bool DamageSigns::are_any() const {
  const bool has_early_kernel = first_launch_ != Nanos::max() && !kernel_starts_.is_nothing() &&
                                first_launch_ - kernel_starts_.start > kLargestDrift;
  return has_odd_times_ || has_early_kernel ||
         (kernels_ && kernel_launches_ > *kernels_ + *kernels_ / 100);
}

}  // namespace gpuprof
