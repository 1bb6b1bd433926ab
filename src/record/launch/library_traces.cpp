#include <algorithm>

#include "base/text/text.h"
#include "record/launch/launch_plan.h"
#include "record/launch/pytorch.h"

namespace gpuprof::record {
namespace {

/// A library whose calls are recorded as NVTX ranges.
struct RangedLibrary {
  std::string_view trace;
  std::string_view domain;
  /// Why a run may show no sign of it. Empty if that needs no warning.
  std::string_view if_silent = {};
};

constexpr std::string_view kUnusedOrOld =
    "the program does not use that library, or its version emits no NVTX ranges";

constexpr auto kRangedLibraries = std::to_array<RangedLibrary>({
    {"cublas", kCublasDomain},
    {"cudnn", kCudnnDomain},
    {"nccl", kNcclDomain},
    {"cusparse", kCusparseDomain, kUnusedOrOld},
    {"cusolver", kCusolverDomain, kUnusedOrOld},
    {"cudla", kCudlaDomain, kUnusedOrOld},
    {"nvshmem", kNvshmemDomain, kUnusedOrOld},
    {"oshmem", kShmemDomain,
     "it cannot see those to a static OpenSHMEM, through dlsym() or on other hosts"},
});

/// A variable that makes a library emit its ranges.
struct RangeSwitch {
  std::string_view trace;
  const char* variable;
  const char* value;
  const char* verbose_value = value;
};

constexpr auto kRangeSwitches = std::to_array<RangeSwitch>({
    // At level 1, cuBLAS leaves out some GEMMs, and cuSPARSE even cusparseSpMV. At level 2,
    // cuBLASLt and cuSOLVER add their many descriptor calls.
    {"cublas", "CUBLAS_NVTX_LEVEL", "2"},
    {"cublas", "CUBLASLT_NVTX_LEVEL", "1", "2"},
    {"cusparse", "CUSPARSE_NVTX_LEVEL", "2"},
    {"cusolver", "CUSOLVERDN_NVTX_LEVEL", "1", "2"},
    {"cudla", "CUDLA_NVTX_LEVEL", "1"},
    // All groups but those that poll, which are "test" and "proxy".
    {"nvshmem", "NVSHMEM_NVTX",
     "init,alloc,launch,coll,wait,wait_on_stream,memorder,quiet_on_stream,atomic_fetch,atomic_set,"
     "rma_blocking,rma_nonblocking"},
});

bool is_verbose(const auto& traces, std::string_view trace) {
  return holds(traces, fmt::format("{}-verbose", trace));
}

bool is_traced(const auto& traces, std::string_view trace) {
  return holds(traces, trace) || is_verbose(traces, trace);
}

}  // namespace

std::vector<std::string> library_domains(const CaptureOptions& options) {
  std::vector<std::string> domains;
  for (const RangedLibrary& library : kRangedLibraries) {
    if (is_traced(options.traces, library.trace))
      domains.emplace_back(native_domain(library.domain));
  }
  append(domains, pytorch_domains(options));
  return domains;
}

void switch_on_library_ranges(const CaptureOptions& options, Environment& environment) {
  for (const auto& [trace, variable, value, verbose_value] : kRangeSwitches) {
    if (is_traced(options.traces, trace))
      environment.try_emplace(variable, is_verbose(options.traces, trace) ? verbose_value : value);
  }
}

void explain_silent_libraries(const Recording& recording, const std::set<std::string_view>& domains,
                              Outcome& outcome) {
  const std::vector<std::string> traces = split(recording.setting("trace"), ',');
  const auto is_silent = [&](std::string_view trace, const Kind& example) {
    return holds(traces, trace) &&
           std::ranges::all_of(outcome.processes, [&](const ProcessOutcome& process) {
             return process.counts.of_like(example) == 0;
           });
  };
  const auto has_said = [&](std::string_view code) {
    return find_by(outcome.diagnostics, &Diagnostic::code, code) != nullptr ||
           find_by(recording.diagnostics, &Diagnostic::code, code) != nullptr;
  };
  if (is_silent("mpi", kind_of(LibraryCallKind::kMpiOther)))
    add_warning(outcome.diagnostics, "no-mpi-calls",
                "-t mpi saw no calls; it cannot see those to a static MPI, through dlsym() or on "
                "other hosts");
  if (is_silent("openmp", kind_of(LibraryCallKind::kOpenMpOther)) && !has_said("no-ompt"))
    add_warning(outcome.diagnostics, "no-openmp-events",
                "-t openmp saw no parallel regions; it needs a runtime with OMPT, such as libomp");
  if (is_silent("ucx", kUcxCall) && !has_said("unknown-ucx"))
    add_warning(outcome.diagnostics, "no-ucx-calls",
                "-t ucx saw no calls; MPI may have chosen another transport, and calls to a static "
                "UCX, through dlsym() or on other hosts cannot be seen");
  if (is_silent("openacc", kOpenAccOther))
    add_warning(outcome.diagnostics, "no-openacc-events",
                "-t openacc saw no directives; build the program with -acc or -fopenacc, with a "
                "runtime that has the profiling interface (GCC 10 or later, or NVIDIA's)");
  // Frames can be asked for without naming the API, and a program seldom uses both.
  const auto lacks = [&](std::string_view trace, const Kind& kind) {
    return is_silent(trace, kind) && !has_said(fmt::format("no-{}-hooks", trace));
  };
  const bool lacks_vulkan = lacks("vulkan", kVulkanCall);
  const bool lacks_opengl = lacks("opengl", kOpenGlCall);
  if (lacks_vulkan && (lacks_opengl || !holds(traces, "opengl")))
    add_warning(outcome.diagnostics, "no-vulkan-calls",
                "-t vulkan saw no calls; the program made no device, bypasses the Vulkan loader, "
                "or has its layers turned off");
  if (lacks_opengl && (lacks_vulkan || !holds(traces, "vulkan")))
    add_warning(outcome.diagnostics, "no-opengl-calls",
                "-t opengl saw no calls; the program does not use OpenGL, or links it statically");
  if (std::ranges::all_of(kVideoKinds, [&](auto* kind) { return lacks("nvvideo", *kind); }))
    add_warning(outcome.diagnostics, "no-nvvideo-calls",
                "-t nvvideo saw no calls; the program uses none of NVENC, NVDEC and nvJPEG, or "
                "links nvJPEG statically");
  for (const auto& [trace, domain, if_silent] : kRangedLibraries) {
    if (!if_silent.empty() && is_traced(traces, trace) && !domains.contains(native_domain(domain)))
      add_warning(outcome.diagnostics, fmt::format("no-{}-calls", trace).c_str(),
                  "-t {} saw no calls; {}", trace, if_silent);
  }
}

}  // namespace gpuprof::record
