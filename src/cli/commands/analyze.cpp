#include "analysis/kernels/counter_join.h"
#include "cli/commands/commands.h"
#include "cli/flags/job_diagnosis.h"
#include "cli/flags/result_output.h"
#include "output/verdicts/counters_report.h"
#include "output/verdicts/diagnosis_report.h"

namespace gpuprof::cli::commands {
namespace {

/// They are a tenth of a large trace's memory, and the catalogue holds each one once.
void drop_kernel_shapes(Trace& trace, const Analysis& analysis) {
  constexpr size_t kManyKernels = 1'000'000;
  // Counters are matched to launches by their shapes.
  if (trace.kernels.size() < kManyKernels || !analysis::counters_of(trace).empty()) return;
  analysis.kernels();
  trace.parts.levels[kKernel] = Level::kCore;
  trace.rewrite(kKernel, [](Batch& /*batch*/) {});
}

}  // namespace

int analyze(Options& options, const Words& words) {
  TraceInput input;
  ResultOutput output;
  output.declare(options, "Hot kernels to list, 0 for all (default: 5)");
  options.lacking("-r,--rule");
  input.declare_counters(options);
  input.declare_peaks(options);
  input.declare(options);
  input.declare_step(options);
  options.examples(
      "  gpuprof analyze run.sqlite\n  gpuprof analyze --skip-first 'step *:3' -f json "
      "run_*.sqlite");
  if (!options.parse(words)) return 0;

  output.check(output.path());
  if (output.format() == output::Format::kColumn && output.path() == "-" && terminal_width())
    input.keep_quiet();
  const output::JobRequest request{.compares_ranks = true,
                                   .lists_gpus = output.format() == output::Format::kJson};
  if (input.is_job(request)) {
    const output::WholeJob whole = input.read_job(request);
    const JobDiagnosis job(input, whole);
    output.write(
        [&](auto& format, Sink& sink) { output::write_diagnosis(job.report(), format, sink); });
    return 0;
  }
  Trace trace = input.load(analysis::kDiagnosisParts);
  const Analysis analysis(trace, input.region_options().folded());
  drop_kernel_shapes(trace, analysis);
  output.write([&](const output::FormatOptions& format, Sink& sink) {
    if (input.has_only_counters()) return output::write_kernel_limits(trace, format, sink);
    const Progress progress("analysing");
    output::write_diagnosis(output::DiagnosisReport(analysis), format, sink);
  });
  return 0;
}

}  // namespace gpuprof::cli::commands
