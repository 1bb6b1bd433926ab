#pragma once

#include <span>
#include <string>
#include <string_view>

#include "analysis/core/analysis.h"
#include "model/tensorrt.h"
#include "output/tables/table.h"

namespace gpuprof::output {

using analysis::Analysis;

enum class KernelNaming { kDemangled, kBase, kMangled };

/// How much of the region tree, or of a tree of calls, to show.
struct RegionView {
  /// Levels; zero for all.
  size_t depth = 0;
  size_t top_kernels = 0;
  /// Leaves out regions with less than this share of both GPU time and CPU time.
  double min_percent = 0;
};

struct ReportOptions {
  KernelNaming naming = KernelNaming::kDemangled;
  /// Prefix each kernel with its innermost range.
  bool nvtx_name = false;
  /// Zero for all.
  size_t rows = 10;
  RegionView regions;
  /// What --layer-info says, or null. It must outlive the table.
  const EngineInfo* engine = nullptr;
};

/// The `:arguments` that a report takes.
enum ReportArgument : unsigned {
  kNoArguments = 0,
  kNamingArgument = 1,
  kNvtxNameArgument = 2,
  kRowsArgument = 4
};

struct Report {
  std::string_view name;
  std::string_view title;
  Parts parts;
  unsigned arguments;
  /// The table may refer to the analysis and its trace.
  Table (*run)(const Analysis& analysis, const ReportOptions& options);
  std::string_view description;
};

std::span<const Report> all_reports();

inline constexpr std::string_view kDefaultReports =
    "cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,cuda_gpu_mem_size_sum,cuda_api_sum,nvtx_sum,osrt_sum";

/// A report with its arguments, as in "cuda_gpu_kern_sum:base".
struct ReportRequest {
  explicit ReportRequest(std::string_view spelling);

  Parts parts() const;
  Table run(const Analysis& analysis) const { return report->run(analysis, options); }

  std::string name;
  const Report* report = nullptr;
  ReportOptions options;
};

/// "cuda_gpu_kern_sum[:nvtx-name][:base|:mangled]"
std::string usage_of(const Report& report);

}  // namespace gpuprof::output
