#include "output/verdicts/diagnosis_report.h"

#include "analysis/kernels/kernel_limit.h"
#include "base/json/json.h"
#include "base/text/text.h"
#include "output/verdicts/energy_report.h"
#include "output/verdicts/frame_report.h"
#include "output/verdicts/job_report.h"

namespace gpuprof::output {
namespace {

void add_region(Json& json, const analysis::RegionTree& tree, analysis::RegionId region) {
  const bool is_known = region != analysis::kRootRegion;
  json["region"] = is_known ? Json(tree.name(region)) : Json();
  json["region_path"] = is_known ? Json(tree.path(region)) : Json();
}

Json interval_json(Interval time) {
  return time.is_nothing() ? Json() : Json{{"start_ns", time.start}, {"end_ns", time.end}};
}

Json gpu_json(const Analysis& analysis, const analysis::GpuAccount& account) {
  const Gpu& gpu = analysis.trace().gpus[account.gpu];
  Json json = {{"device", gpu.number},
               {"name", gpu.name},
               {"rank", account.rank},
               {"start_ns", account.use.span.start},
               {"span_ns", account.span()},
               {"busy_ns", account.busy},
               {"idle_ns", account.idle_time()},
               {"busy_percent", analysis::percent(account.busy.count(), account.span().count())}};
  const auto times = busy_by_kind(account.use);
  for (size_t i = 0; i < times.size(); ++i)
    json["busy_by_kind"][std::string(analysis::kBusyKinds.at(i))] = times.at(i);
  json["busy_by_class"] = Json::object();
  for (const auto& [name, time] : account.busy_by_class)
    json["busy_by_class"][std::string(name)] = time;
  for (size_t i = 0; i < analysis::kIdleCauses.size(); ++i)
    json["idle_by_cause"][std::string(analysis::kIdleCauses.at(i).key)] =
        account.idle_by_cause.at(i);
  json["idle_by_region"] =
      json_array(idle_places(analysis.regions(), account), [&](const auto& place) {
        Json row;
        add_region(row, analysis.regions(), place.region);
        row["idle_ns"] = place.time;
        return row;
      });
  return json;
}

Json steps_json(const Trace& trace, const analysis::Steps& steps) {
  return {{"count", steps.times.size()},
          {"region", unless_empty(steps.region)},
          {"marker", steps.region.empty() ? Json(trace.strings[steps.marker]) : Json()},
          {"phases", steps.phases},
          {"warm_up", steps.warm_up},
          {"median_ns", steps.period.median},
          {"mean_ns", steps.period.mean},
          {"stddev_ns", steps.period.deviation},
          {"min_ns", steps.period.min},
          {"p90_ns", steps.period_p90},
          {"max_ns", steps.period.max}};
}

Json health_json(const Diagnostic& note) {
  return {{"severity", note.severity == Severity::kLoss ? "loss" : "warning"},
          {"code", note.code},
          {"count", note.count},
          {"message", note.text()}};
}

Json function_json(const analysis::SampledFunction& function) {
  return {{"name", function.name}, {"module", function.module}, {"samples", function.samples}};
}

Json part_json(const analysis::Origin::Part& part) {
  return {{"name", part.name}, {"percent", 100 * part.share}};
}

Json frame_json(const analysis::PythonFrame& frame) {
  return {{"function", frame.function},
          {"file", unless_empty(frame.file)},
          {"line", frame.line != 0 ? Json(frame.line) : Json()},
          {"line_is_exact", frame.is_exact}};
}

Json line_json(const analysis::Origin::Line& line) {
  Json json = frame_json(line.frame);
  json["percent"] = 100 * line.share;
  json["call"] = unless_empty(line.call);
  json["in_package"] = line.in_package ? frame_json(*line.in_package) : Json();
  return json;
}

Json origin_json(const analysis::Finding& finding) {
  const analysis::Origin& origin = finding.origin;
  return {{"text", finding.origin_text()},
          {"lines", json_array(origin.lines, line_json)},
          {"awaited_lines", json_array(origin.awaited, line_json)},
          {"modules", json_array(origin.modules, part_json)},
          {"operators", json_array(origin.operators, part_json)},
          {"constructs", json_array(origin.constructs, part_json)}};
}

Json host_json(const Trace& trace, const analysis::HostAccount& account) {
  Json json = {{"pid", trace.process_of(account.thread).pid},
               {"tid", trace.threads[account.thread].tid},
               {"steady_ns", analysis::total_length(account.steady)}};
  for (size_t i = 0; i < account.parts.size(); ++i)
    json["time_by_part"][std::string(analysis::kHostParts.at(i).key)] =
        analysis::total_length(account.parts.at(i));
  return json;
}

Json utilization_json(const analysis::FlopUtilization& use,
                      const std::optional<analysis::Steps>& steps) {
  return {{"percent", use.percent()},
          {"is_lower_bound", use.is_lower_bound},
          {"flops", use.flops},
          {"flops_per_step",
           steps ? Json(use.flops / static_cast<double>(steps->timed().size())) : Json()},
          {"time_ns", use.time},
          {"gpus", use.gpus},
          {"type", unless_empty(use.type)},
          {"peak_tflops", use.peak > 0 ? Json(use.peak / 1e12) : Json()}};
}

void add_saving(Json& json, const DiagnosisReport& report, const analysis::Saving& saving) {
  const std::optional<analysis::Steps>& steps = report.diagnosis.steps;
  json["saving_ns"] = saving.likely;
  json["saving_low_ns"] = saving.low;
  json["saving_high_ns"] = saving.high;
  json["step_ns"] = steps ? Json(std::llround(steps->period.median)) : Json();
  json["predicted_step_ns"] = !steps ? Json() : saving.step ? Json(*saving.step) : json["step_ns"];
  json["next_limit"] = saving.pace ? Json(saving.pace->limit().key) : Json();
}

Json together_json(const DiagnosisReport& report) {
  const auto& together = report.diagnosis.together;
  if (!together) return {};
  Json json = {{"findings", json_array(together->findings,
                                       [&](size_t i) { return report.diagnosis.findings[i].id; })}};
  add_saving(json, report, together->saving);
  return json;
}

Json finding_json(const DiagnosisReport& report, const analysis::Finding& finding) {
  Json json = {{"id", finding.id},
               {"cost_ns", finding.cost},
               {"cost_percent", report.cost_percent(finding)}};
  add_saving(json, report, finding.saving);
  json["saving_percent"] = report.saving_percent(finding);
  json["saving_text"] = report.describe(finding);
  json["saving_is_guess"] = finding.remedy.is_guess;
  json["remedy"] = finding.remedy.action;
  json["form"] = unless_empty(finding.form);
  add_region(json, report.analysis.regions(), finding.region);
  json["evidence"] = finding.evidence;
  json["origin"] = origin_json(finding);
  json["advice"] = finding.advice;
  json["metrics"] = Json::object();
  for (const auto& [name, value] : finding.metrics) json["metrics"][std::string(name)] = value;
  // These lists are left out when they are empty.
  for (const analysis::DevicePair& pair : finding.device_pairs) {
    json["device_pairs"].push_back({{"source", pair.source},
                                    {"destination", pair.destination},
                                    {"copies", pair.copies},
                                    {"bytes", pair.bytes}});
  }
  for (const auto& function : finding.functions) json["functions"] += function_json(function);
  for (const auto& other : finding.other_functions) json["other_functions"] += function_json(other);
  for (const auto& [name, time] : finding.waits)
    json["waits"].push_back({{"name", report.analysis.trace().strings[name]}, {"time_ns", time}});
  constexpr size_t kMostKernels = 10;
  for (const auto& [name, time] :
       std::span(finding.kernels).first(std::min(finding.kernels.size(), kMostKernels)))
    json["kernels"].push_back({{"name", report.analysis.trace().strings[name]}, {"time_ns", time}});
  if (finding.id == analysis::kStragglerId)
    add_straggler_json(json, *report.diagnosis.job, finding.form);
  json["example"] = interval_json(finding.example);
  return json;
}

Json hot_kernel_json(const Trace& trace, const analysis::HotKernel& kernel) {
  const auto limit = analysis::limit_from_counters(trace, kernel.name);
  return {{"name", kernel.full_name(trace)},
          {"graph", kernel.graph},
          {"short_name", trace.strings[kernel.short_name]},
          {"count", kernel.time.count},
          {"total_ns", kernel.time.total},
          {"median_ns", kernel.time.median},
          {"percent", kernel.percent_of_kernel_time},
          {"inferred",
           {{"class", kernel.traits.kind},
            {"data_type", kernel.traits.data_type},
            {"tensor_cores", kernel.traits.uses_tensor_cores}}},
          {"limit", limit ? Json(label(limit->bound)) : Json()},
          {"ncu", kernel.ncu.line},
          {"ncu_exact", kernel.ncu.is_exact},
          {"ncu_notes", kernel.ncu.notes},
          {"example", interval_json(trace.ops[kernel.example].time)}};
}

}  // namespace

DiagnosisReport::DiagnosisReport(const Analysis& shared, const WholeJob* job)
    : analysis(shared),
      whole_job(job),
      diagnosis(diagnose(
          shared, analysis::Pricing::kWithSavings,
          [&](const analysis::Diagnosis& so_far) {
            hot_kernels = find_hot_kernels(shared.trace(), shared.launches(), so_far);
          },
          job != nullptr && job->job->ranks.size() > 1 ? job->job : nullptr)) {}

std::vector<Diagnostic> DiagnosisReport::find_health() const {
  if (whole_job != nullptr) return whole_job->notes;
  std::vector<Diagnostic> notes = analysis.health();
  if (diagnosis.job) append(notes, notes_on_ranks(*diagnosis.job, analysis.trace().is_selection()));
  return notes;
}

Json gpus_json(const Analysis& analysis, const std::vector<analysis::GpuAccount>& gpus) {
  return json_array(gpus, [&](const auto& gpu) { return gpu_json(analysis, gpu); });
}

std::vector<IdlePlace> idle_places(const analysis::RegionTree& tree,
                                   const analysis::GpuAccount& gpu) {
  // Children come before their parents, which are added as the walk goes.
  std::map<analysis::RegionId, Nanos, std::greater<>> times;
  DenseMap<analysis::RegionId, Nanos> own;
  for (const analysis::IdleStretch& stretch : gpu.idle)
    own[stretch.region] += stretch.time.duration();
  for (size_t i = 0; i < own.size(); ++i) times[own.key(i)] = own.value(i);
  std::vector<IdlePlace> places;
  for (const auto& [region, time] : times) {
    const analysis::RegionId parent = tree.regions[region].parent;
    // Detail goes to its parent, so that the rows stay few and still add up.
    const bool is_detail =
        region != analysis::kRootRegion &&
        (time < gpu.idle_time() / 100 ||
         (parent != analysis::kRootRegion && tree.regions[parent].total.time == Nanos(0)));
    if (is_detail) {
      times[parent] += time;
    } else if (time > Nanos(0)) {
      places.push_back({region, time});
    }
  }
  sort_largest_first(places, [](const IdlePlace& place) { return place.time; });
  return places;
}

Table DiagnosisReport::findings_table() const {
  using enum ColumnType;
  const std::vector<Column> columns = {{"Finding"},
                                       {"Cost", kDuration},
                                       {"Cost (%)", kPercent},
                                       {"Region"},
                                       {"Evidence"},
                                       {"Advice"},
                                       {"Saving", kDuration},
                                       {"Saving Low", kDuration},
                                       {"Saving High", kDuration},
                                       {"Origin"}};
  return make_table(columns, diagnosis.findings,
                    [this](const analysis::Finding& finding, Row& row) {
                      row.add(finding.id, finding.cost, cost_percent(finding),
                              analysis.regions().path(finding.region), finding.evidence,
                              finding.advice, finding.saving.likely, finding.saving.low,
                              finding.saving.high, finding.origin_text());
                    });
}

Json DiagnosisReport::json() const {
  const Trace& trace = analysis.trace();
  return {
      {"verdict", verdict()},
      {"outlook", outlook()},
      {"elapsed_ns", diagnosis.elapsed()},
      {"replay",
       diagnosis.gpus.empty() || diagnosis.obstacle_to_replay
           ? Json()
           : Json{{"measured_ns", diagnosis.measured}, {"replayed_ns", diagnosis.replayed}}},
      {"health", json_array(health, health_json)},
      {"gpus", whole_job != nullptr ? gpus_json(*whole_job) : gpus_json(analysis, diagnosis.gpus)},
      {"job", job() != nullptr ? job_json(*job()) : Json()},
      {"steps", diagnosis.steps ? steps_json(trace, *diagnosis.steps) : Json()},
      {"frames", frames_json(trace, diagnosis.frames)},
      {"host", diagnosis.host ? host_json(trace, *diagnosis.host) : Json()},
      {"modules", json_array(model.modules, part_json)},
      {"python_lines", json_array(model.lines, line_json)},
      {"other_python_lines", json_array(model.other_lines, line_json)},
      {"flop_utilization",
       model.utilization ? utilization_json(*model.utilization, diagnosis.steps) : Json()},
      {"energy", energy_json(trace, energy)},
      {"findings",
       json_array(diagnosis.findings, [&](auto& one) { return finding_json(*this, one); })},
      {"together", together_json(*this)},
      {"hot_kernels",
       json_array(hot_kernels, [&](auto& one) { return hot_kernel_json(trace, one); })}};
}

void write_diagnosis(const DiagnosisReport& report, const FormatOptions& options, Sink& sink) {
  if (options.format == Format::kColumn || options.format == Format::kMarkdown)
    return write_diagnosis_text(report, options, sink);
  if (options.format != Format::kJson) {
    const NamedTable table{"findings", "", report.findings_table()};
    return write_tables({&table, 1}, options, sink);
  }
  sink.write(json_text(report.json(), 3) + '\n');
}

}  // namespace gpuprof::output
