#pragma once

// Time that CUDA, or the profiler, spent on work of its own.

#include "events/cuda_enums.h"
#include "events/kind.h"

namespace gpuprof {

enum class OverheadType : uint8_t {
  kUndefined = 0,
  kUnknown = 1,
  kCompiler = 2,
  kBufferFlush = 3,
  kInstrumentation = 4,
  kResource = 5,
  kModuleLoading = 6,
  kLazyLoading = 7,
  kCommandBufferFull = 8,
};

inline constexpr auto kOverheadTypeValues = std::to_array<EnumValue>({
    {"UNDEFINED", "Undefined"},
    {"UNKNOWN", "Unknown"},
    {"DRIVER_COMPILER", "Driver JIT compiler (CUDA)"},
    {"CUPTI_BUFFER_FLUSH", "Buffer flush (Profiler)"},
    {"CUPTI_INSTRUMENTATION", "Instrumentation (Profiler)"},
    {"CUPTI_RESOURCE", "Resource creation/destruction (Profiler)"},
    {"RUNTIME_TRIGGERED_MODULE_LOADING", "Runtime module loading (CUDA)"},
    {"LAZY_FUNCTION_LOADING", "Lazy function loading (CUDA)"},
    {"COMMAND_BUFFER_FULL", "Command buffer full (CUDA)"},
});
inline constexpr EnumTable kOverheadTypes{"ENUM_CUPTI_OVERHEAD_TYPE", "OVERHEAD_",
                                          kOverheadTypeValues};

struct Overhead {
  Interval time;
  /// Of the call that paid for it, if CUPTI says.
  Correlation correlation{};
  ThreadId thread{};
  StringId name{};
  /// Older versions of nsys leave it undefined, and give only the name.
  OverheadType type = OverheadType::kUndefined;
};

inline constexpr Field kOverheadThread = column(&Overhead::thread, "globalTid").nullable();
inline constexpr Field kOverheadName = column(&Overhead::name, "nameId");
inline constexpr Field kOverheadType =
    column(&Overhead::type, "overheadType").labelled(kOverheadTypes);

inline constexpr std::array kCudaOverheadFields = {
    start_column(),
    end_column(),
    spare("eventClass").required().always(103),
    kOverheadThread,
    column(&Overhead::correlation, "correlationId").null_if(0).shown("correlationId"),
    kOverheadName,
    kOverheadType};

/// Loading and compiling kernels, and waiting for room in the GPU's queue.
inline constexpr Kind kCudaOverhead{
    .name = "cuda_overheads",
    .table = "CUPTI_ACTIVITY_KIND_OVERHEAD",
    .fields = kCudaOverheadFields,
    .shape = Shape::kAttachment,
    .noun = {"CUDA overhead record"},
    .track = {"cuda_overhead", "CUDA overhead", "CUDA overhead", "os", " overhead"},
    .reports = {"cuda_overhead", "CUDA overhead"},
    .view = kDefaultView};

inline constexpr std::array kProfilerOverheadFields = {
    start_column(), end_column(), kOverheadThread, kOverheadName, kOverheadType};

inline constexpr Kind kProfilerOverhead{.name = "profiler_overheads",
                                        .table = "PROFILER_OVERHEAD",
                                        .fields = kProfilerOverheadFields,
                                        .shape = Shape::kAttachment,
                                        .noun = {"profiler overhead record"},
                                        .reports = {"profiler_overhead", "Profiler overhead"},
                                        .view = kDefaultView};

}  // namespace gpuprof
