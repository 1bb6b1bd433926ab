#include "base/json/json.h"
#include "base/text/text.h"
#include "output/verdicts/ci_reports.h"
#include "output/verdicts/elapsed_text.h"

namespace gpuprof::output {
namespace {

using analysis::Change;
using analysis::Comparison;
using analysis::Subject;
using analysis::Trend;

constexpr size_t kPathWidthInTables = 45;

struct ChangeList {
  const char* key;
  const char* title;
  std::vector<Change> analysis::Changes::*changes;
};

constexpr auto kChangeLists = std::to_array<ChangeList>({
    {"changes", "Kernels and copies", &Comparison::work},
    {"regions", "Regions", &Comparison::regions},
    {"findings", "Findings, by cost", &Comparison::findings},
    {"totals", "Totals", &Comparison::totals},
});

bool has_count(const Change& change) {
  return change.subject != Subject::kBusy && change.subject != Subject::kIdle &&
         change.subject != Subject::kSpan;
}

bool has_bytes(const Change& change) {
  return change.subject == Subject::kCopy || change.subject == Subject::kAllCopies ||
         change.subject == Subject::kRegion;
}

std::optional<double> only_if(bool is_known, double value) {
  return is_known ? std::optional(value) : std::nullopt;
}

/// Amounts are whole unless they are means, and should look it.
void add_amount(Row& row, std::optional<double> value) {
  const bool is_whole = value && *value == std::floor(*value) && std::abs(*value) < 1e18;
  is_whole ? row.add(static_cast<int64_t>(*value)) : row.add(value);
}

std::string name_for_people(const Change& change) {
  return is_region(change.subject) ? shorten_path(change.name, kPathWidthInTables) : change.name;
}

Table change_table(std::vector<Change> changes, ColumnType name_type) {
  using enum ColumnType;
  const std::vector<Column> columns = {{"Trend"},
                                       {"Change", kDuration},
                                       {"Change (%)", kPercent},
                                       {"Base", kDuration},
                                       {"New", kDuration},
                                       {"Noise", kDuration, 2},
                                       {"Base Count", kCount, 3},
                                       {"New Count", kCount, 3},
                                       for_machines("Base Bytes", kBytes),
                                       for_machines("New Bytes", kBytes),
                                       {"Kind", kText, name_type == kSignature ? 4 : 1},
                                       for_machines("Name"),
                                       {"Name", name_type, 0, Audience::kPeople}};
  return make_table(columns, std::move(changes), [](const Change& change, Row& row) {
    row.add(analysis::trend_key(change.trend));
    add_amount(row, change.delta());
    row.add(change.percent());
    add_amount(row, change.base.time);
    add_amount(row, change.next.time);
    row.add(change.noise);
    for (const analysis::Amount* side : {&change.base, &change.next})
      add_amount(row, only_if(has_count(change), side->count));
    for (const analysis::Amount* side : {&change.base, &change.next})
      add_amount(row, only_if(has_bytes(change), side->bytes));
    row.add(analysis::subject_key(change.subject), change.name, name_for_people(change));
  });
}

std::string_view verdict_key(const analysis::ElapsedChange& elapsed) {
  constexpr auto kVerdicts = std::to_array<std::string_view>({"same", "slower", "faster"});
  return kVerdicts.at(index_of(elapsed.verdict));
}

/// The elapsed time and its causes, as rows that follow those of `changes`.
Table with_elapsed_rows(Table changes, const analysis::ElapsedChange& elapsed) {
  const size_t first =
      std::exchange(changes.row_count, changes.row_count + 1 + elapsed.causes.size());
  changes.fill = [first, &elapsed, fill = changes.fill](size_t index, Row& row) {
    if (index < first) return fill(index, row);
    if (index == first) {
      row.add(verdict_key(elapsed), elapsed.delta(), elapsed.percent(), elapsed.base.time,
              elapsed.next.time);
      row.add_missing(5);
      return row.add("elapsed", elapsed.is_per_step() ? "step" : "run", kMissing);
    }
    const analysis::Cause& cause = elapsed.causes[index - first - 1];
    row.add(trend_key(cause.change > 0 ? Trend::kGrew : Trend::kShrank), cause.change);
    row.add_missing(8);
    row.add("cause", cause_name(cause, Spelling::kFull), kMissing);
  };
  return changes;
}

Json elapsed_json(const analysis::ElapsedChange& elapsed) {
  constexpr auto kMeasures = std::to_array({"median_step", "mean_step", "run"});
  Json interval;
  if (const std::optional<analysis::Bounds>& bounds = elapsed.bounds) {
    interval = {{"low_percent", 100 * (bounds->low - 1)},
                {"high_percent", 100 * (bounds->high - 1)},
                {"confidence_percent", 100 * bounds->confidence}};
  }
  return {{"basis", elapsed.is_per_step() ? "step" : "run"},
          {"base_ns", elapsed.base.time},
          {"new_ns", elapsed.next.time},
          {"change_percent", elapsed.percent()},
          {"verdict", verdict_key(elapsed)},
          {"measure", kMeasures.at(index_of(elapsed.measure))},
          {"base_runs", elapsed.base.times.size()},
          {"new_runs", elapsed.next.times.size()},
          {"confidence_interval", interval},
          {"is_too_noisy", is_too_noisy(elapsed)},
          {"notes", elapsed_notes(elapsed)}};
}

Json cause_json(const analysis::Cause& cause) {
  constexpr auto kActivities = std::to_array({"kernel", "communication", "copy", "idle", "host"});
  const auto part_json = [&](const analysis::Cause::Part& part) -> Json {
    return {{"name", part_name(cause, part, Spelling::kFull)}, {"change_ns", part.change}};
  };
  return {{"name", cause_name(cause, Spelling::kFull)},
          {"change_ns", cause.change},
          {"kind", kActivities.at(index_of(cause.component.activity))},
          {"parts", json_array(cause.parts, part_json)}};
}

Json gate_json(CheckResults results) {
  const auto result_json = [](const analysis::CheckResult& result) -> Json {
    return {{"result", to_lower(outcome_label(result.outcome))},
            {"kind", result.table},
            {"name", result.name},
            {"message", result.message}};
  };
  return {{"passed", count_outcomes(results, analysis::Outcome::kFail) == 0},
          {"checks", json_array(results, result_json)}};
}

Json side_json(const Comparison::Side& side) {
  return {{"path", side.path},
          {"steps", side.steps > 0 ? Json(side.steps) : Json()},
          {"step_region", unless_empty(side.step_region)},
          {"utilization_percent", side.utilization}};
}

Json change_json(const Change& change) {
  return {{"kind", analysis::subject_key(change.subject)},
          {"name", change.name},
          {"trend", analysis::trend_key(change.trend)},
          {"base_ns", change.base.time},
          {"new_ns", change.next.time},
          {"change_ns", change.delta()},
          {"change_percent", change.percent()},
          {"noise_ns", change.noise},
          {"base_count", only_if(has_count(change), change.base.count)},
          {"new_count", only_if(has_count(change), change.next.count)},
          {"base_bytes", only_if(has_bytes(change), change.base.bytes)},
          {"new_bytes", only_if(has_bytes(change), change.next.bytes)}};
}

}  // namespace

Json comparison_json(const Comparison& comparison) {
  Json json = {{"elapsed", elapsed_json(comparison.elapsed)},
               {"causes", json_array(comparison.elapsed.causes, cause_json)},
               {"base", side_json(comparison.base)},
               {"new", side_json(comparison.next)},
               {"per_step", comparison.footing.is_per_step},
               {"warnings", comparison.warnings}};
  for (const ChangeList& list : kChangeLists)
    json[list.key] = json_array(comparison.*list.changes, change_json);
  return json;
}

std::vector<NamedTable> comparison_tables(const Comparison& comparison) {
  std::vector<NamedTable> tables;
  for (const ChangeList& list : kChangeLists) {
    if ((comparison.*list.changes).empty()) continue;
    const bool has_kernels = list.changes == &Comparison::work;
    tables.push_back({list.key, list.title,
                      change_table(comparison.*list.changes,
                                   has_kernels ? ColumnType::kSignature : ColumnType::kText)});
  }
  return tables;
}

void write_comparison_data(const Comparison& comparison, CheckResults gate,
                           const FormatOptions& options, Sink& sink) {
  if (options.format == Format::kJson) {
    Json json = comparison_json(comparison);
    if (!gate.empty()) json["gate"] = gate_json(gate);
    return sink.write(json_text(json, 2) + '\n');
  }
  std::vector<Change> all;
  for (const ChangeList& list : kChangeLists) append(all, comparison.*list.changes);
  const NamedTable table{
      "diff", "",
      with_elapsed_rows(change_table(std::move(all), ColumnType::kText), comparison.elapsed)};
  write_tables({&table, 1}, options, sink);
}

}  // namespace gpuprof::output
