#pragma once

#include "events/collectives.h"
#include "events/counters.h"
#include "events/cpu.h"
#include "events/cuda_events.h"
#include "events/gpu_switches.h"
#include "events/graph_nodes.h"
#include "events/graphics.h"
#include "events/libraries.h"
#include "events/memory.h"
#include "events/nvtx.h"
#include "events/openacc.h"
#include "events/overhead.h"
#include "events/python.h"
#include "events/pytorch.h"
#include "events/syncs.h"
#include "events/ucx.h"
#include "events/video.h"

namespace gpuprof {

/// Every kind of event. The closing summary of a recording counts them in this order.
inline constexpr auto kKinds = std::apply(
    [](const auto&... library) {
      return std::array{
          // clang-format off
          &kKernel, &kGraph, &kCopy, &kMemset,
          &kMemoryEvent, &kCpuFault, &kGpuFault,
          &kCudaCall, &kBacktraceRow, &library.kind...,
          &kOpenAccOther, &kOpenAccLaunch, &kOpenAccData,
          &kUcxSubmit, &kUcxCall, &kUcxTransfer, &kUcxWorker,
          &kVulkanCall, &kVulkanLabel, &kVulkanWork, &kVulkanPipeline, &kVulkanStage,
          &kOpenGlCall, &kOpenGlGroup, &kOpenGlGroupWork, &kOpenGlWork, &kGraphicsFrame,
          &kEncoderCall, &kDecoderCall, &kJpegCall,
          &kRange, &kMark, &kNvtxName,
          &kOsCall, &kCpuSample, &kContextSwitch,
          &kSampleFrame, &kCudaFrame, &kOsFrame,
          &kProcessCounter, &kGpuSample,
          &kStreamInfo, &kContextInfo,
          &kSync,
          &kCudaEvent,
          &kGraphNode,
          &kGpuSwitch,
          &kCudaOverhead, &kProfilerOverhead,
          &kCapturedRange,
          &kPythonCall, &kFlow, &kTensorMemory,
          &kPythonSample, &kPythonBacktrace, &kPythonFrame,
          &kCollectiveDetails,
          // clang-format on
      };
    },
    kLibraryKinds);

/// A kind's place in kKinds. It may differ from one build to the next, so no trace stores it.
constexpr size_t number_of(std::string_view name) {
  size_t number = 0;
  while (kKinds.at(number)->name != name) ++number;
  return number;
}

constexpr size_t number_of(const Kind& kind) {
  if (std::is_constant_evaluated()) return number_of(kind.name);
  return std::find(kKinds.begin(), kKinds.end(), &kind) - kKinds.begin();
}

/// One value for each kind.
template <class T>
struct PerKind : std::array<T, kKinds.size()> {
  constexpr T& operator[](const Kind& kind) { return this->at(number_of(kind)); }
  constexpr const T& operator[](const Kind& kind) const { return this->at(number_of(kind)); }
};

}  // namespace gpuprof
