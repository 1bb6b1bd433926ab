#pragma once

#include "events/registry.h"

namespace gpuprof {

/// How much of each kind a command needs. Processes, GPUs and metadata always come.
struct Parts {
  PerKind<Level> levels{};

  constexpr Parts() = default;
  constexpr Parts(const Kind& kind, Level level = Level::kCore) { levels[kind] = level; }

  static constexpr Parts all(Level level) {
    Parts parts;
    parts.levels.fill(level);
    return parts;
  }

  constexpr Parts operator|(Parts other) const {
    for (size_t i = 0; i < levels.size(); ++i)
      other.levels.at(i) = std::max(levels.at(i), other.levels.at(i));
    return other;
  }
  constexpr bool has(const Kind& kind) const { return levels[kind] != Level::kNothing; }
  constexpr bool includes(const Parts& other) const { return (*this | other).levels == levels; }
};

inline constexpr Parts kCalls = kCudaCall;
inline constexpr Parts kKernels = kKernel;
/// With their geometry and resources.
inline constexpr Parts kKernelDetails{kKernel, Level::kDetail};
inline constexpr Parts kTransfers = Parts(kCopy) | kMemset;
inline constexpr Parts kGpuOps = kKernels | kTransfers | kGraph;
inline constexpr Parts kRanges = kRange;
/// With their colours, categories and payloads.
inline constexpr Parts kRangeDetails{kRange, Level::kDetail};
inline constexpr Parts kOsCalls = kOsCall;
/// What it takes to say which ranges of its own thread launched what, as nsys does.
inline constexpr Parts kLaunches = kCalls | kGpuOps | kRanges;
inline constexpr Parts kVideoCalls = Parts(kEncoderCall) | kDecoderCall | kJpegCall;
/// With these, labels and frames are among the ranges.
inline constexpr Parts kGraphics = Parts(kVulkanCall) | kVulkanLabel | kVulkanWork | kOpenGlCall |
                                   kOpenGlGroup | kOpenGlGroupWork | kOpenGlWork | kGraphicsFrame;
/// The same across threads, graphs and graphics queues.
inline constexpr Parts kAttribution =
    kLaunches | kOsCalls | kFlow | kGraphNode | kCapturedRange | kGraphics | kVideoCalls;
inline constexpr Parts kMetrics = kGpuSample;
inline constexpr Parts kMemory = Parts(kMemoryEvent) | kCpuFault | kGpuFault | kTensorMemory;
inline constexpr Parts kCpuSamples = Parts(kCpuSample) | kSampleFrame;
/// nsys keeps its Python samples in the payloads of marks.
inline constexpr Parts kPythonStacks = Parts(kPythonSample) | kPythonBacktrace | kPythonFrame |
                                       kPythonCall | Parts(kMark, Level::kDetail);
inline constexpr Parts kThreadStates = kContextSwitch;
inline constexpr Parts kBacktraces =
    Parts(kCudaCall, Level::kDetail) | Parts(kBacktraceRow, Level::kDetail) | kCudaFrame;
inline constexpr Parts kLibraryCalls = [] {
  Parts parts;
  for (const LibraryKind& library : kLibraryKinds) parts = parts | library.kind;
  return parts;
}();
inline constexpr Parts kOpenAccEvents = Parts(kOpenAccOther) | kOpenAccLaunch | kOpenAccData;
inline constexpr Parts kUcxCalls = Parts(kUcxSubmit) | kUcxCall;
/// All that any report or timeline shows.
inline constexpr Parts kEverything = [] {
  Parts parts = Parts::all(Level::kDetail);
  for (const Kind* kind : {&kNvtxName, &kOsFrame, &kVulkanPipeline, &kVulkanStage})
    parts.levels[*kind] = Level::kNothing;
  return parts;
}();
/// All that a copy of the trace must keep.
inline constexpr Parts kAsStored = Parts::all(Level::kStored);

}  // namespace gpuprof
