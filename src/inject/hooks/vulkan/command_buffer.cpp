#include <bit>

#include "inject/hooks/vulkan/device.h"

namespace gpuprof::hooks::vulkan {
namespace {

/// The labels that this thread's finished buffers left for later ones to end.
struct CarriedLabels {
  std::array<uint32_t, 64> ids{};
  size_t count = 0;
};
thread_local constinit CarriedLabels carried;

}  // namespace

void note_views(Device& device, uint32_t view_mask) {
  const auto views = static_cast<uint32_t>(std::popcount(view_mask));
  for (uint32_t most = device.most_views;
       most < views && !device.most_views.compare_exchange_weak(most, views);) {
  }
}

CommandBuffer::CommandBuffer(Device& device, VkCommandBuffer handle,
                             const VkCommandBufferAllocateInfo& info)
    : device_(device),
      handle_(handle),
      pool_(info.commandPool),
      is_secondary_(info.level == VK_COMMAND_BUFFER_LEVEL_SECONDARY),
      queries_(device.queries) {
  const CommandPool* pool = device.pools.find(pool_);
  can_time_ = pool != nullptr && pool->can_time;
}

void CommandBuffer::begin(const VkCommandBufferBeginInfo& info) {
  queries_.clear();
  edges_.clear();
  open_labels_.clear();
  is_delegated_ = will_suspend_ = false;
  is_suspended_.reset();
  may_repeat_ = is_secondary_ && (info.flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) != 0;
  if (!is_secondary_ || (info.flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT) == 0)
    return;
  if (const auto* rendering = find_in_chain<VkCommandBufferInheritanceRenderingInfo>(
          info.pInheritanceInfo->pNext,
          VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_RENDERING_INFO))
    note_views(device_, rendering->viewMask);
}

void CommandBuffer::end() {
  for (const uint32_t id : open_labels_) {
    if (carried.count < carried.ids.size()) carried.ids[carried.count++] = id;
  }
}

void CommandBuffer::enter_subpass(VkSubpassContents contents) {
  is_delegated_ = contents == VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS;
}

void CommandBuffer::begin_rendering(const VkRenderingInfo& info) {
  note_views(device_, info.viewMask);
  is_delegated_ = (info.flags & VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT) != 0;
  will_suspend_ = (info.flags & VK_RENDERING_SUSPENDING_BIT) != 0;
  is_suspended_ = false;
}

void CommandBuffer::end_rendering() {
  is_delegated_ = false;
  is_suspended_ = std::exchange(will_suspend_, false);
}

void CommandBuffer::execute(std::span<const VkCommandBuffer> secondaries) {
  for (VkCommandBuffer handle : secondaries) {
    const CommandBuffer* secondary = device_.buffers.find(handle);
    if (secondary == nullptr) continue;
    edges_.insert(edges_.end(), secondary->edges_.begin(), secondary->edges_.end());
    if (secondary->is_suspended_.has_value()) is_suspended_ = secondary->is_suspended_;
  }
}

void CommandBuffer::add_edge(StringId function, StringId text) {
  if (!can_time_) return;
  LabelEdge& edge = edges_.emplace_back(LabelEdge{{}, function, text});
  if (may_repeat_ || is_delegated_ || is_suspended_.value_or(false)) return;
  edge.queries = queries_.take(device_.most_views * device_.stamps_per_time);
  if (edge.queries) device_.write_time(handle_, edge.queries);
}

uint32_t CommandBuffer::begin_label(StringId function, StringId text) {
  add_edge(function, text);
  return open_labels_.emplace_back(collector::gpuprof_next_correlation());
}

uint32_t CommandBuffer::end_label() {
  add_edge({}, {});
  if (open_labels_.empty()) return carried.count > 0 ? carried.ids[--carried.count] : 0;
  const uint32_t id = open_labels_.back();
  open_labels_.pop_back();
  return id;
}

}  // namespace gpuprof::hooks::vulkan
