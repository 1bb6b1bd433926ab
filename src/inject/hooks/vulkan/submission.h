#pragma once

#include <deque>

#include "inject/hooks/vulkan/command_buffer.h"

namespace gpuprof::hooks::vulkan {

/// A queue's command buffers and fences of our own, for use again.
class Spares {
 public:
  Spares(Device& device, uint32_t family) : device_(device), family_(family) {}

  /// These two throw if the device has no room. The buffer is begun.
  VkCommandBuffer take_buffer();
  VkFence take_fence();
  void give_back(VkFence fence, const std::vector<VkCommandBuffer>& buffers);
  /// While the device still exists.
  void destroy();

 private:
  Device& device_;
  uint32_t family_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  std::vector<VkCommandBuffer> buffers_;
  std::vector<VkFence> fences_;
  std::vector<VkFence> all_fences_;
};

/// Some of the program's command buffers, between two of ours.
struct Workload {
  /// The first half is for its start, and the second for its end.
  Queries queries;
  /// Here their queries only say where in mapped memory the times are.
  std::vector<LabelEdge> edges;
};

/// One call of vkQueueSubmit(), from then until its times are read.
struct Submission {
  explicit Submission(QueryStore& store) : queries(store) {}

  GraphicsEvent call;
  /// False between capture windows. The labels' queries must be reset even then.
  bool is_wanted = true;
  /// With none, this is the edge of a queue's own label, whose start has a text.
  VkFence fence = VK_NULL_HANDLE;
  std::vector<VkCommandBuffer> buffers;
  QueryLease queries;
  std::vector<Workload> workloads;
};

/// The program's batches with our command buffers among theirs. `Info` is VkSubmitInfo or
/// VkSubmitInfo2. It throws if there is no room.
template <class Info>
class TimedBatches {
 public:
  TimedBatches(Device& device, Spares& spares, Submission& submission,
               std::span<const Info> batches);

  const std::vector<Info>& batches() const { return batches_; }

 private:
  using Entry = std::conditional_t<std::is_same_v<Info, VkSubmitInfo>, VkCommandBuffer,
                                   VkCommandBufferSubmitInfo>;

  void add_batch(const Info& batch);
  void append(Info batch, std::vector<Entry> entries);
  std::array<Entry, 2> surround(std::span<const Entry> entries, bool is_last);

  Device& device_;
  Spares& spares_;
  Submission& submission_;
  std::vector<Info> batches_;
  std::deque<std::vector<Entry>> entries_;
  std::vector<Queries> uncopied_;
};

}  // namespace gpuprof::hooks::vulkan
