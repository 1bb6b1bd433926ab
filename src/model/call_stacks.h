#pragma once

#include <cstdint>

#include "base/containers/string_pool.h"
#include "events/cpu.h"

namespace gpuprof {

enum class FrameId : uint32_t {};

/// As in StackFrame.
enum FrameFlag : uint32_t { kUnresolved = 1, kInKernel = 2, kArtificial = 4 };

struct Frame {
  StringId function{};
  /// The path of the program, library or Python file.
  StringId module{};
  /// FrameFlag bits.
  uint32_t flags = 0;
  /// Of a Python frame, or zero.
  uint32_t line = 0;
};

/// Call stacks as a tree: a stack is its innermost frame and its caller's stack, whose id is lower.
class CallStacks {
 public:
  FrameId add_frame(const Frame& frame) { return id_at<FrameId>(frames_.insert(frame)); }
  /// The stack of a call from `caller`, which is kNone for the outermost frame.
  StackId push(StackId caller, FrameId frame) {
    return id_at<StackId>(nodes_.insert({caller, frame}));
  }

  StackId caller(StackId stack) const { return nodes_[index_of(stack)].caller; }
  FrameId innermost(StackId stack) const { return nodes_[index_of(stack)].frame; }
  const Frame& operator[](FrameId frame) const { return frames_[index_of(frame)]; }

  size_t size() const { return nodes_.size(); }
  IdRange<StackId> ids() const { return IdRange<StackId>(nodes_.size()); }

 private:
  struct Node {
    StackId caller;
    FrameId frame;
  };

  DenseIndex<Frame> frames_;
  DenseIndex<Node> nodes_;
};

}  // namespace gpuprof
