#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "analysis/core/analysis.h"
#include "model/reader.h"
#include "model/tensorrt.h"
#include "output/tables/table.h"

namespace gpuprof::output {

using analysis::Analysis;
using enum ColumnType;

enum class KernelNaming { kDemangled, kBase, kMangled };

/// How much of the region tree, or of a tree of calls, to show.
struct RegionView {
  /// Levels; zero for all.
  size_t depth = 0;
  size_t top_kernels = 0;
  /// Leaves out regions with less than this share of both GPU time and CPU time.
  double min_percent = 0;
  /// The room for an indented name.
  size_t name_width = SIZE_MAX;
};

struct ReportOptions {
  KernelNaming naming = KernelNaming::kDemangled;
  /// Prefix each kernel with its innermost range.
  bool nvtx_name = false;
  /// Zero for all.
  size_t rows = 10;
  RegionView regions;
  // Of Python's time.
  bool by_total = false;
  bool by_function = false;
  bool keeps_idle = false;
  /// What --layer-info says, or null. It must outlive the table.
  const EngineInfo* engine = nullptr;
  /// Of a report that any kind can have.
  const Kind* kind = nullptr;
  /// Set for one rank of a selection: all of that.
  const Trace* selection = nullptr;
  /// Has a summary keep Table::values, so that it can be merged with those of other files.
  bool keeps_values = false;
  /// What the report reads.
  Parts parts;
};

/// The `:arguments` that a report takes.
enum ReportArgument : unsigned {
  kNoArguments = 0,
  kNamingArgument = 1,
  kNvtxNameArgument = 2,
  kRowsArgument = 4,
  kOrderArgument = 8,
  kPythonArguments = 16
};

/// The table may refer to the analysis and its trace.
using ReportFunction = Table(const Analysis& analysis, const ReportOptions& options);
/// A summary that needs each event only once, and so never holds them all.
using StreamingReport = Table(Reader& reader, const ReportOptions& options);

struct Report {
  std::string name;
  std::string title;
  Parts parts;
  unsigned arguments;
  std::variant<ReportFunction*, StreamingReport*> run;
  std::string description;
  const Kind* kind = nullptr;
  /// True if each row sums up the values of one key.
  bool is_summary = std::holds_alternative<StreamingReport*>(run);
};

inline constexpr std::string_view kCollectivesReport = "collectives";

std::span<const Report> all_reports();

inline constexpr std::string_view kDefaultReports =
    "cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,cuda_gpu_mem_size_sum,cuda_api_sum,nvtx_sum,osrt_sum";
/// People are shown these too, if they have rows.
inline constexpr std::string_view kLibraryReports =
    "mpi_event_sum,ucx_sum,openacc_sum,openmp_sum,vulkan_api_sum,opengl_api_sum,nvvideo_api_sum";

/// A report with its arguments, as in "cuda_gpu_kern_sum:base".
struct ReportRequest {
  explicit ReportRequest(std::string_view spelling);

  const Parts& parts() const { return options.parts; }
  Table run(const Analysis& analysis) const;
  /// True if run() can take a reader that has not loaded parts().
  bool streams() const {
    return std::holds_alternative<StreamingReport*>(report->run) && !options.nvtx_name;
  }
  Table run(Reader& reader) const {
    return std::get<StreamingReport*>(report->run)(reader, options);
  }

  std::string name;
  const Report* report = nullptr;
  ReportOptions options;
};

/// "cuda_gpu_kern_sum[:nvtx-name][:base|:mangled]"
std::string usage_of(const Report& report);

/// A trace split by rank. Launchers and the like come last, with no rank.
class RankSplit {
 public:
  explicit RankSplit(const Analysis& analysis);

  /// The report's rows for each rank in turn, after a Rank column. They refer to this object.
  Table run(ReportRequest request) const;

 private:
  struct Part {
    Part(int64_t number, Trace selected, const analysis::RegionOptions& options)
        : rank(number), trace(std::move(selected)), analysis(trace, options) {}

    int64_t rank;
    Trace trace;
    Analysis analysis;
  };
  const Analysis& analysis_;
  const Trace& whole_;
  std::deque<Part> parts_;
};

}  // namespace gpuprof::output
