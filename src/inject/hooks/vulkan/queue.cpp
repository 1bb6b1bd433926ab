#include <algorithm>

#include "inject/hooks/vulkan/device.h"

namespace gpuprof::hooks::vulkan {
namespace {

bool times_workloads() {
  return collector::gpuprof_graphics_settings()->vulkan_workloads != spool::VulkanWorkloads::kNone;
}

}  // namespace

Queue::Queue(Device& device, uint32_t family)
    : device_(device), can_time_(device.can_time(family)), spares_(device, family) {
  if (can_time_) clock_ = GpuClock(device.timestamp_period, device.timestamp_bits[family]);
}

template <class Info>
VkResult Queue::submit(Submit<Info> next, const GraphicsEvent& call, VkQueue handle,
                       std::span<const Info> batches, VkFence fence) {
  const bool is_wanted = collector::gpuprof_is_recording();
  const auto pass_on = [&] { return next(handle, batches.size(), batches.data(), fence); };
  if (!can_time_) {
    if (is_wanted && !batches.empty() && times_workloads())
      collector::gpuprof_count(spool::kUntimedWorkloads);
    return pass_on();
  }
  const std::lock_guard lock(mutex_);
  guarded([&] { collect_locked(); });
  if (!is_wanted && !collector::gpuprof_graphics_settings()->has_vulkan_labels) return pass_on();

  std::list<Submission> fresh;
  std::optional<TimedBatches<Info>> timed;
  try {
    Submission& submission = fresh.emplace_back(device_.queries);
    submission.call = call;
    submission.call.time.start = Nanos(collector::gpuprof_now());
    submission.is_wanted = is_wanted;
    timed.emplace(device_, spares_, submission, batches);
  } catch (const std::exception&) {
    collector::gpuprof_count(spool::kUntimedWorkloads);
  }
  const bool has_ours = timed && fresh.front().fence != VK_NULL_HANDLE;
  const VkResult result =
      has_ours ? next(handle, timed->batches().size(), timed->batches().data(), fresh.front().fence)
               : pass_on();
  if (!has_ours || result != VK_SUCCESS) {
    if (!fresh.empty())
      guarded([&] { spares_.give_back(fresh.front().fence, fresh.front().buffers); });
    return result;
  }
  pending_.splice(pending_.end(), fresh);
  if (is_wanted) collector::gpuprof_count(spool::kPendingGpuTimes);
  // The program's fence comes after ours, so the times are there when it has waited.
  return fence != VK_NULL_HANDLE ? next(handle, 0, nullptr, fence) : result;
}

template VkResult Queue::submit(Submit<VkSubmitInfo>, const GraphicsEvent&, VkQueue,
                                std::span<const VkSubmitInfo>, VkFence);
template VkResult Queue::submit(Submit<VkSubmitInfo2>, const GraphicsEvent&, VkQueue,
                                std::span<const VkSubmitInfo2>, VkFence);

uint32_t Queue::begin_label(StringId function, StringId text) {
  if (label_ids_.size() == kMostOpenLabels) label_ids_.erase(label_ids_.begin());
  const uint32_t id = label_ids_.emplace_back(collector::gpuprof_next_correlation());
  if (!can_time_) return id;
  const std::lock_guard lock(mutex_);
  pending_.emplace_back(device_.queries).call = {Interval::nothing(),
                                                 id_at<ThreadId>(collector::gpuprof_thread_id()),
                                                 function,
                                                 GraphicsClass::kVulkanWork,
                                                 id,
                                                 number_,
                                                 text};
  return id;
}

uint32_t Queue::end_label() {
  if (label_ids_.empty()) return 0;
  const uint32_t id = label_ids_.back();
  label_ids_.pop_back();
  if (!can_time_) return id;
  const std::lock_guard lock(mutex_);
  pending_.emplace_back(device_.queries);
  collect_locked();
  return id;
}

void Queue::open(std::vector<GraphicsEvent>& labels, const GraphicsEvent& label) {
  if (labels.size() == kMostOpenLabels) {
    labels.erase(labels.begin());
    collector::gpuprof_count(spool::kUntimedLabels);
  }
  labels.push_back(label);
}

void Queue::record_queue_label(const GraphicsEvent& edge) {
  if (edge.correlation != 0) return open(open_queue_labels_, edge);
  if (open_queue_labels_.empty()) return;
  if (const GraphicsEvent& label = open_queue_labels_.back(); !label.time.is_nothing())
    collector::record_event<kVulkanWork>(label);
  open_queue_labels_.pop_back();
}

void Queue::record(const GraphicsEvent& call, const Workload& workload) {
  const auto [slab, first, count] = workload.queries;
  const std::array ticks = {slab->results[first], slab->results[first + count / 2]};
  const spool::Timestamp submitted = call.time.start.count();
  const spool::Timestamp now = collector::gpuprof_now();
  if (device_.next.vkGetCalibratedTimestampsEXT == nullptr || !clock_.is_set()) {
    clock_.bound(ticks[1], submitted, now);
    clock_.bound(ticks[0], submitted, now);
  }
  const auto time_of = [&](uint64_t value) {
    return latest_ = std::max(latest_, Nanos(std::min(clock_.to_time(value, submitted), now)));
  };
  GraphicsEvent whole = call;
  whole.event_class =
      collector::gpuprof_graphics_settings()->vulkan_workloads == spool::VulkanWorkloads::kBatch
          ? GraphicsClass::kVulkanBatch
          : GraphicsClass::kVulkanWork;
  whole.time.start = time_of(ticks[0]);
  for (const auto& [queries, function, text] : workload.edges) {
    const Nanos time = queries ? time_of(queries.slab->results[queries.first]) : Nanos::max();
    if (function != StringId{}) {
      open(open_labels_, {{time, time},
                          call.thread,
                          function,
                          GraphicsClass::kVulkanWork,
                          call.correlation,
                          number_,
                          text});
    } else if (!open_labels_.empty()) {
      GraphicsEvent& label = open_labels_.back();
      label.time.end = time;
      queries && !label.time.is_nothing() ? collector::record_event<kVulkanWork>(label)
                                          : collector::gpuprof_count(spool::kUntimedLabels);
      open_labels_.pop_back();
    }
  }
  whole.time.end = time_of(ticks[1]);
  collector::record_event<kVulkanWork>(whole);
  for (GraphicsEvent& label : open_queue_labels_) label.time.include(whole.time);
}

void Queue::record(const Submission& submission) {
  if (submission.fence == VK_NULL_HANDLE) return record_queue_label(submission.call);
  calibrate();
  for (const Workload& workload : submission.workloads) record(submission.call, workload);
  if (submission.is_wanted) collector::gpuprof_uncount(spool::kPendingGpuTimes);
}

void Queue::calibrate() {
  const auto read = [this] {
    const VkCalibratedTimestampInfoEXT domain{VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT,
                                              nullptr, VK_TIME_DOMAIN_DEVICE_EXT};
    uint64_t ticks = 0;
    uint64_t deviation = 0;
    return device_.next.vkGetCalibratedTimestampsEXT(device_.handle, 1, &domain, &ticks,
                                                     &deviation) == VK_SUCCESS
               ? std::optional(ticks)
               : std::nullopt;
  };
  if (device_.next.vkGetCalibratedTimestampsEXT != nullptr &&
      clock_.needs_calibration(collector::gpuprof_now()))
    clock_.calibrate_with(read, collector::gpuprof_now);
}

void Queue::collect_locked() {
  while (!pending_.empty() &&
         (pending_.front().fence == VK_NULL_HANDLE ||
          device_.next.vkGetFenceStatus(device_.handle, pending_.front().fence) == VK_SUCCESS)) {
    std::list<Submission> done;
    done.splice(done.end(), pending_, pending_.begin());
    record(done.front());
    spares_.give_back(done.front().fence, done.front().buffers);
  }
}

void Queue::collect() {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) collect_locked();
}

void Queue::destroy() {
  // A program that waited for a semaphore may be here an instant before our fence is signalled.
  for (const Submission& submission : pending_) {
    if (submission.fence != VK_NULL_HANDLE &&
        device_.next.vkWaitForFences(device_.handle, 1, &submission.fence, VK_TRUE,
                                     100 * spool::kMillisecond) != VK_SUCCESS)
      break;
  }
  guarded([this] { collect(); });
  for (size_t i = 0; i < open_labels_.size() + open_queue_labels_.size(); ++i)
    collector::gpuprof_count(spool::kUntimedLabels);
  spares_.destroy();
}

}  // namespace gpuprof::hooks::vulkan
