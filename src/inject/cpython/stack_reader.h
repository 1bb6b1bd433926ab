#pragma once

#include <memory>

#include "inject/cpython/code_cache.h"

namespace gpuprof::cpython {

/// Reads the stacks of one process's threads, which go on running meanwhile.
class StackReader {
 public:
  /// A deeper stack keeps its innermost frames, under one whose function and file are kMaxDepth.
  static constexpr size_t kDeepest = 256;
  static constexpr std::string_view kMaxDepth = "[Max depth]";

  struct Unmap {
    void operator()(StackReader* reader) const;
  };
  /// Null if there is no memory. It maps 8 MB, and touches little of that.
  static std::unique_ptr<StackReader, Unmap> create(const InterpreterRecord& interpreter);

  /// The stack as text, valid until the next call, and empty if the thread is in no Python frame.
  /// Nothing if no read of it made sense. `pages` is best kept for the thread's next read.
  /// `is_still` says that the thread is not expected to run, so fewer reads will do.
  std::optional<std::string_view> read(Memory& memory, const ThreadSlot& thread, PageList& pages,
                                       bool is_still);

 private:
  struct RawFrame {
    Address address;
    Address code;
    uint64_t instruction;
    bool is_generator;
  };

  enum class Chain : uint8_t {
    kBroken,
    /// The frames are linked, but are not those of a running call.
    kIdle,
    kExecuting,
  };

  std::optional<Address> find_innermost(const ThreadSlot& thread);
  Chain follow(Address innermost);
  bool is_executing(const char* frame) const;
  bool is_root(const char* frame, uint8_t owner, bool calls_one_executing) const;
  std::optional<std::string_view> describe(Memory& memory);
  static char* append(char* out, const FrameText& frame);

  InterpreterRecord interpreter_;
  const Layout* layout_;
  /// Innermost first.
  std::array<RawFrame, kDeepest> frames_;
  size_t depth_;
  bool is_cut_;
  Snapshot snapshot_;
  CodeCache codes_;
  std::array<char, (kDeepest + 1) * (sizeof(FrameHead) + 2 * CodeCache::kLongestName)> text_;
};

}  // namespace gpuprof::cpython
