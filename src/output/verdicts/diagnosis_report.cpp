#include "output/verdicts/diagnosis_report.h"

#include <algorithm>

#include "output/verdicts/diagnosis_text.h"

namespace gpuprof::output {
namespace {

void write_region(JsonWriter& json, const analysis::RegionTree& tree, analysis::RegionId region) {
  const bool is_known = region != analysis::kRootRegion;
  json.member("region", is_known ? std::optional(tree.name(region)) : std::nullopt);
  json.member("region_path", is_known ? std::optional(tree.path(region)) : std::nullopt);
}

void write_stretch(JsonWriter& json, std::string_view name, Interval time) {
  if (time.is_nothing()) return json.member(name, std::nullopt);
  json.key(name).object([&] {
    json.member("start_ns", time.start);
    json.member("end_ns", time.end);
  });
}

void write_gpu(JsonWriter& json, const DiagnosisReport& report,
               const analysis::GpuAccount& account) {
  const Gpu& gpu = report.analysis.trace().gpus[account.gpu];
  json.member("device", gpu.number);
  json.member("name", gpu.name);
  json.member("rank", account.rank);
  json.member("start_ns", account.use.span.start);
  json.member("span_ns", account.span());
  json.member("busy_ns", account.busy);
  json.member("idle_ns", account.idle_time());
  json.member("busy_percent", analysis::percent(account.busy.count(), account.span().count()));
  json.key("busy_by_kind").object([&] {
    const auto times = busy_by_kind(account.use);
    for (size_t i = 0; i < times.size(); ++i) json.member(analysis::kBusyKinds.at(i), times.at(i));
  });
  json.key("idle_by_cause").object([&] {
    for (size_t i = 0; i < analysis::kIdleCauses.size(); ++i)
      json.member(analysis::kIdleCauses.at(i).key, account.idle_by_cause.at(i));
  });
  json.key("idle_by_region").objects(report.idle_places(account), [&](const auto& place) {
    write_region(json, report.analysis.regions(), place.region);
    json.member("idle_ns", place.time);
  });
}

void write_steps(JsonWriter& json, const Trace& trace, const analysis::Steps& steps) {
  json.member("count", steps.times.size());
  json.member("region", steps.region.empty() ? std::nullopt : std::optional(steps.region));
  json.member("marker",
              steps.region.empty() ? std::optional(trace.strings[steps.marker]) : std::nullopt);
  json.member("warm_up", steps.warm_up);
  json.member("median_ns", steps.period.median);
  json.member("mean_ns", steps.period.mean);
  json.member("stddev_ns", steps.period.deviation);
  json.member("min_ns", steps.period.min);
  json.member("p90_ns", steps.period_p90);
  json.member("max_ns", steps.period.max);
}

void write_functions(JsonWriter& json, std::string_view key,
                     const std::vector<analysis::SampledFunction>& functions) {
  if (functions.empty()) return;
  json.key(key).objects(functions, [&](const analysis::SampledFunction& function) {
    json.member("name", function.name);
    json.member("module", function.module);
    json.member("samples", function.samples);
  });
}

void write_finding(JsonWriter& json, const DiagnosisReport& report,
                   const analysis::Finding& finding) {
  json.member("id", finding.id);
  json.member("cost_ns", finding.cost);
  json.member("cost_percent",
              analysis::percent(finding.cost.count(), report.diagnosis.span().count()));
  write_region(json, report.analysis.regions(), finding.region);
  json.member("evidence", finding.evidence);
  json.member("advice", finding.advice);
  json.key("metrics").object([&] {
    for (const auto& [name, value] : finding.metrics) json.member(name, value);
  });
  if (!finding.device_pairs.empty()) {
    json.key("device_pairs").objects(finding.device_pairs, [&](const analysis::DevicePair& pair) {
      json.member("source", pair.source);
      json.member("destination", pair.destination);
      json.member("copies", pair.copies);
      json.member("bytes", pair.bytes);
    });
  }
  write_functions(json, "functions", finding.functions);
  write_functions(json, "other_functions", finding.other_functions);
  if (!finding.waits.empty()) {
    json.key("waits").objects(finding.waits, [&](const std::pair<StringId, Nanos>& wait) {
      json.member("name", report.analysis.trace().strings[wait.first]);
      json.member("time_ns", wait.second);
    });
  }
  write_stretch(json, "example", finding.example);
}

void write_hot_kernel(JsonWriter& json, const Trace& trace, const analysis::HotKernel& kernel) {
  json.member("name", trace.strings[kernel.name]);
  json.member("short_name", trace.strings[kernel.short_name]);
  json.member("count", kernel.time.count);
  json.member("total_ns", kernel.time.total);
  json.member("median_ns", kernel.time.median);
  json.member("percent", kernel.percent_of_kernel_time);
  json.key("inferred").object([&] {
    json.member("class", kernel.traits.kind);
    json.member("data_type", kernel.traits.data_type);
    json.member("tensor_cores", kernel.traits.uses_tensor_cores);
  });
  json.member("ncu", kernel.ncu.line);
  json.member("ncu_exact", kernel.ncu.is_exact);
  json.key("ncu_notes").array([&] {
    for (const std::string& note : kernel.ncu.notes) json.value(note);
  });
  write_stretch(json, "example", trace.ops[kernel.example].time);
}

}  // namespace

DiagnosisReport::DiagnosisReport(const Analysis& shared)
    : analysis(shared),
      diagnosis(analysis::diagnose(shared)),
      hot_kernels(analysis::find_hot_kernels(shared.trace(), shared.launches(), diagnosis)) {}

std::string DiagnosisReport::verdict() const {
  if (diagnosis.gpus.empty())
    return "The trace has no GPU work, so there is nothing to account for.";
  const size_t count = diagnosis.gpus.size();
  const Nanos span = diagnosis.span();
  std::string text = fmt::format("{} busy for {:.0f}% of {}.",
                                 count == 1 ? "The GPU is" : fmt::format("The {} GPUs are", count),
                                 analysis::percent(diagnosis.busy().count(), span.count()),
                                 human_duration(span / static_cast<int64_t>(count)));
  if (diagnosis.findings.empty()) {
    const bool is_busy = diagnosis.busy() >= span - span / 5;
    return text + (!is_busy ? " No one cause is large or frequent enough for a finding."
                   : hot_kernels.empty()
                       ? " Nothing holds it back."
                       : " Nothing holds it back, so any gain lies in the hot kernels.");
  }
  const analysis::Finding& first = diagnosis.findings.front();
  return text +
         fmt::format(" The bottleneck is {}{}: fixing it could save up to {:.0f}% of the time.",
                     first.id,
                     first.region == analysis::kRootRegion
                         ? ""
                         : fmt::format(" in \"{}\"", analysis.regions().name(first.region)),
                     analysis::percent(first.cost.count(), span.count()));
}

std::vector<DiagnosisReport::IdlePlace> DiagnosisReport::idle_places(
    const analysis::GpuAccount& gpu) const {
  const analysis::RegionTree& tree = analysis.regions();
  IdVector<analysis::RegionId, Nanos> times(tree.regions.size());
  for (const analysis::IdleStretch& stretch : gpu.idle)
    times[stretch.region] += stretch.time.duration();
  std::vector<IdlePlace> places;
  for (size_t i = times.size(); i-- > 0;) {
    const auto region = id_at<analysis::RegionId>(i);
    const analysis::RegionId parent = tree.regions[region].parent;
    // Detail goes to its parent, so that the rows stay few and still add up.
    const bool is_detail =
        region != analysis::kRootRegion &&
        (times[region] < gpu.idle_time() / 100 ||
         (parent != analysis::kRootRegion && tree.regions[parent].total.time == Nanos(0)));
    if (is_detail) {
      times[parent] += times[region];
    } else if (times[region] > Nanos(0)) {
      places.push_back({region, times[region]});
    }
  }
  std::stable_sort(places.begin(), places.end(),
                   [](IdlePlace a, IdlePlace b) { return a.time > b.time; });
  return places;
}

Table DiagnosisReport::findings_table() const {
  using enum ColumnType;
  return make_table({{"Finding"},
                     {"Cost", kDuration},
                     {"Cost (%)", kPercent},
                     {"Region"},
                     {"Evidence"},
                     {"Advice"}},
                    diagnosis.findings, [this](const analysis::Finding& finding, Row& row) {
                      row.add(finding.id, finding.cost,
                              analysis::percent(finding.cost.count(), diagnosis.span().count()),
                              analysis.regions().path(finding.region), finding.evidence,
                              finding.advice);
                    });
}

void DiagnosisReport::write_json(JsonWriter& json) const {
  const Trace& trace = analysis.trace();
  json.object([&] {
    json.member("verdict", verdict());
    json.key("gpus").objects(diagnosis.gpus,
                             [&](const analysis::GpuAccount& gpu) { write_gpu(json, *this, gpu); });
    json.key("steps");
    diagnosis.steps ? json.object([&] { write_steps(json, trace, *diagnosis.steps); })
                    : json.value(std::nullopt);
    json.key("findings").objects(diagnosis.findings, [&](const analysis::Finding& finding) {
      write_finding(json, *this, finding);
    });
    json.key("hot_kernels").objects(hot_kernels, [&](const analysis::HotKernel& kernel) {
      write_hot_kernel(json, trace, kernel);
    });
  });
}

void write_diagnosis(const DiagnosisReport& report, const FormatOptions& options, Sink& sink) {
  if (options.format == Format::kColumn || options.format == Format::kMarkdown)
    return write_diagnosis_text(report, options, sink);
  if (options.format != Format::kJson) {
    const NamedTable table{"findings", "", report.findings_table()};
    return write_tables({&table, 1}, options, sink);
  }
  std::string out;
  JsonWriter json(out, 3);
  report.write_json(json);
  sink.write(out + '\n');
}

}  // namespace gpuprof::output
