#include "output/verdicts/counters_report.h"

#include "analysis/kernels/counter_join.h"
#include "analysis/kernels/kernel_limit.h"
#include "analysis/kernels/roofline.h"
#include "base/json/json.h"
#include "base/text/text.h"
#include "model/names/signatures.h"

namespace gpuprof::output {
namespace {

struct MeasuredKernel {
  std::string name;
  std::optional<double> nanoseconds;
  std::optional<std::string_view> limit = std::nullopt;
  std::string evidence = "The report lacks the section SpeedOfLight.";
  std::string advice = "Collect with ncu --set full.";
};

std::vector<MeasuredKernel> measured_kernels(const Trace& trace) {
  return mapped(analysis::counters_of(trace), [](const KernelCounters& counters) {
    MeasuredKernel kernel{analysis::measured_name(counters), counters.seconds()};
    if (kernel.nanoseconds) kernel.nanoseconds = std::round(*kernel.nanoseconds * 1e9);
    if (const auto limit = analysis::limit_of(counters)) {
      kernel.limit = label(limit->bound);
      kernel.evidence = limit->evidence;
      kernel.advice = limit->advice;
    }
    if (const std::string note = analysis::roofline_of(counters).note; !note.empty())
      kernel.evidence +=
          fmt::format(" {}{}.", static_cast<char>(std::toupper(note[0])), note.substr(1));
    return kernel;
  });
}

void write_limits_text(const std::vector<MeasuredKernel>& kernels, const FormatOptions& options,
                       Sink& sink) {
  const size_t width = std::min<size_t>(options.terminal_width.value_or(100), 100);
  const size_t shown = std::min(kernels.size(), options.max_rows(5));
  const bool is_markdown = options.format == Format::kMarkdown;
  for (size_t i = 0; i < shown; ++i) {
    const MeasuredKernel& kernel = kernels[i];
    const std::string heading = fmt::format(
        "{}{}: {}", shorten_signature(printable(kernel.name), 60),
        kernel.nanoseconds ? ", " + human_duration(*kernel.nanoseconds) : "",
        kernel.limit ? fmt::format("limited by {}", *kernel.limit) : "the limit is not known");
    std::string out = fmt::format("\n{}. ", i + 1);
    if (is_markdown) {
      append_markdown(out, fmt::format("{}. {} {}", heading, kernel.evidence, kernel.advice));
      out += '\n';
    } else {
      out += heading + "\n" + wrap_text(kernel.evidence, width, "   Why  ", "        ") +
             wrap_text(kernel.advice, width, "   Fix  ", "        ");
    }
    sink.write(out);
  }
  if (shown < kernels.size())
    sink.write(fmt::format("\n{} more; --limit 0 shows all.\n", kernels.size() - shown));
}

}  // namespace

std::string counters_verdict(const Trace& trace) {
  size_t launches = 0;
  for (const KernelCounters& counters : analysis::counters_of(trace)) launches += counters.launches;
  return fmt::format(
      "Nsight Compute measured {}.{}", counted(launches, "launch", "launches"),
      analysis::has_only_counters(trace)
          ? " Counters have no timeline: add a trace to see how much of the run each kernel takes."
          : "");
}

void write_kernel_limits(const Trace& trace, const FormatOptions& options, Sink& sink) {
  const std::vector<MeasuredKernel> kernels = measured_kernels(trace);
  if (options.format == Format::kColumn || options.format == Format::kMarkdown) {
    sink.write(wrap_text(counters_verdict(trace), options.terminal_width.value_or(100)));
    return write_limits_text(kernels, options, sink);
  }
  if (options.format == Format::kJson) {
    const auto kernel_json = [](const MeasuredKernel& kernel) -> Json {
      return {{"name", kernel.name},
              {"duration_ns", kernel.nanoseconds},
              {"limit", kernel.limit},
              {"evidence", kernel.evidence},
              {"advice", kernel.advice}};
    };
    const Json json = {{"verdict", counters_verdict(trace)},
                       {"findings", Json::array()},
                       {"kernels", json_array(kernels, kernel_json)}};
    return sink.write(json_text(json, 3) + '\n');
  }
  const NamedTable table{
      "kernels", "",
      make_table(
          {{"Name"}, {"Duration", ColumnType::kDuration}, {"Limit"}, {"Evidence"}, {"Advice"}},
          kernels, [](const MeasuredKernel& kernel, Row& row) {
            row.add(kernel.name, kernel.nanoseconds, kernel.limit, kernel.evidence, kernel.advice);
          })};
  write_tables({&table, 1}, options, sink);
}

}  // namespace gpuprof::output
