#include "cli/flags/trace_input.h"

#include <glob.h>

#include <filesystem>

#include "analysis/diagnosis/diagnosis.h"
#include "analysis/kernels/counter_join.h"
#include "analysis/steps/repeated_ranges.h"
#include "base/system/console.h"
#include "base/text/text.h"
#include "model/health/health.h"
#include "model/names/names.h"
#include "record/recovery/recovery.h"
#include "storage/import/ncu/ncu_files.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::cli {
namespace {

std::string main_range(const Analysis& analysis) {
  const auto units = analysis::find_repeated_ranges(analysis, analysis::kFewestSteps);
  if (units.empty()) fail("--slowest needs a range that repeats; name one with --region");
  notice("--slowest takes instances of \"{}\"; --region names others", units.front().name);
  return units.front().name;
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

}  // namespace

Words expand_pattern(const std::string& argument) {
  if (path_exists(argument) || argument.find_first_of("*?[") == std::string::npos)
    return {argument};
  glob_t found{};
  glob(argument.c_str(), 0, nullptr, &found);
  Words paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (paths.empty()) fail("no file matches '{}'", argument);
  return paths;
}

Words files_of_job(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored) || contains(path, ".sqlite.partial"))
    return {path};
  Words files = storage::traces_in(path, true);
  if (files.empty()) fail("the folder {} holds no trace; name its files, or a pattern", path);
  return files;
}

Words traces_of(const std::string& path) {
  return files_of_job(path) == Words{path} ? Words{path} : storage::traces_in(path, false);
}

Words notes_on_remains(const std::string& path) {
  const Words traces = traces_of(path);
  const std::set kept(traces.begin(), traces.end());
  return mapped(
      filtered(files_of_job(path), [&](const std::string& file) { return !kept.contains(file); }),
      [](const std::string& file) {
        return fmt::format("left out: {} is named like the traces, but does not start like one",
                           file);
      });
}

analysis::RegionOptions TraceInput::region_options() const {
  analysis::RegionOptions options = region_options_;
  options.selects_kernels = !selection_.kernels.empty() || !selection_.streams.empty();
  options.selects_time = selection_.window != kAllTime || !selection_.window_range.empty();
  return options;
}

void TraceInput::fold_unless_told() { region_options_.fold_numbered_names |= !folds_as_told_; }

void TraceInput::warn_once(std::vector<Diagnostic> notes, bool is_of_job) const {
  const std::lock_guard lock(warned_mutex_);
  std::erase_if(notes,
                [this](const Diagnostic& note) { return !warned_.insert(note.text()).second; });
  for (const Diagnostic& note : notes) warnings_.push_back(note.text());
  if (is_quiet_) return;
  is_of_job ? record::print_diagnostics(notes, "gpuprof analyze -f json")
            : record::print_diagnostics(notes);
}

std::vector<std::string> TraceInput::take_warnings() const {
  const std::lock_guard lock(warned_mutex_);
  return std::exchange(warnings_, {});
}

void TraceInput::warn_of_damage(const Trace& trace, bool names_files) const {
  std::vector<Diagnostic> notes;
  for (const Recording& recording : trace.recordings)
    append(notes, trace.notes_on_results(recording, names_files));
  warn_once(std::move(notes));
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
      warn_once({{Severity::kWarning, "",
                  fmt::format("--communication '{}' matches no kernel", pattern)}});
  }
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

const std::vector<std::string>& TraceInput::files() {
  if (!files_.empty()) return files_;
  return files_ = for_each_path(traces_of);
}

void TraceInput::warn_of_remains() {
  warn_once(mapped(for_each_path(notes_on_remains), [](const std::string& note) {
    return Diagnostic{Severity::kWarning, "", note};
  }));
}

Words TraceInput::for_each_path(Words (*list)(const std::string&)) {
  Words all;
  for (const std::string& argument : paths()) {
    for (const std::string& path : expand_pattern(argument)) append(all, list(path));
  }
  return all;
}

void TraceInput::check_is_not_read(const std::string& path) {
  std::error_code ignored;
  for (const std::string& trace : files()) {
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
  warn_of_remains();
  if (has_only_counters()) return load_counters_alone();
  // What a crashed rank left keeps its place, as when the files are read one by one.
  const Words all = for_each_path(files_of_job);
  const std::set kept(files().begin(), files().end());
  const auto places =
      filtered(IdRange<int64_t>(all.size()), [&](int64_t i) { return kept.contains(all[i]); });
  const bool has_remains = places.size() == files().size() && places.size() < all.size();
  return load_selected(files(), parts, false, has_remains ? places : std::span<const int64_t>());
}

std::unique_ptr<storage::OpenTrace> TraceInput::open(const Parts& loaded, const Parts& scanned,
                                                     const std::function<void(Reader&)>& scan) {
  if (!is_one_whole_file() || has_counters()) {
    auto trace = std::make_unique<storage::OpenTrace>(load(loaded | scanned));
    scan(trace->reader());
    return trace;
  }
  check_selection();
  warn_of_remains();
  const Progress progress(reading(files()));
  auto file = std::make_unique<storage::OpenTrace>(files().front(), import_options_);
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
                                bool is_compared, std::span<const int64_t> places) const {
  LoadWindow window = selection_.load_window();
  // The `ncu` commands of a diagnosis count launches from the start of the run.
  window.keeps_launches =
      !is_compared && parts.includes(analysis::kDiagnosisParts) && !parts.includes(kAsStored);
  // First, since a trace takes longer to read.
  std::vector<KernelCounters> counters =
      is_compared ? std::vector<KernelCounters>() : read_counters();
  const Parts needed = counters.empty() ? parts : parts | kKernelDetails;
  std::optional<Progress> progress(std::in_place, reading(paths));
  Trace trace =
      storage::load_traces(paths, selection_.is_everything() ? needed : needed | kAttribution,
                           import_options_, window, places);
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
  // Beside the folder, so that what is written does not pass for one of its ranks.
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    return std::filesystem::canonical(path).string() + "_merged";
  path = files().front();
  for (const std::string_view extension :
       {".gz", ".json", ".sqlite", ".sql", ".nsys-rep", ".qdrep", ".nvvp", ".nvprof", ".ncu-rep"}) {
    if (path.ends_with(extension)) path.erase(path.size() - extension.size());
  }
  if (has_only_counters() && path.ends_with(".csv")) path.erase(path.size() - 4);
  return files().size() > 1 ? path + "_merged" : path;
}

}  // namespace gpuprof::cli
