#include "api/source.h"

#include "cli/flags/baseline_gate.h"
#include "output/verdicts/ci_reports.h"
#include "output/viewer/page.h"

namespace gpuprof::api {

Source::Source(const Words& words, Reading reading) : has_files_(reading == Reading::kTraces) {
  cli::Options options("analyze", "");
  Words reports;
  if (!has_files_) {
    options.list("-r,--report", reports, "REPORT", "");
    options.flag("--per-rank", request_.is_per_rank, "");
  }
  input_.declare_counters(options);
  input_.declare_peaks(options);
  input_.declare(options);
  input_.declare_step(options);
  input_.declare_gpu_idle(options);
  input_.keep_quiet();
  if (!options.parse(words)) fail("--help is for the command line");
  for (const std::string& name : reports) request_.reports.emplace_back(name);
  if (has_files_) {
    is_job_ = input_.is_job(request_);
  } else {
    input_.check_job(request_);
  }
}

Source::Loaded::Loaded(cli::TraceInput& input)
    : trace(input.load(kEverything)),
      analysis(trace, input.region_options()),
      folded(trace, input.region_options().folded()) {}

const Source::Loaded& Source::loaded() const {
  if (!has_files_) fail("a job's summaries have no events; open its files for that");
  return *loaded_.get([this] { return std::make_unique<Loaded>(input_); });
}

const output::WholeJob& Source::whole_job() const {
  return whole_job_.get([this] { return input_.read_job(request_); });
}

const cli::JobDiagnosis& Source::job_diagnosis() const {
  return *job_diagnosis_.get(
      [this] { return std::make_unique<cli::JobDiagnosis>(input_, whole_job()); });
}

void Source::open() const {
  if (!is_job_) loaded();
}

void Source::open_summary(std::string_view summary) {
  whole_job_.get([&] { return input_.finish_job(output::JobSummary::unpack(summary), request_); });
}

std::string Source::summarize(const std::string& path, uint64_t place) const {
  std::string summary;
  // An executor runs one of these on each of its cores.
  one_core_each(
      1, [&](size_t /*index*/) { summary = input_.summarize(path, place, request_).pack(); });
  return summary;
}

std::vector<output::NamedTable> Source::reports(const Words& names) const {
  const output::JobRequest request{
      mapped(names, [](auto& name) { return output::ReportRequest(name); })};
  const bool is_at_hand =
      !has_files_ || (is_job_ && names == Words{std::string(output::kCollectivesReport)});
  std::shared_ptr<const output::WholeJob> read;
  if (!is_at_hand && is_job_ && request.is_supported())
    read = std::make_shared<output::WholeJob>(input_.read_job(request));
  return mapped(request.reports, [&](const output::ReportRequest& report) {
    output::Table table = is_at_hand ? whole_job().report(report)
                          : read     ? read->report(report)
                                     : report.run(loaded().analysis);
    table.fill = [read, fill = std::move(table.fill)](size_t index, output::Row& row) {
      fill(index, row);
    };
    return output::NamedTable{report.name, report.report->title, std::move(table)};
  });
}

ColumnTable Source::table(std::string_view name) const {
  ColumnTable table = output::data_table(loaded().analysis, name);
  table.owners.push_back(shared_from_this());
  return table;
}

std::string Source::analyze(output::Format format) const {
  StringSink text;
  const auto diagnose = [this] {
    return std::make_unique<output::DiagnosisReport>(loaded().folded);
  };
  output::write_diagnosis(is_job_ ? job_diagnosis().report() : *diagnosis_.get(diagnose), {format},
                          text);
  return text.text();
}

std::string Source::html() const {
  StringSink page;
  is_job_ ? job_diagnosis().write_page(page) : output::write_trace_page(loaded().folded, {}, page);
  return page.text();
}

analysis::Digest Source::digest(const std::string& step) const {
  analysis::RegionOptions options = input_.region_options();
  if (!step.empty()) options.step = step;
  return analysis::make_digest(loaded().trace, options);
}

std::string Source::diff_from(const Source& before, output::Format format) const {
  // From memory, since a notebook often records anew under the same name.
  analysis::Runs base;
  analysis::Runs next;
  base.push_back(before.digest());
  next.push_back(digest());
  cli::borrow_steps(base.front(), next.front(), [&](auto& step) { return before.digest(step); });
  cli::borrow_steps(next.front(), base.front(), [&](auto& step) { return digest(step); });
  const analysis::Comparison comparison =
      cli::compare_as_selected(input_, base, next, analysis::Basis::kStepIfAlike);
  StringSink text;
  if (format == output::Format::kMarkdown)
    return output::gate_markdown({}, {}, comparison, {format});
  format == output::Format::kColumn ? output::write_comparison_columns(comparison, {format}, text)
                                    : output::write_comparison_data(comparison, {}, {format}, text);
  return text.text();
}

}  // namespace gpuprof::api
