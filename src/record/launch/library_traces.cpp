#include <algorithm>

#include "base/text/text.h"
#include "record/launch/launch_plan.h"
#include "record/launch/pytorch.h"

namespace gpuprof::record {
namespace {

bool traces_cublas(const CaptureOptions& options) {
  return options.traces.contains("cublas") || options.traces.contains("cublas-verbose");
}

}  // namespace

std::vector<std::string> library_domains(const CaptureOptions& options) {
  std::vector<std::string> domains;
  if (traces_cublas(options)) domains.emplace_back(kCublasDomain);
  if (options.traces.contains("cudnn")) domains.emplace_back(kCudnnDomain);
  if (options.traces.contains("nccl")) domains.emplace_back(kNcclDomain);
  append(domains, pytorch_domains(options));
  return domains;
}

void switch_on_library_ranges(const CaptureOptions& options, Environment& environment) {
  if (!traces_cublas(options)) return;
  // At level 1, cuBLAS leaves out some GEMMs. At level 2, cuBLASLt adds its many descriptor calls.
  environment.try_emplace("CUBLAS_NVTX_LEVEL", "2");
  environment.try_emplace("CUBLASLT_NVTX_LEVEL",
                          options.traces.contains("cublas-verbose") ? "2" : "1");
}

void explain_silent_libraries(const Recording& recording, Outcome& outcome) {
  const auto has_none = [&](LibraryCallKind example) {
    return std::ranges::all_of(outcome.processes, [&](const ProcessOutcome& process) {
      return process.counts.of_like(kind_of(example)) == 0;
    });
  };
  const bool is_explained = find_by(outcome.diagnostics, &Diagnostic::code, "no-ompt") != nullptr ||
                            find_by(recording.diagnostics, &Diagnostic::code, "no-ompt") != nullptr;
  const std::vector<std::string> traces = split(recording.setting("trace"), ',');
  if (holds(traces, "mpi") && has_none(LibraryCallKind::kMpiOther))
    add_warning(outcome.diagnostics, "no-mpi-calls",
                "-t mpi saw no calls; it cannot see those to a static MPI, through dlsym() or on "
                "other hosts");
  if (holds(traces, "openmp") && has_none(LibraryCallKind::kOpenMpOther) && !is_explained)
    add_warning(outcome.diagnostics, "no-openmp-events",
                "-t openmp saw no parallel regions; it needs a runtime with OMPT, such as libomp");
}

}  // namespace gpuprof::record
