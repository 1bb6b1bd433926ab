#include "base/json/json.h"
#include "base/text/text.h"
#include "model/names.h"
#include "output/verdicts/ci_reports.h"

namespace gpuprof::output {
namespace {

using analysis::Change;
using analysis::Comparison;
using analysis::Subject;
using analysis::Trend;

constexpr size_t kChangesForPeople = 10;
constexpr size_t kNameWidthInSentences = 70;

struct ChangeList {
  const char* key;
  const char* title;
  std::vector<Change> Comparison::*changes;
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

bool is_region(const Change& change) {
  return change.subject == Subject::kRegion || change.subject == Subject::kRegionWall;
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

/// The end of a path says the most, and the column format would cut it off.
std::string name_for_people(const Change& change) {
  std::string_view name = change.name;
  if (!is_region(change)) return std::string(name);
  for (size_t at = 0; name.size() > kNameWidthInSentences / 2 + 10 &&
                      (at = name.find(" > ")) != std::string_view::npos;)
    name.remove_prefix(at + 3);
  return fmt::format("{}{}", name.size() < change.name.size() ? "… > " : "", name);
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

void write_comparison_columns(const Comparison& comparison, const FormatOptions& options,
                              Sink& sink) {
  const size_t width = options.terminal_width.value_or(SIZE_MAX);
  sink.write(fmt::format("Base: {}\nNew:  {}\n\n", printable(comparison.base.path),
                         printable(comparison.next.path)));
  for (const std::string& sentence : comparison_summary(comparison))
    sink.write(wrap_text(sentence, width));
  for (const std::string& warning : comparison.warnings)
    sink.write(wrap_text(warning, width, "Warning: ", "  "));
  for (const NamedTable& named : comparison_tables(comparison)) {
    sink.write(fmt::format("\n{}\n\n", named.title));
    write_columns(named.table, options, sink);
  }
}

void write_comparison_markdown(const Comparison& comparison, size_t max_rows, Sink& sink) {
  std::string out = "### ";
  append_markdown(
      out, fmt::format("gpuprof diff: {} to {}", comparison.base.path, comparison.next.path));
  out += "\n\n";
  append_markdown(out, join(comparison_summary(comparison), " "));
  out += '\n';
  for (const std::string& warning : comparison.warnings) {
    append_markdown(out += "\n> **Warning:** ", warning);
    out += '\n';
  }
  sink.write(out);
  for (const NamedTable& named : comparison_tables(comparison)) {
    sink.write(fmt::format("\n#### {}\n\n", named.title));
    write_readable_markdown(named.table, max_rows, sink);
  }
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

std::vector<std::string> comparison_summary(const Comparison& comparison) {
  std::vector<std::string> sentences;
  bool is_same = true;
  for (const ChangeList& list : kChangeLists) {
    for (const Change& change : comparison.*list.changes) {
      is_same &= change.trend == Trend::kSame;
      if (change.is_real() && sentences.empty())
        sentences.push_back(fmt::format("Largest change: {}.", describe_change(change)));
    }
  }
  if (sentences.empty())
    sentences.emplace_back(is_same ? "No changes." : "No changes beyond the measured noise.");
  const auto& [base, next] = std::tie(comparison.base, comparison.next);
  if (!is_same && base.utilization && next.utilization) {
    sentences.push_back(fmt::format("GPU utilisation: {:.1f}%, then {:.1f}%.", *base.utilization,
                                    *next.utilization));
  }
  if (comparison.is_per_step) {
    sentences.push_back(fmt::format(
        "The runs have {} and {} steps{}, so amounts are per step, without set-up and warm-up.",
        with_separators(static_cast<int64_t>(base.steps)),
        with_separators(static_cast<int64_t>(next.steps)),
        next.step_region.empty() ? "" : fmt::format(" of '{}'", next.step_region)));
  }
  return sentences;
}

std::string describe_change(const Change& change) {
  std::string out;
  if (change.subject == Subject::kKernel) {
    out = "kernel " + shorten_signature(printable(change.name), kNameWidthInSentences);
  } else if (is_region(change)) {
    out = fmt::format("the {} time of region '{}'",
                      change.subject == Subject::kRegion ? "GPU" : "wall", change.name);
  } else {
    out = (change.subject == Subject::kFinding ? "finding " : "") + change.name;
  }
  const std::string before = human_duration(change.base.time);
  const std::string after = human_duration(change.next.time);
  if (change.trend == Trend::kNew) return fmt::format("{} is new, with {}", out, after);
  if (change.trend == Trend::kGone) return fmt::format("{} is gone, and had {}", out, before);
  if (change.delta() == 0) {
    return fmt::format("{} went from {} to {}", out, human_bytes(change.base.bytes),
                       human_bytes(change.next.bytes));
  }
  out += fmt::format(" {} from {} to {}", change.delta() > 0 ? "grew" : "shrank", before, after);
  if (const auto percent = change.percent()) out += fmt::format(" ({:+.1f}%)", *percent);
  return change.trend == Trend::kNoise ? out + ", within the measured noise" : out;
}

Json comparison_json(const Comparison& comparison) {
  Json json = {{"base", side_json(comparison.base)},
               {"new", side_json(comparison.next)},
               {"per_step", comparison.is_per_step},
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

void write_comparison(const Comparison& comparison, FormatOptions options, Sink& sink) {
  if (options.format == Format::kJson) {
    sink.write(json_text(comparison_json(comparison), 2) + '\n');
  } else if (options.format == Format::kMarkdown) {
    write_comparison_markdown(comparison, options.max_rows(kChangesForPeople), sink);
  } else if (options.format == Format::kColumn) {
    options.row_limit = options.row_limit.value_or(kChangesForPeople);
    write_comparison_columns(comparison, options, sink);
  } else {
    std::vector<Change> all;
    for (const ChangeList& list : kChangeLists) append(all, comparison.*list.changes);
    const NamedTable table{"diff", "", change_table(std::move(all), ColumnType::kText)};
    write_tables({&table, 1}, options, sink);
  }
}

}  // namespace gpuprof::output
