#include "cli/flags/stats_gate.h"

#include "cli/flags/result_output.h"
#include "output/verdicts/ci_reports.h"

namespace gpuprof::cli {

Parts StatsGate::prepare(TraceInput& input, const TableOutput& output) {
  ComparedRuns& sides = gate_.sides();
  if (!gate_.is_on() && sides.has_baseline())
    fail("--baseline needs a limit; add --fail-above 5%, or use gpuprof diff");
  if (!gate_.is_on() && sides.are_repeats())
    fail("--runs is for the gate; add --baseline TRACE and --fail-above 5%");
  gate_.settle(input, output.overwrites());
  if (!gate_.is_on()) return {};
  if (baseline_.empty()) {
    sides.check_sides(input.paths());
    const std::vector<Words> files = sides.files_of(input.paths());
    baseline_ = sides.read_baseline(input);
    input.set_paths(files.front());
    if (files.size() > 1) {
      runs_ = sides.read(input, files);
      notice("the reports are of the first run, {}", runs_.front().path);
    }
  }
  return runs_.empty() ? analysis::kDigestParts : Parts();
}

int StatsGate::judge(const TraceInput& input, const Trace& trace, const TableOutput& output,
                     const std::function<void()>& write_reports) {
  if (!gate_.is_on()) return write_reports(), 0;
  if (runs_.empty()) {
    runs_.push_back(analysis::make_digest(trace, input.region_options()));
    gate_.sides().check_kind(runs_);
  }
  const analysis::Comparison comparison =
      gate_.gate().mode == analysis::Gate::Mode::kWork && !input.selects_some_work()
          ? analysis::compare(baseline_, runs_, analysis::Basis::kWholeRun)
          : compare_selected(input, baseline_, runs_, analysis::Basis::kStepIfAlike);
  const std::vector<analysis::CheckResult> results = gate_.judge(baseline_, runs_, comparison);
  if (output.format() == output::Format::kMarkdown) {
    write_result_file(
        "-", output::gate_markdown(gate_.gate(), results, comparison, output.options()) + "\n",
        true);
  }
  write_reports();
  for (const std::string& warning : comparison.warnings) warn("{}", warning);
  return gate_.conclude(results, comparison);
}

}  // namespace gpuprof::cli
