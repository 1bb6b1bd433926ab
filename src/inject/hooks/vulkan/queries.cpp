#include "inject/hooks/vulkan/device.h"

namespace gpuprof::hooks::vulkan {
namespace {

constexpr uint32_t kSlabSize = 4096;

}  // namespace

bool QueryStore::fill(QuerySlab& slab) const {
  const Dispatch& vk = device_.next;
  VkDevice device = device_.handle;
  const VkQueryPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = kSlabSize};
  const VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = kSlabSize * sizeof(uint64_t),
                                  .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (vk.vkCreateQueryPool(device, &pool, nullptr, &slab.pool) != VK_SUCCESS ||
      vk.vkCreateBuffer(device, &buffer, nullptr, &slab.buffer) != VK_SUCCESS)
    return false;
  VkMemoryRequirements needs{};
  vk.vkGetBufferMemoryRequirements(device, slab.buffer, &needs);
  // Vulkan promises such a type for every buffer.
  constexpr VkMemoryPropertyFlags kWanted =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  uint32_t type = 0;
  while (type + 1 < device_.memory.memoryTypeCount &&
         ((needs.memoryTypeBits >> type & 1) == 0 ||
          (device_.memory.memoryTypes[type].propertyFlags & kWanted) != kWanted))
    ++type;
  const VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                    type};
  void* mapped = nullptr;
  if (vk.vkAllocateMemory(device, &memory, nullptr, &slab.memory) != VK_SUCCESS ||
      vk.vkBindBufferMemory(device, slab.buffer, slab.memory, 0) != VK_SUCCESS ||
      vk.vkMapMemory(device, slab.memory, 0, VK_WHOLE_SIZE, 0, &mapped) != VK_SUCCESS)
    return false;
  slab.results = static_cast<const uint64_t*>(mapped);
  return true;
}

void QueryStore::destroy(const QuerySlab& slab) const {
  device_.next.vkDestroyQueryPool(device_.handle, slab.pool, nullptr);
  device_.next.vkDestroyBuffer(device_.handle, slab.buffer, nullptr);
  device_.next.vkFreeMemory(device_.handle, slab.memory, nullptr);
}

void QueryStore::destroy() {
  for (const QuerySlab& slab : slabs_) destroy(slab);
}

Queries QueryStore::take() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) {
    // With room for every block, giving one back cannot fail.
    free_.reserve((slabs_.size() + 1) * (kSlabSize / kBlockSize));
    QuerySlab& slab = slabs_.emplace_back();
    if (!fill(slab)) {
      destroy(slab);
      slabs_.pop_back();
      return {};
    }
    for (uint32_t end = kSlabSize; end > 0; end -= kBlockSize)
      free_.push_back({&slab, end - kBlockSize, kBlockSize});
  }
  const Queries block = free_.back();
  free_.pop_back();
  return block;
}

void QueryStore::give_back(const std::vector<Queries>& blocks) noexcept {
  const std::lock_guard lock(mutex_);
  free_.insert(free_.end(), blocks.rbegin(), blocks.rend());
}

Queries QueryLease::take(uint32_t count) {
  if (blocks_.empty() || used_ + count > QueryStore::kBlockSize) {
    const Queries block = store_.take();
    if (!block) return {};
    blocks_.push_back(block);
    used_ = 0;
  }
  return {blocks_.back().slab, blocks_.back().first + std::exchange(used_, used_ + count), count};
}

void QueryLease::clear() noexcept {
  if (!blocks_.empty()) store_.give_back(blocks_);
  blocks_.clear();
}

}  // namespace gpuprof::hooks::vulkan
