#pragma once

#include <atomic>

#include "inject/cupti/call_table.h"

namespace gpuprof::collector {

/// Says which records CUPTI owes us. Another client can take the records away or turn them off, and
/// CUPTI tells nobody, but the API callbacks stay with the subscriber. It watches only the driver,
/// through which the runtime launches too.
class LaunchWatch {
 public:
  explicit LaunchWatch(const CallTable& driver_calls) : calls_(driver_calls) {}

  /// True for the driver calls whose callbacks it needs.
  bool watches(CUpti_CallbackId id) const { return calls_.facts(id).has(kWatched); }
  /// False if the call is not one of those.
  bool on_call(CUpti_CallbackId id, const CUpti_CallbackData& call);

  /// The correlation id of the newest launch since the last call, or zero.
  uint32_t take_newest_launch() { return newest_launch_.exchange(0); }
  /// The id of the first launch to begin since forget_first_launch(), or zero.
  uint32_t first_launch() const { return first_launch_; }
  void forget_first_launch() { first_launch_ = 0; }
  /// A lower bound on the kernels that were launched outside graphs.
  uint64_t kernel_count() const { return has_missed_capture_ ? 0 : kernel_count_.load(); }

 private:
  static constexpr unsigned kWatched =
      kDriverLaunchesKernel | kDriverLaunchesGraph | kDriverBeginsCapture | kDriverEndsCapture;

  const CallTable& calls_;
  std::atomic<uint32_t> newest_launch_ = 0;
  std::atomic<uint32_t> first_launch_ = 0;
  std::atomic<uint64_t> kernel_count_ = 0;
  /// A launch into a stream that is being captured runs no kernel.
  std::atomic<int> open_captures_ = 0;
  /// One was begun by a function that is newer than this CUPTI, so the count is too high.
  std::atomic<bool> has_missed_capture_ = false;
};

}  // namespace gpuprof::collector
