#pragma once

#include <optional>
#include <span>

#include "inject/hooks/vulkan/queries.h"
#include "inject/runtime/graphics_api.h"

namespace gpuprof::hooks::vulkan {

struct CommandPool {
  /// False for a protected pool, or a family that has no timestamps.
  bool can_time = false;
};

/// The start or the end of a label within a command buffer.
struct LabelEdge {
  /// None where no timestamp could be written. Only the first holds the time.
  Queries queries;
  /// The function that began it, or none at an end.
  StringId function{};
  StringId text{};
};

/// Follows what the program records, and adds a timestamp at each edge of a label. Those queries
/// are reset and read around each submission, since that is not allowed in a render pass.
class CommandBuffer {
 public:
  CommandBuffer(Device& device, VkCommandBuffer handle, const VkCommandBufferAllocateInfo& info);

  VkCommandPool pool() const { return pool_; }
  uint32_t number() const { return number_; }
  /// In order, with those of the secondary buffers that it executes.
  const std::vector<LabelEdge>& edges() const { return edges_; }
  /// Nothing may come between suspended rendering and its resumption. Empty if it does not render.
  std::optional<bool> leaves_suspended() const { return is_suspended_; }

  void begin(const VkCommandBufferBeginInfo& info);
  void end();
  void enter_subpass(VkSubpassContents contents);
  void begin_rendering(const VkRenderingInfo& info);
  void end_rendering();
  void execute(std::span<const VkCommandBuffer> secondaries);

  /// These two give the correlation id that the label's calls share.
  uint32_t begin_label(StringId function, StringId text);
  uint32_t end_label();

 private:
  void add_edge(StringId function, StringId text);

  Device& device_;
  VkCommandBuffer handle_;
  VkCommandPool pool_;
  bool is_secondary_;
  uint32_t number_ = collector::gpuprof_next_context();
  bool can_time_ = false;
  /// Such a secondary buffer can run twice within one primary, with no reset between.
  bool may_repeat_ = false;
  /// Its subpass takes nothing but secondary buffers.
  bool is_delegated_ = false;
  bool will_suspend_ = false;
  std::optional<bool> is_suspended_;
  QueryLease queries_;
  std::vector<LabelEdge> edges_;
  std::vector<uint32_t> open_labels_;
};

void note_views(Device& device, uint32_t view_mask);

}  // namespace gpuprof::hooks::vulkan
