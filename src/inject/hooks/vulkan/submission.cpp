#include <algorithm>

#include "inject/hooks/vulkan/device.h"

namespace gpuprof::hooks::vulkan {
namespace {

void require(bool has_worked) {
  if (!has_worked) throw std::bad_alloc();
}

VkCommandBuffer handle_of(VkCommandBuffer entry) { return entry; }
VkCommandBuffer handle_of(const VkCommandBufferSubmitInfo& entry) { return entry.commandBuffer; }

auto entries_of(const VkSubmitInfo& batch) {
  return std::span(batch.pCommandBuffers, batch.commandBufferCount);
}
auto entries_of(const VkSubmitInfo2& batch) {
  return std::span(batch.pCommandBufferInfos, batch.commandBufferInfoCount);
}

bool is_protected(const VkSubmitInfo& batch) {
  const auto* info =
      find_in_chain<VkProtectedSubmitInfo>(batch.pNext, VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO);
  return info != nullptr && info->protectedSubmit != VK_FALSE;
}
bool is_protected(const VkSubmitInfo2& batch) {
  return (batch.flags & VK_SUBMIT_PROTECTED_BIT) != 0;
}

/// Calls `visit(from, to)` for each run of edges whose queries lie in a row on both sides.
void for_each_run(std::span<const Queries> sources, std::span<const Queries> targets, auto visit) {
  for (size_t i = 0; i < sources.size();) {
    Queries from = sources[i];
    Queries to = targets[i];
    for (++i;
         i < sources.size() && from.is_followed_by(sources[i]) && to.is_followed_by(targets[i]);
         ++i) {
      from.count += sources[i].count;
      to.count += targets[i].count;
    }
    visit(from, to);
  }
}

}  // namespace

VkCommandBuffer Spares::take_buffer() {
  const Dispatch& vk = device_.next;
  const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                     VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family_};
  if (pool_ == VK_NULL_HANDLE)
    require(vk.vkCreateCommandPool(device_.handle, &pool, nullptr, &pool_) == VK_SUCCESS);
  VkCommandBuffer buffer = VK_NULL_HANDLE;
  if (buffers_.empty()) {
    const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                           pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    require(vk.vkAllocateCommandBuffers(device_.handle, &info, &buffer) == VK_SUCCESS);
    device_.set_loader_data(device_.handle, buffer);
  } else {
    buffer = buffers_.back();
    buffers_.pop_back();
  }
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                       VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT, nullptr};
  require(vk.vkBeginCommandBuffer(buffer, &begin) == VK_SUCCESS);
  return buffer;
}

VkFence Spares::take_fence() {
  if (fences_.empty()) {
    const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, nullptr, 0};
    VkFence& fence = all_fences_.emplace_back();
    require(device_.next.vkCreateFence(device_.handle, &info, nullptr, &fence) == VK_SUCCESS);
    return fence;
  }
  VkFence fence = fences_.back();
  fences_.pop_back();
  require(device_.next.vkResetFences(device_.handle, 1, &fence) == VK_SUCCESS);
  return fence;
}

void Spares::give_back(VkFence fence, const std::vector<VkCommandBuffer>& buffers) {
  if (fence != VK_NULL_HANDLE) fences_.push_back(fence);
  buffers_.insert(buffers_.end(), buffers.begin(), buffers.end());
}

void Spares::destroy() {
  for (VkFence fence : all_fences_) device_.next.vkDestroyFence(device_.handle, fence, nullptr);
  device_.next.vkDestroyCommandPool(device_.handle, pool_, nullptr);
}

template <class Info>
TimedBatches<Info>::TimedBatches(Device& device, Spares& spares, Submission& submission,
                                 std::span<const Info> batches)
    : device_(device), spares_(spares), submission_(submission) {
  for (const Info& batch : batches) add_batch(batch);
  if (!submission.workloads.empty()) submission.fence = spares.take_fence();
}

/// The second buffer copies the labels' times out, or the next submission would overwrite them. A
/// copy waits for the GPU to drain, so the workloads' own times are copied once for a batch. Asking
/// for them from the host would make some drivers wait for all queues.
template <class Info>
auto TimedBatches<Info>::surround(std::span<const Entry> entries, bool is_last)
    -> std::array<Entry, 2> {
  const Dispatch& vk = device_.next;
  Workload workload{submission_.queries.take(2 * device_.stamps_per_time), {}};
  require(static_cast<bool>(workload.queries));
  std::vector<Queries> written;
  std::vector<Queries> timed;
  std::vector<Queries> targets;
  for (const Entry& entry : entries) {
    const CommandBuffer* buffer = device_.buffers.find(handle_of(entry));
    for (LabelEdge edge : buffer != nullptr ? buffer->edges() : std::vector<LabelEdge>()) {
      if (edge.queries) {
        written.push_back(edge.queries);
        // Outside a pass with several views, the others are never written and cannot be waited for.
        timed.push_back({edge.queries.slab, edge.queries.first, 1});
        edge.queries = targets.emplace_back(submission_.queries.take(1));
        require(static_cast<bool>(edge.queries));
      }
      workload.edges.push_back(edge);
    }
  }
  const auto [slab, first, count] = workload.queries;
  VkCommandBuffer before = spares_.take_buffer();
  for_each_run(written, written, [&](Queries run, Queries /*same*/) {
    vk.vkCmdResetQueryPool(before, run.slab->pool, run.first, run.count);
  });
  vk.vkCmdResetQueryPool(before, slab->pool, first, count);
  device_.write_time(before, {slab, first, count / 2});
  require(vk.vkEndCommandBuffer(before) == VK_SUCCESS);
  submission_.buffers.push_back(before);

  VkCommandBuffer after = spares_.take_buffer();
  device_.write_time(after, {slab, first + count / 2, count / 2});
  for (const uint32_t edge : {first, first + count / 2}) uncopied_.push_back({slab, edge, 1});
  if (is_last) {
    timed.insert(timed.end(), uncopied_.begin(), uncopied_.end());
    targets.insert(targets.end(), uncopied_.begin(), uncopied_.end());
    uncopied_.clear();
  }
  for_each_run(timed, targets, [&](Queries from, Queries to) {
    vk.vkCmdCopyQueryPoolResults(after, from.slab->pool, from.first, from.count, to.slab->buffer,
                                 to.first * sizeof(uint64_t), sizeof(uint64_t),
                                 VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  });
  const VkMemoryBarrier to_host{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
  if (!timed.empty())
    vk.vkCmdPipelineBarrier(after, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                            &to_host, 0, nullptr, 0, nullptr);
  require(vk.vkEndCommandBuffer(after) == VK_SUCCESS);
  submission_.buffers.push_back(after);
  submission_.workloads.push_back(std::move(workload));
  if constexpr (std::is_same_v<Info, VkSubmitInfo>) {
    return {before, after};
  } else {
    return {Entry{VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, before, 0},
            Entry{VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, after, 0}};
  }
}

template <class Info>
void TimedBatches<Info>::append(Info batch, std::vector<Entry> entries) {
  const std::vector<Entry>& kept = entries_.emplace_back(std::move(entries));
  if constexpr (std::is_same_v<Info, VkSubmitInfo>) {
    batch.commandBufferCount = kept.size();
    batch.pCommandBuffers = kept.data();
  } else {
    batch.commandBufferInfoCount = kept.size();
    batch.pCommandBufferInfos = kept.data();
  }
  batches_.push_back(batch);
}

template <class Info>
void TimedBatches<Info>::add_batch(const Info& batch) {
  const std::span<const Entry> entries = entries_of(batch);
  if (entries.empty() || is_protected(batch)) {
    if (!entries.empty() && submission_.is_wanted)
      collector::gpuprof_count(spool::kUntimedWorkloads);
    return batches_.push_back(batch);
  }
  // That lists a mask for each buffer, so ours go in batches of their own.
  if (find_in_chain<VkBaseInStructure>(batch.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO)) {
    const auto [before, after] = surround(entries, true);
    append({.sType = batch.sType}, {before});
    batches_.push_back(batch);
    return append({.sType = batch.sType}, {after});
  }
  const bool is_each_timed = collector::gpuprof_graphics_settings()->vulkan_workloads ==
                             spool::VulkanWorkloads::kIndividual;
  std::vector<Entry> all;
  bool is_suspended = false;
  for (size_t first = 0, end = 1; first < entries.size(); ++end) {
    const auto group = entries.subspan(first, end - first);
    if (end < entries.size()) {
      const CommandBuffer* last = device_.buffers.find(handle_of(group.back()));
      if (last != nullptr) is_suspended = last->leaves_suspended().value_or(is_suspended);
      // A buffer that comes again needs its queries reset first.
      const bool comes_again = std::ranges::any_of(
          group, [&](const Entry& one) { return handle_of(one) == handle_of(entries[end]); });
      if (is_suspended || (!is_each_timed && !comes_again)) continue;
    }
    const auto [before, after] = surround(group, end == entries.size());
    all.push_back(before);
    all.insert(all.end(), group.begin(), group.end());
    all.push_back(after);
    first = end;
  }
  append(batch, std::move(all));
}

template class TimedBatches<VkSubmitInfo>;
template class TimedBatches<VkSubmitInfo2>;

}  // namespace gpuprof::hooks::vulkan
