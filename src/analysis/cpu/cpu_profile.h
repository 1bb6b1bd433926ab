#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/trace.h"

namespace gpuprof::analysis {

enum class FunctionId : uint32_t {};

/// What samples are counted by. All the unresolved addresses of a module are one function.
struct CpuFunction {
  /// "[libcuda.so.1]" if it is unresolved.
  std::string name;
  /// The path. It belongs to the trace.
  std::string_view module;
  /// FrameFlag bits.
  uint32_t flags = 0;
  /// Of Python code, or zero.
  uint32_t line = 0;

  std::string_view module_name() const { return module.substr(module.rfind('/') + 1); }
};

/// Samples, counted by the functions on their stacks.
struct CpuProfile {
  struct Path {
    /// Innermost first, and never empty.
    std::vector<FunctionId> functions;
    int64_t samples = 0;
  };

  IdVector<FunctionId, CpuFunction> functions;
  std::vector<Path> paths;
  int64_t samples = 0;
  /// Those with no caller, or where the unwinder says that it gave up. It does not always know.
  int64_t incomplete_samples = 0;
};

/// `samples` are any of the trace's.
CpuProfile profile_cpu(const Trace& trace, std::span<const CpuSample> samples);

struct FunctionSamples {
  FunctionId function{};
  /// Taken in the function itself.
  int64_t self = 0;
  /// Taken in it or in what it called. Recursion counts once.
  int64_t total = 0;
};

/// Most self samples first.
std::vector<FunctionSamples> flat_profile(const CpuProfile& profile);

enum class CallDirection : uint8_t {
  /// The roots are the outermost functions, and a node's children are what it called.
  kTopDown,
  /// The roots are where samples were taken, and a node's children are its callers.
  kBottomUp,
};

enum class CallNodeId : uint32_t {};

struct CallNode {
  FunctionId function{};
  /// kNone for a root, whose depth is 0.
  CallNodeId parent{};
  uint32_t depth = 0;
  /// The samples whose path ends here, and those whose path leads through here or ends here.
  int64_t self = 0;
  int64_t total = 0;
};

/// Depth first: a node is followed by its children, largest first, each with all below it.
using CallTree = IdVector<CallNodeId, CallNode>;

CallTree build_call_tree(const CpuProfile& profile, CallDirection direction);

}  // namespace gpuprof::analysis
