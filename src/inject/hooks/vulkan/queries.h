#pragma once

#include <vulkan/vulkan_core.h>

#include <deque>
#include <mutex>
#include <vector>

namespace gpuprof::hooks::vulkan {

struct Device;

/// A pool of timestamp queries, with a place in mapped memory for each one's result.
struct QuerySlab {
  VkQueryPool pool = VK_NULL_HANDLE;
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  const uint64_t* results = nullptr;
};

struct Queries {
  /// Null for none.
  const QuerySlab* slab = nullptr;
  uint32_t first = 0;
  uint32_t count = 0;

  explicit operator bool() const { return slab != nullptr; }
  bool is_followed_by(const Queries& next) const {
    return slab == next.slab && first + count == next.first;
  }
};

/// Hands out a device's queries in blocks.
class QueryStore {
 public:
  static constexpr uint32_t kBlockSize = 32;

  explicit QueryStore(Device& device) : device_(device) {}

  /// None if the device has no room.
  Queries take();
  void give_back(const std::vector<Queries>& blocks) noexcept;
  /// While the device still exists.
  void destroy();

 private:
  bool fill(QuerySlab& slab) const;
  void destroy(const QuerySlab& slab) const;

  Device& device_;
  std::mutex mutex_;
  std::deque<QuerySlab> slabs_;
  std::vector<Queries> free_;
};

/// The queries that one command buffer or one submission holds.
class QueryLease {
 public:
  explicit QueryLease(QueryStore& store) : store_(store) {}
  QueryLease(const QueryLease&) = delete;
  QueryLease& operator=(const QueryLease&) = delete;
  ~QueryLease() { clear(); }

  /// In a row. None if the device has no room.
  Queries take(uint32_t count);
  void clear() noexcept;

 private:
  QueryStore& store_;
  std::vector<Queries> blocks_;
  /// Of the last block.
  uint32_t used_ = 0;
};

}  // namespace gpuprof::hooks::vulkan
