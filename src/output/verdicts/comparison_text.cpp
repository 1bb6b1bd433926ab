#include "base/text/text.h"
#include "model/names/names.h"
#include "output/verdicts/ci_reports.h"
#include "output/verdicts/elapsed_text.h"

namespace gpuprof::output {
namespace {

using analysis::Change;
using analysis::Comparison;
using analysis::Subject;
using analysis::Trend;

constexpr size_t kChangesForPeople = 10;
constexpr size_t kNameWidthInSentences = 70;

void write_cause_lines(const analysis::ElapsedChange& elapsed, const FormatOptions& options,
                       Sink& sink) {
  constexpr size_t kPartsShown = 3;
  const auto write_line = [&](size_t indent, int64_t change, const std::string& name) {
    const std::string lead =
        fmt::format("{:>{}}  ", signed_duration(static_cast<double>(change)), indent + 10);
    sink.write(wrap_text(name, options.terminal_width.value_or(SIZE_MAX), lead,
                         std::string(lead.size(), ' ')));
  };
  sink.write(fmt::format("\nCauses, which add up to {}{}\n\n",
                         signed_duration(static_cast<double>(elapsed.delta())),
                         elapsed.is_per_step() ? " per step" : ""));
  for (const CauseLine& line : main_causes(elapsed, options.max_rows())) {
    write_line(0, line.change, line.name);
    if (line.cause == nullptr) continue;
    const auto& parts = line.cause->parts;
    // Only for a large cause, and where they say more than its name.
    if (std::abs(line.change) < std::abs(elapsed.causes[0].change) / 10 || parts.size() == 1 ||
        (is_all_named(*line.cause) && line.cause->chiefly == std::vector{parts[0].name}))
      continue;
    for (size_t i = 0; i < std::min(parts.size(), kPartsShown); ++i) {
      if (std::abs(parts[i].change) >= std::abs(line.change) / 10)
        write_line(12, parts[i].change, part_name(*line.cause, parts[i], Spelling::kShort));
    }
  }
}

}  // namespace

std::vector<std::string> changes_summary(const Comparison& comparison) {
  constexpr size_t kMostNamed = 3;
  bool is_same = true;
  bool is_noise = true;
  for (const auto* list :
       {&comparison.work, &comparison.regions, &comparison.findings, &comparison.totals}) {
    for (const Change& change : *list) {
      is_same &= change.trend == Trend::kSame;
      is_noise &= !change.is_real();
    }
  }
  if (is_same) return {"No changes."};
  std::vector<std::string> sentences;
  if (is_noise)
    sentences.emplace_back("No kernel, copy or region changed beyond the measured noise.");
  std::vector<std::string> named = mapped(comparison.without_effect, describe_change);
  named.resize(std::min(named.size(), kMostNamed));
  if (!named.empty())
    sentences.push_back(
        fmt::format("With little effect on {}: {}.",
                    comparison.elapsed.is_per_step() ? "a step's time" : "the elapsed time",
                    join(named, "; ")));
  const auto& [base, next] = std::tie(comparison.base, comparison.next);
  if (base.utilization && next.utilization) {
    sentences.push_back(fmt::format("GPU utilisation: {:.1f}%, then {:.1f}%.", *base.utilization,
                                    *next.utilization));
  }
  sentences.push_back(fmt::format(
      "The tables add up each thing's own time {}, whether or not the run waited for it.",
      comparison.footing.is_per_step ? "per step" : "over the whole run"));
  return sentences;
}

std::string describe_change(const Change& change) {
  std::string out;
  if (change.subject == Subject::kKernel) {
    out = "kernel " + shorten_signature(printable(change.name), kNameWidthInSentences);
  } else if (is_region(change.subject)) {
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

void write_comparison_columns(const Comparison& comparison, FormatOptions options, Sink& sink) {
  const size_t width = options.terminal_width.value_or(SIZE_MAX);
  options.row_limit = options.row_limit.value_or(kChangesForPeople);
  const analysis::ElapsedChange& elapsed = comparison.elapsed;
  sink.write(wrap_text(elapsed_headline(elapsed), width));
  for (const std::string& note : elapsed_notes(elapsed)) sink.write(wrap_text(note, width));
  sink.write(fmt::format("\nBase: {}\nNew:  {}\n", printable(comparison.base.path),
                         printable(comparison.next.path)));
  for (const std::string& warning : comparison.warnings)
    sink.write(wrap_text(warning, width, "Warning: ", "  "));
  if (elapsed.verdict != analysis::ElapsedChange::Verdict::kSame)
    write_cause_lines(elapsed, options, sink);
  sink.write("\n");
  for (const std::string& sentence : changes_summary(comparison))
    sink.write(wrap_text(sentence, width));
  for (const NamedTable& named : comparison_tables(comparison)) {
    sink.write(fmt::format("\n{}\n\n", named.title));
    write_columns(named.table, options, sink);
  }
}

}  // namespace gpuprof::output
