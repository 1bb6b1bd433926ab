#include "record/control/outcome.h"

#include <filesystem>

#include "base/system/console.h"
#include "base/text/text.h"
#include "record/drain/losses.h"

namespace gpuprof::record {
namespace {

constexpr size_t kFewestProcessesShown = 4;
constexpr size_t kMostProcessesShown = 16;
constexpr size_t kDiagnosticsShownPerKind = 3;

std::string describe(const EventCounts& counts) {
  std::vector<std::string> parts;
  for (const Kind* kind : kKinds) {
    const auto& [noun, plural] = kind->noun;
    if (noun.empty()) continue;
    const std::string part = counted(counts.of_like(*kind), noun, plural);
    if (counts.of_kinds[*kind] > 0 && !holds(parts, part)) parts.push_back(part);
  }
  return parts.empty() ? "no events" : join(parts, ", ");
}

std::string for_display(const std::string& path) {
  std::error_code error;
  const std::string here = std::filesystem::current_path(error).string() + "/";
  return !error && path.starts_with(here) ? path.substr(here.size()) : path;
}

}  // namespace

void CountReporter::operator()(uint64_t count, Severity severity, const char* code,
                               std::string_view noun, std::string_view rest) const {
  if (count > 0)
    out.push_back({severity, code, fmt::format("{} {}", counted(count, noun), rest), count, pid});
}

void print_diagnostics(const std::vector<Diagnostic>& diagnostics, std::string_view lister) {
  std::map<std::string, size_t> seen;
  for (const Diagnostic& note : diagnostics) {
    if (note.severity == Severity::kInfo || ++seen[note.code] > kDiagnosticsShownPerKind) continue;
    warn("{}", note.text());
  }
  for (const auto& [code, count] : seen) {
    if (count > kDiagnosticsShownPerKind) {
      notice("{} more of kind '{}'; {} lists them", count - kDiagnosticsShownPerKind, code, lister);
    }
  }
}

void print_outcome(const Outcome& outcome) {
  std::vector<ProcessOutcome> processes = outcome.processes;
  uint64_t events = 0;
  for (const ProcessOutcome& process : processes) events += process.counts.total();
  notice("wrote {}: {} in {}, {}", for_display(outcome.path), counted(events, "event"),
         human_duration(outcome.duration), completeness(outcome.diagnostics));

  // The shells and tools around a program make OS calls alone, and would crowd it out.
  const auto weight = [](const ProcessOutcome& process) {
    return std::pair(process.counts.total() - process.counts.os_events(),
                     process.counts.os_events());
  };
  const size_t active = std::ranges::count_if(
      processes, [&](const auto& process) { return weight(process).first > 0; });
  const size_t shown =
      std::min(processes.size(), std::clamp(active, kFewestProcessesShown, kMostProcessesShown));
  if (processes.size() > shown) sort_largest_first(processes, weight);
  for (size_t i = 0; i < shown; ++i) {
    notice("  {} [{}]: {}", processes[i].name, processes[i].pid, describe(processes[i].counts));
    events -= processes[i].counts.total();
  }
  if (processes.size() > shown) {
    notice("  {}: {}", counted(processes.size() - shown, "other process", "other processes"),
           counted(events, "event"));
  }
  print_diagnostics(outcome.diagnostics);
}

}  // namespace gpuprof::record
