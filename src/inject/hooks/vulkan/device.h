#pragma once

#include <vulkan/vk_layer.h>

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "inject/hooks/vulkan/command_buffer.h"
#include "inject/hooks/vulkan/queue.h"

namespace gpuprof::hooks::vulkan {

/// The next layer's functions. Those that it lacks are null.
struct Dispatch {
#define GPUPROF_FUNCTION(name) PFN_##name name = nullptr;
#include "vulkan.inc"
  GPUPROF_FUNCTION(vkGetDeviceProcAddr)
  GPUPROF_FUNCTION(vkGetBufferMemoryRequirements)
  GPUPROF_FUNCTION(vkGetCalibratedTimestampsEXT)
#undef GPUPROF_FUNCTION
};

/// A table that several threads use. Each value is used by one at a time, as Vulkan demands of its
/// handle.
template <class Handle, class Value>
class HandleMap {
 public:
  Value* find(Handle handle) {
    const std::shared_lock lock(mutex_);
    const auto found = values_.find(handle);
    return found != values_.end() ? &found->second : nullptr;
  }
  template <class... Arguments>
  Value& add(Handle handle, Arguments&&... arguments) {
    const std::unique_lock lock(mutex_);
    return values_.try_emplace(handle, std::forward<Arguments>(arguments)...).first->second;
  }
  void erase(Handle handle) {
    const std::unique_lock lock(mutex_);
    values_.erase(handle);
  }
  void erase_if(auto test) {
    const std::unique_lock lock(mutex_);
    std::erase_if(values_, [&](auto& entry) { return test(entry.second); });
  }
  void for_each(auto visit) {
    const std::shared_lock lock(mutex_);
    for (auto& entry : values_) visit(entry.second);
  }

 private:
  std::shared_mutex mutex_;
  std::unordered_map<Handle, Value> values_;
};

struct Device {
  VkDevice handle = VK_NULL_HANDLE;
  Dispatch next;
  PFN_vkSetDeviceLoaderData set_loader_data = nullptr;
  double timestamp_period = 1;
  /// For each queue family. Zero if its work is not to be timed, or cannot be.
  std::vector<uint32_t> timestamp_bits;
  VkPhysicalDeviceMemoryProperties memory{};
  bool has_pipeline_feedback = false;
  /// The program did not ask for that extension, and must not find its function.
  bool hides_calibration = false;
  /// The most views of any render pass so far. A timestamp there takes a query for each.
  std::atomic<uint32_t> most_views = 1;

  /// llvmpipe draws all up to the next timestamp tile by tile, so one is right only if another
  /// follows at once. Then this is 2.
  uint32_t stamps_per_time = 1;

  QueryStore queries{*this};
  HandleMap<VkCommandPool, CommandPool> pools;
  HandleMap<VkCommandBuffer, CommandBuffer> buffers;
  HandleMap<VkQueue, Queue> queues;
  HandleMap<VkSwapchainKHR, VkSurfaceKHR> surfaces;

  /// The time goes to the first query. It is taken once earlier work is done and the batch's
  /// semaphores are signalled, so workloads do not overlap, and none holds a wait for the display.
  void write_time(VkCommandBuffer buffer, Queries place) const {
    for (uint32_t i = 0; i < stamps_per_time; ++i)
      next.vkCmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, place.slab->pool,
                               place.first + i * place.count / stamps_per_time);
  }

  bool can_time(uint32_t family) const {
    return family < timestamp_bits.size() && timestamp_bits[family] != 0;
  }
};

/// The loader starts every dispatchable object with a pointer that its device's objects share, or
/// its instance's.
inline void* dispatch_key(const void* object) { return *static_cast<void* const*>(object); }

/// Finds a device or an instance from any of its objects, with no lock.
template <class Owner>
class Owners {
 public:
  Owner* find(const void* object) const {
    for (const Node* node = first_.load(std::memory_order_acquire); node != nullptr;
         node = node->next) {
      if (node->key.load(std::memory_order_acquire) == dispatch_key(object)) return node->owner;
    }
    return nullptr;
  }

  void add(const void* object, std::unique_ptr<Owner> owner) {
    const std::lock_guard lock(mutex_);
    Node* node = first_;
    while (node != nullptr && node->key != nullptr) node = node->next;
    if (node == nullptr) first_ = node = new Node{.next = first_};
    node->owner = owner.release();
    node->key = dispatch_key(object);
  }

  std::unique_ptr<Owner> remove(const void* object) {
    const std::lock_guard lock(mutex_);
    Node* node = first_;
    while (node->key != dispatch_key(object)) node = node->next;
    node->key = nullptr;
    return std::unique_ptr<Owner>(node->owner);
  }

 private:
  /// Used again but never freed, as another thread may be walking past.
  struct Node {
    std::atomic<void*> key = nullptr;
    Owner* owner = nullptr;
    Node* next = nullptr;
  };
  std::mutex mutex_;
  std::atomic<Node*> first_ = nullptr;
};

inline constinit Owners<Device> devices;

/// Runs our own part of a call. If memory runs out, the program's call must still go ahead.
void guarded(auto body) noexcept {
  try {
    body();
  } catch (const std::exception&) {
    collector::gpuprof_count_lack_of_memory();
  }
}

template <class Struct>
const Struct* find_in_chain(const void* chain, VkStructureType type) {
  const auto* link = static_cast<const VkBaseInStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<const Struct*>(link);
}

/// Our wrapper of a function of a device, or null.
PFN_vkVoidFunction find_wrapper(const char* name);

}  // namespace gpuprof::hooks::vulkan
