#pragma once

#include <memory>
#include <memory_resource>
#include <string_view>

#include "base/containers/dense_index.h"
#include "base/containers/ids.h"

namespace gpuprof {

/// `StringId{}` is the empty string.
enum class StringId : uint32_t {};

/// Stores each distinct string once. Views stay valid for the life of the pool. Copies share
/// storage, so only one of them may intern at a time.
class StringPool {
 public:
  StringPool() { intern(""); }

  StringId intern(std::string_view text) {
    return id_at<StringId>(index_.insert(text, [this](std::string_view fresh) {
      auto* copy = static_cast<char*>(arena_->allocate(fresh.size() + 1, 1));
      fresh.copy(copy, fresh.size());
      return std::string_view(copy, fresh.size());
    }));
  }

  /// kNone if it was never interned.
  StringId find(std::string_view text) const {
    return id_at<StringId>(index_.find(text).value_or(UINT32_MAX));
  }

  std::string_view operator[](StringId id) const { return index_[index_of(id)]; }
  size_t size() const { return index_.size(); }
  IdRange<StringId> ids() const { return IdRange<StringId>(size()); }

 private:
  std::shared_ptr<std::pmr::monotonic_buffer_resource> arena_ =
      std::make_shared<std::pmr::monotonic_buffer_resource>();
  DenseIndex<std::string_view> index_;
};

}  // namespace gpuprof
