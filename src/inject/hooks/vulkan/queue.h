#pragma once

#include <list>
#include <optional>

#include "inject/hooks/shared/gpu_clock.h"
#include "inject/hooks/vulkan/submission.h"

namespace gpuprof::hooks::vulkan {

/// Times what a queue runs. It reads the times of a submission in a later call of the program's,
/// once a fence of its own says that they are there.
class Queue {
 public:
  Queue(Device& device, uint32_t family);

  uint32_t number() const { return number_; }

  template <class Info>
  using Submit = VkResult (*)(VkQueue, uint32_t, const Info*, VkFence);
  template <class Info>
  VkResult submit(Submit<Info> next, const GraphicsEvent& call, VkQueue handle,
                  std::span<const Info> batches, VkFence fence);

  /// The queue's own labels. These two give the correlation id that a label's calls share.
  uint32_t begin_label(StringId function, StringId text);
  uint32_t end_label();

  /// Records all that is ready, and waits for nothing.
  void collect();
  /// While the device still exists. The program has waited for its work.
  void destroy();

 private:
  /// Far more than any program nests. Past it, labels that are never ended are dropped.
  static constexpr size_t kMostOpenLabels = 256;

  void collect_locked();
  void calibrate();
  void record(const Submission& submission);
  void record(const GraphicsEvent& call, const Workload& workload);
  void record_queue_label(const GraphicsEvent& edge);
  static void open(std::vector<GraphicsEvent>& labels, const GraphicsEvent& label);

  Device& device_;
  uint32_t number_ = collector::gpuprof_next_context();
  bool can_time_;
  /// Only the program's own calls on the queue use this, and they come one at a time.
  std::vector<uint32_t> label_ids_;

  std::mutex mutex_;
  Spares spares_;
  GpuClock clock_;
  std::list<Submission> pending_;
  /// As far as the times have been read. One that has no time is Interval::nothing().
  std::vector<GraphicsEvent> open_labels_;
  std::vector<GraphicsEvent> open_queue_labels_;
  /// A new calibration must not put a workload before the last.
  Nanos latest_{};
};

}  // namespace gpuprof::hooks::vulkan
