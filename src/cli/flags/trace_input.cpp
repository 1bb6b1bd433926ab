#include "cli/flags/trace_input.h"

#include <filesystem>

#include "analysis/diagnosis/diagnosis.h"
#include "base/system/console.h"
#include "base/text/text.h"
#include "record/recovery/recovery.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::cli {
namespace {

Options::Setter adds_numbers(std::vector<int64_t>& numbers) {
  return [&numbers](const std::string& text) {
    for (const std::string& word : split(text + ",", ',')) {
      const std::optional<int64_t> number = parse_integer(word);
      if (!number) fail("'{}' is not a whole number", word);
      numbers.push_back(*number);
    }
  };
}

/// Names can hold commas, so these flags are repeated instead.
Options::Setter adds_name(std::vector<std::string>& names) {
  return [&names](const std::string& name) { names.push_back(name); };
}

analysis::Selection::WarmUp parse_warm_up(const std::string& text) {
  const size_t colon = text.rfind(':');
  const int64_t count = parse_integer(text.substr(colon + 1)).value_or(-1);
  if (count < 0) fail("'{}' has no count; write it like 'step *:3', or 3 with --region", text);
  return {colon == std::string::npos ? "" : text.substr(0, colon), static_cast<size_t>(count)};
}

void check_recovery(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const std::optional<std::string> advice = record::recovery_advice(path);
    if (advice && (!path_exists(path) || contains(path, ".sqlite.partial"))) throw Error(*advice);
    if (advice) warn("{}", *advice);
  }
}

std::string reading(const std::vector<std::string>& paths) {
  return "reading " + (paths.size() == 1 ? paths.front() : counted(paths.size(), "trace"));
}

void warn_of_losses(const Trace& trace) {
  for (const Recording& recording : trace.recordings) {
    record::print_diagnostics(
        filtered(recording.diagnostics, std::mem_fn(&Diagnostic::bears_on_results)));
  }
}

}  // namespace

void TraceInput::declare(Options& options, const std::string& last_argument) {
  const bool has_last = !last_argument.empty();
  options.positional(has_last ? last_argument : "TRACE", paths_, has_last ? 1 : 0, 0,
                     std::string(has_last ? "After the traces" : "One or more traces") +
                         " (default: the newest trace in this folder)");
  declare_selection(options);

  options.flag("--fold-numbers", region_options_.fold_numbered_names,
               "Count 'step 1', 'step 2'... as one region, 'step #'");
}

void TraceInput::declare_selection(Options& options) {
  constexpr std::chrono::seconds kSecond(1);
  options.group("Selection");
  options.parsed("--from", "TIME", "Events from this time on, such as 1.5s or 200ms",
                 selection_.window.start, parse_duration, kSecond);
  options.parsed("--to", "TIME", "Events up to this time", selection_.window.end, parse_duration,
                 kSecond);
  options.parsed("--filter-time", "", "", [this](const std::string& text) {
    const std::vector<std::string> ends = split(text + "/", '/');
    if (ends.size() != 2) fail("write it as START/END");
    if (!ends[0].empty()) selection_.window.start = parse_duration(ends[0], Nanos(1));
    if (!ends[1].empty()) selection_.window.end = parse_duration(ends[1], Nanos(1));
  });
  options.parsed("--region", "NAME",
                 "What these NVTX ranges hold or launched; * and ? match anything",
                 adds_name(selection_.regions));
  options.parsed("--skip-first", "[REGION:]N",
                 "Leave out warm-up: all up to the end of the region's Nth instance",
                 selection_.warm_up, parse_warm_up);
  options.list("--process", selection_.processes, "PID|NAME,...", "These processes");
  options.parsed("--rank", "N,...", "These ranks", adds_numbers(selection_.ranks));
  options.parsed("--device", "N,...", "Work on these GPUs", adds_numbers(selection_.devices));
  options.parsed("--stream", "N,...", "Work on these streams", adds_numbers(selection_.streams));
  options.parsed("--kernel", "TEXT", "Kernels whose names hold this text, or match it with * and ?",
                 adds_name(selection_.kernels));
  options.list("--query-gpu", import_options_.smi_fields, "FIELD,...",
               "The fields of an nvidia-smi log that has no header");
  options.flag("--same-thread", region_options_.same_thread,
               "Give a launch the ranges of its own thread only, as nsys does");
}

void TraceInput::declare_gpu_idle(Options& options) {
  options.flag("--gpu-idle", selection_.while_gpu_idle,
               "Only what the host did in the gaps between GPU work");
}

std::string TraceInput::take_last_argument() {
  std::string last = std::move(paths_.back());
  paths_.pop_back();
  if (paths_.empty() && path_exists(last)) fail("the SQL is missing after {}", last);
  return last;
}

const std::vector<std::string>& TraceInput::paths() {
  if (std::exchange(are_paths_checked_, true)) return paths_;
  check_recovery(paths_);
  if (!paths_.empty()) return paths_;
  const std::optional<std::string> newest = storage::newest_trace_in(".");
  for (const std::string& name : record::unfinished_runs(".")) {
    const std::string advice = record::recovery_advice(name).value_or("");
    if (!newest) throw Error(advice);
    warn("{}", advice);
  }
  if (!newest)
    fail("there is no trace in this folder; name one, or record one with gpuprof profile");
  notice("reading {}", *newest);
  return paths_ = {*newest};
}

void TraceInput::check_is_not_read(const std::string& path) {
  std::error_code ignored;
  for (const std::string& trace : paths()) {
    if (std::filesystem::equivalent(path, trace, ignored))
      fail("{} is the trace that is being read; choose another name with -o", path);
  }
}

void TraceInput::check_selection() const {
  if (selection_.window.is_nothing()) fail("--from is later than --to");
  if (selection_.warm_up && selection_.warm_up->region.empty() && selection_.regions.empty())
    fail("--skip-first needs a region; write it like 'step *:3', or add --region");
}

Trace TraceInput::load(const Parts& parts) {
  check_selection();
  return load_selected(paths(), parts, false);
}

std::unique_ptr<storage::OpenTrace> TraceInput::open(const Parts& loaded, const Parts& scanned,
                                                     const std::function<void(Reader&)>& scan) {
  if (!is_one_whole_file()) {
    auto trace = std::make_unique<storage::OpenTrace>(load(loaded | scanned));
    scan(trace->reader());
    return trace;
  }
  check_selection();
  const Progress progress(reading(paths()));
  auto trace = std::make_unique<storage::OpenTrace>(paths().front(), import_options_);
  trace->load(trace->is_in_memory() ? loaded | scanned : loaded);
  scan(trace->reader());
  warn_of_losses(trace->finish());
  return trace;
}

void TraceInput::save(const File& file) {
  open({}, kAsStored, [&](Reader& reader) { storage::save_trace(reader, file); });
}

analysis::Digest TraceInput::digest_of(const std::vector<std::string>& paths) const {
  if (selection_.while_gpu_idle) fail("--gpu-idle leaves no GPU work to compare; leave it out");
  check_selection();
  check_recovery(paths);
  return analysis::make_digest(load_selected(paths, analysis::kDiagnosisParts, true),
                               region_options_);
}

Trace TraceInput::load_selected(const std::vector<std::string>& paths, const Parts& parts,
                                bool is_compared) const {
  LoadWindow window = selection_.load_window();
  // The `ncu` commands of a diagnosis count launches from the start of the run.
  window.keeps_launches =
      !is_compared && parts.includes(analysis::kDiagnosisParts) && !parts.includes(kAsStored);
  std::optional<Progress> progress(std::in_place, reading(paths));
  Trace trace = storage::load_traces(
      paths, selection_.is_everything() ? parts : parts | kAttribution, import_options_, window);
  progress.reset();
  warn_of_losses(trace);
  if (selection_.is_everything()) return trace;

  Trace part;
  try {
    part = analysis::select(Analysis(trace, region_options_), selection_);
  } catch (const Error& error) {
    if (!is_compared) throw;
    fail("{}: {}", join(paths, ", "), error.what());
  }
  const auto has_events = [](const EventTable& table) {
    return table.size() > 0 && table.kind().shape == Shape::kAttachment;
  };
  if (part.event_span() == Interval{} && std::ranges::none_of(part.tables, has_events))
    warn("no event is selected; those in the trace lie from {} to {}",
         human_duration(trace.event_span(true).start), human_duration(trace.event_span(true).end));
  if (window.keeps_launches)
    part.whole = trace.whole ? trace.whole : std::make_shared<const Trace>(std::move(trace));
  return part;
}

std::string TraceInput::stem() {
  std::string path = paths().front();
  for (const std::string_view extension :
       {".gz", ".json", ".sqlite", ".sql", ".nsys-rep", ".qdrep", ".nvvp", ".nvprof"}) {
    if (path.ends_with(extension)) path.erase(path.size() - extension.size());
  }
  return paths().size() > 1 ? path + "_merged" : path;
}

}  // namespace gpuprof::cli
