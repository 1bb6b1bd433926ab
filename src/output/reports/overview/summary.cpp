#include <fmt/format.h>

#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

struct Fact {
  std::string_view section;
  std::string item;
  std::string text;
  /// What machines get in place of the text.
  std::optional<int64_t> number = std::nullopt;
  std::string_view unit = {};
};

void add_recording(const Recording& recording, std::vector<Fact>& facts) {
  const auto add = [&](const char* item, const std::string& text) {
    if (!text.empty()) facts.push_back({"Run", item, text});
  };
  add("File", recording.path);
  add("Format", recording.format);
  add("Command", recording.command);
  add("Host", recording.host);
  if (recording.rank)
    facts.push_back({"Run", "Rank", std::to_string(*recording.rank), recording.rank});
  if (recording.wall_clock_origin)
    add("Time zero", format_time(*recording.wall_clock_origin, gmtime_r) + "Z");
  if (!recording.span.is_nothing())
    facts.push_back({"Run", "Duration", human_duration(recording.span.duration()),
                     recording.span.duration().count(), "ns"});
  for (const auto& [name, value] : recording.settings) facts.push_back({"Setting", name, value});
  for (const auto& [name, value] : recording.environment)
    facts.push_back({"Environment", name, value});
}

void add_counts(const Trace& trace, std::vector<Fact>& facts) {
  const auto add = [&](std::string_view item, int64_t count) {
    facts.push_back({"Events", std::string(item), with_separators(count), count});
  };
  add("Kernels", trace.kernels.size());
  add("Copies", trace.copies.size());
  add("Memsets", trace.memsets.size());
  add("Graphs", trace.graphs.size());
  add("CUDA calls", trace.calls.size());
  add("Ranges", std::count_if(trace.ranges.begin(), trace.ranges.end(),
                              [](const Range& range) { return !range.is_derived(); }));
  add("Marks", trace.marks.size());
  for (const Kind* kind : {&kVulkanCall, &kVulkanWork, &kOpenGlCall, &kOpenGlWork, &kEncoderCall,
                           &kDecoderCall, &kJpegCall}) {
    if (const size_t count = trace.table(*kind).size())
      add(fmt::format("{}s", kind->noun[0]), count);
  }
  add("OS calls", trace.os_calls.size());
  if (!trace.cpu_samples.empty()) add("CPU samples", trace.cpu_samples.size());
  if (!trace.python_samples.empty()) add("Python samples", trace.python_samples.size());
  if (!trace.python_backtraces.empty()) add("Python backtraces", trace.python_backtraces.size());
  if (!trace.thread_spans.empty()) add("Thread states", trace.thread_spans.size());
  if (!trace.backtraces.empty()) add("CUDA call stacks", trace.backtraces.size());
  if (!trace.library_calls.empty()) add("Library calls", trace.library_calls.size());
  for (const EventTable& table : trace.tables) {
    if (!table.kind().reports.stem.empty() && table.size() > 0)
      add(table.kind().reports.title, table.size());
  }
  const Nanos span = trace.event_span().duration();
  facts.push_back({"Events", "First to last", human_duration(span), span.count(), "ns"});
}

std::string describe(const Gpu& gpu) {
  std::string text = gpu.name.empty() ? "unnamed" : gpu.name;
  if (gpu.compute_major > 0) text += fmt::format(", sm_{}{}", gpu.compute_major, gpu.compute_minor);
  if (gpu.sm_count > 0) text += fmt::format(", {} SMs", gpu.sm_count);
  if (gpu.memory_bytes > 0) text += ", " + human_bytes(gpu.memory_bytes);
  return text;
}

}  // namespace

Table summary(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  std::vector<Fact> facts;
  for (const Recording& recording : trace.recordings) add_recording(recording, facts);
  std::vector<Gpu> gpus = trace.gpus;
  sort_by(gpus, [](const Gpu& gpu) { return std::pair(gpu.recording, gpu.number); });
  for (const Gpu& gpu : gpus)
    facts.push_back({"Device", std::to_string(gpu.number), describe(gpu)});
  for (const Process& process : trace.processes) {
    std::string text(trace.strings[process.name]);
    if (process.rank) text += fmt::format("{}rank {}", text.empty() ? "" : ", ", *process.rank);
    facts.push_back({"Process", process.pid < 0 ? "unknown" : std::to_string(process.pid), text});
  }
  add_counts(trace, facts);
  std::vector<Diagnostic> notes;
  for (const Recording& recording : trace.recordings) append(notes, recording.diagnostics);
  if (const std::optional<Diagnostic> note = analysis.range_index().crowding())
    notes.push_back(*note);
  for (const Diagnostic& note : notes) {
    const char* section = note.severity == Severity::kLoss      ? "Loss"
                          : note.severity == Severity::kWarning ? "Warning"
                                                                : "Note";
    facts.push_back({section, note.code, note.text()});
  }
  const std::vector<Column> columns = {{"Section"},
                                       {"Item"},
                                       for_people("Value"),
                                       for_machines("Value", kAny),
                                       for_machines("Unit")};
  Table table = make_table(columns, std::move(facts), [](const Fact& fact, Row& row) {
    row.add(fact.section, fact.item, fact.text);
    fact.number ? row.add(*fact.number) : row.add(fact.text);
    row.add(fact.unit);
  });
  table.keep_all_rows = true;
  return table;
}

}  // namespace gpuprof::output::reports
