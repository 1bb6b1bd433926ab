#include "cli/flags/trace_input.h"

#include <charconv>
#include <filesystem>

#include "analysis/diagnosis/diagnosis.h"
#include "analysis/kernels/counter_join.h"
#include "analysis/steps/repeated_ranges.h"
#include "base/system/console.h"
#include "base/text/text.h"
#include "model/health/health.h"
#include "model/names.h"
#include "record/recovery/recovery.h"
#include "storage/import/ncu/ncu_files.h"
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

std::optional<double> positive_number(std::string_view text) {
  double value = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  return end == text.data() + text.size() && value > 0 && std::isfinite(value)
             ? std::optional(value)
             : std::nullopt;
}

analysis::Selection::Slowest parse_slowest(const std::string& text) {
  if (parse_integer(text) > 0) return {*positive_number(text), false};
  if (text.ends_with('%')) {
    const std::optional<double> share = positive_number(text.substr(0, text.size() - 1));
    if (share && *share <= 100) return {*share, true};
  }
  fail("'{}' is neither a share, such as 1%, nor a count, such as 10", text);
}

std::string main_range(const Analysis& analysis) {
  const auto units = analysis::find_repeated_ranges(analysis, analysis::kFewestSteps);
  if (units.empty()) fail("--slowest needs a range that repeats; name one with --region");
  notice("--slowest takes instances of \"{}\"; --region names others", units.front().name);
  return units.front().name;
}

Options::Setter sets_peak(double& peak, double unit) {
  return [&peak, unit](const std::string& text) {
    const std::optional<double> value = positive_number(text);
    if (!value) fail("'{}' is not a number above zero; write it with no unit", text);
    peak = *value * unit;
  };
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

/// As nsys takes it: "1s250ms", "-2e3" or "5usec". A bare number is nanoseconds.
Nanos parse_nsys_time(std::string_view text) {
  Nanos sum{};
  while (!text.empty()) {
    const bool is_negative = text.starts_with('-');
    if (is_negative || text.starts_with('+')) text.remove_prefix(1);
    double number = 0;
    const size_t digits =
        std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data();
    const size_t end =
        std::find_if_not(text.begin() + digits, text.end(), is_letter) - text.begin();
    std::string part(text.substr(0, digits == 0 ? text.size() : end));
    if (part.ends_with("sec")) part.resize(part.size() - 2);
    if (part.ends_with("hour")) part.resize(part.size() - 3);
    add_to(sum, (is_negative ? -1 : 1) * parse_duration(part, Nanos(1)));
    text.remove_prefix(end);
  }
  return sum;
}

}  // namespace

void TraceInput::declare(Options& options, const std::string& last_argument) {
  const bool has_last = !last_argument.empty();
  options.positional(has_last ? last_argument : "TRACE", paths_, has_last ? 1 : 0, 0,
                     std::string(has_last ? "After the traces" : "One or more traces") +
                         " (default: the newest trace in this folder)");
  declare_selection(options);

  options.flag("--fold-numbers",
               "Count 'step 1', 'step 2'... as one region, 'step #' (default: only on a terminal)",
               false, [this](std::optional<bool> folds) {
                 folds_as_told_ = true;
                 region_options_.fold_numbered_names = folds == true;
               });
}

analysis::RegionOptions TraceInput::region_options() const {
  analysis::RegionOptions options = region_options_;
  options.selects_kernels = !selection_.kernels.empty() || !selection_.streams.empty();
  options.selects_time = selection_.window != kAllTime || !selection_.window_range.empty();
  return options;
}

void TraceInput::fold_unless_told() { region_options_.fold_numbered_names |= !folds_as_told_; }

void TraceInput::warn_once(std::vector<Diagnostic> notes) const {
  const std::lock_guard lock(warned_mutex_);
  std::erase_if(notes,
                [this](const Diagnostic& note) { return !warned_.insert(note.text()).second; });
  if (!is_quiet_) record::print_diagnostics(notes);
}

void TraceInput::warn_of_damage(const Trace& trace, bool names_files) const {
  std::vector<Diagnostic> notes;
  for (const Recording& recording : trace.recordings)
    append(notes, trace.notes_on_results(recording, names_files));
  warn_once(std::move(notes));
}

void TraceInput::declare_selection(Options& options) {
  options.group("Selection");
  const auto sets = [this](Nanos& edge) {
    return [this, &edge](const std::string& text) {
      edge = parse_duration(text, std::chrono::seconds(1));
      has_own_window_ = true;
    };
  };
  options.parsed("--from", "TIME", "Events from this time on, such as 1.5s or 200ms",
                 sets(selection_.window.start));
  options.parsed("--to", "TIME", "Events up to this time", sets(selection_.window.end));
  options.parsed("--filter-time", "START/END", "The same as nsys spells it, such as 1s/1s250ms",
                 [this](const std::string& text) {
                   const std::vector<std::string> ends = split(text + "/", '/');
                   if (ends.size() != 2 || text == "/") fail("write it as START/END");
                   if (!ends[0].empty()) selection_.window.start = parse_nsys_time(ends[0]);
                   if (!ends[1].empty()) selection_.window.end = parse_nsys_time(ends[1]);
                   has_nsys_filter_ = true;
                 });
  options.parsed("--filter-nvtx", "NAME[@DOMAIN][/N]",
                 "Events during this range's first instance, or number N from 0, as in nsys",
                 [this](const std::string& text) {
                   if (text.empty()) fail("name a range");
                   selection_.window_range = text;
                   has_nsys_filter_ = true;
                 });
  options.parsed("--region", "NAME",
                 "What these NVTX ranges hold or launched; * and ? match anything",
                 adds_name(selection_.regions));
  options.parsed("--skip-first", "[REGION:]N",
                 "Leave out warm-up: all up to the end of the region's Nth instance",
                 selection_.warm_up, parse_warm_up);
  options.parsed("--slowest", "P%|N",
                 "The longest instances of --region, or of the range that repeats, such as 1%",
                 selection_.slowest, parse_slowest);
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
  options.parsed("--communication", "TEXT",
                 "Also count kernels as communication, named as for --kernel",
                 adds_name(communication_));
}

void TraceInput::declare_step(Options& options) {
  options.text("--step", region_options_.step, "REGION",
               "The ranges that are the steps (default: looked for)");
}

void TraceInput::declare_counters(Options& options) {
  takes_counters_ = true;
  options.parsed("--counters", "FILE",
                 "A report of Nsight Compute, or its CSV, to join to the trace or read alone",
                 adds_name(counter_paths_));
}

void TraceInput::declare_peaks(Options& options) {
  options.parsed("--peak-tflops", "N",
                 "One GPU's peak TFLOP/s (default: its data sheet's, by type)",
                 sets_peak(region_options_.peaks.flops, 1e12));
  options.parsed("--peak-bandwidth", "GB/S", "One GPU's peak memory bandwidth, in GB/s",
                 sets_peak(region_options_.peaks.bytes, 1e9));
}

std::vector<KernelCounters> TraceInput::read_counters() const {
  std::vector<KernelCounters> launches;
  for (const std::string& path : counter_paths_)
    std::ranges::move(storage::read_counters(path), std::back_inserter(launches));
  return launches;
}

Trace TraceInput::load_counters_alone() const {
  analysis::Selection rest = selection_;
  rest.kernels.clear();
  if (!rest.is_everything())
    fail("counters have no timeline, so only --kernel selects from them; name a trace too");
  std::vector<KernelCounters> launches = read_counters();
  std::erase_if(launches, [&](const KernelCounters& launch) {
    const auto matches = [&](auto& text) { return matches_kernel(text, demangle(launch.name)); };
    return !selection_.kernels.empty() && std::ranges::none_of(selection_.kernels, matches);
  });
  if (launches.empty()) fail("--kernel matches no kernel in {}", join(counter_paths_, ", "));
  return analysis::trace_of_counters(std::move(launches));
}

void TraceInput::name_communication(Trace& trace) const {
  trace.communication_patterns = communication_;
  for (const std::string& pattern : trace.parts.has(kKernel) ? communication_ : Words()) {
    const auto matches = [&](StringId id) { return matches_kernel(pattern, trace.strings[id]); };
    // Not an error: one list may serve many programs.
    if (filtered(trace.strings.ids(), matches).empty())
      warn("--communication '{}' matches no kernel", pattern);
  }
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
  if (takes_counters_) {
    append(counter_paths_, filtered(paths_, storage::holds_counters));
    std::erase_if(paths_, [this](const std::string& path) { return holds(counter_paths_, path); });
    if (paths_.empty()) paths_ = counter_paths_;
  }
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
  for (const std::string& counters : counter_paths_) {
    if (std::filesystem::equivalent(path, counters, ignored))
      fail("{} has the counters that are being read; choose another name with -o", path);
  }
}

void TraceInput::check_selection() const {
  if (has_nsys_filter_ && has_own_window_)
    fail("--from and --to cannot be given with --filter-time or --filter-nvtx; use one kind");
  if (!selection_.window_range.empty() && selection_.window != kAllTime)
    warn_once({{Severity::kWarning, "", "--filter-nvtx replaces --filter-time, as in nsys"}});
  if (selection_.window.is_nothing())
    fail("{}",
         has_nsys_filter_ ? "--filter-time starts after its end" : "--from is later than --to");
  if (selection_.warm_up && selection_.warm_up->region.empty() && selection_.regions.empty())
    fail("--skip-first needs a region; write it like 'step *:3', or add --region");
}

Trace TraceInput::load(const Parts& parts) {
  check_selection();
  return has_only_counters() ? load_counters_alone() : load_selected(paths(), parts, false);
}

std::unique_ptr<storage::OpenTrace> TraceInput::open(const Parts& loaded, const Parts& scanned,
                                                     const std::function<void(Reader&)>& scan) {
  if (!is_one_whole_file() || has_counters()) {
    auto trace = std::make_unique<storage::OpenTrace>(load(loaded | scanned));
    scan(trace->reader());
    return trace;
  }
  check_selection();
  const Progress progress(reading(paths()));
  auto file = std::make_unique<storage::OpenTrace>(paths().front(), import_options_);
  file->load(file->is_in_memory() ? loaded | scanned : loaded);
  scan(file->reader());
  if (file->needs_full_check() && !scanned.includes(kAsStored)) {
    file->start_again();
    file->load(loaded | kHealthParts);
    scan(file->reader());
  }
  Trace& trace = file->finish();
  name_communication(trace);
  warn_of_damage(trace, false);
  return file;
}

void TraceInput::save(const File& file) {
  open({}, kAsStored, [&](Reader& reader) { storage::save_trace(reader, file); });
}

analysis::Digest TraceInput::digest_of(const std::vector<std::string>& paths,
                                       const std::string& step) const {
  if (selection_.while_gpu_idle) fail("--gpu-idle leaves no GPU work to compare; leave it out");
  check_selection();
  check_recovery(paths);
  analysis::RegionOptions options = region_options();
  if (!step.empty()) options.step = step;
  return analysis::make_digest(load_selected(paths, analysis::kDigestParts, true), options);
}

Trace TraceInput::load_selected(const std::vector<std::string>& paths, const Parts& parts,
                                bool is_compared) const {
  LoadWindow window = selection_.load_window();
  // The `ncu` commands of a diagnosis count launches from the start of the run.
  window.keeps_launches =
      !is_compared && parts.includes(analysis::kDiagnosisParts) && !parts.includes(kAsStored);
  // First, since a trace takes longer to read.
  std::vector<KernelCounters> counters =
      is_compared ? std::vector<KernelCounters>() : read_counters();
  const Parts needed = counters.empty() ? parts : parts | kKernelDetails;
  std::optional<Progress> progress(std::in_place, reading(paths));
  Trace trace = storage::load_traces(
      paths, selection_.is_everything() ? needed : needed | kAttribution, import_options_, window);
  progress.reset();
  name_communication(trace);
  if (!counters.empty()) analysis::join_counters(trace, std::move(counters));
  warn_of_damage(trace, is_compared);
  if (selection_.is_everything()) return trace;

  Trace part;
  try {
    const Analysis whole(trace, region_options_);
    analysis::Selection selection = selection_;
    if (selection.slowest && selection.regions.empty()) selection.regions = {main_range(whole)};
    part = analysis::select(whole, std::move(selection));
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
       {".gz", ".json", ".sqlite", ".sql", ".nsys-rep", ".qdrep", ".nvvp", ".nvprof", ".ncu-rep"}) {
    if (path.ends_with(extension)) path.erase(path.size() - extension.size());
  }
  if (has_only_counters() && path.ends_with(".csv")) path.erase(path.size() - 4);
  return paths().size() > 1 ? path + "_merged" : path;
}

}  // namespace gpuprof::cli
