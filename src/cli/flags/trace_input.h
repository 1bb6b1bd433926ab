#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "analysis/compare/digest.h"
#include "analysis/selection/selection.h"
#include "cli/flags/options.h"
#include "output/job/job_summary.h"
#include "storage/import/import.h"

namespace gpuprof::cli {

using analysis::Analysis;

/// The arguments that every reading command shares, and the loading that they ask for.
class TraceInput {
 public:
  /// `last_argument` names one more that the command needs, after the traces.
  void declare(Options& options, const std::string& last_argument = "");
  std::string take_last_argument();

  /// Only the flags, for a command that names its traces in another way.
  void declare_selection(Options& options);
  /// --gpu-idle, for the commands that have something to say without GPU work.
  void declare_gpu_idle(Options& options);

  /// --step, for the commands that find steps.
  void declare_step(Options& options);

  /// --counters, for the commands that use them. They also take such a file in place of a trace.
  void declare_counters(Options& options);
  bool has_counters() { return has_only_counters() || !counter_paths_.empty(); }
  /// Then what is loaded has no events.
  bool has_only_counters() { return paths() == counter_paths_; }

  /// --peak-tflops and --peak-bandwidth, for the commands that rate operators.
  void declare_peaks(Options& options);

  // These three are for after the flags have been parsed.
  void fold_unless_told();
  /// Makes nsys's filters keep only what lies in their time, so that reports agree with its own.
  void filter_as_nsys() { selection_.keeps_to_window = has_nsys_filter_; }
  /// For a command whose own output shows what is wrong with a trace.
  void keep_quiet() { is_quiet_ = true; }

  /// With none given, the newest trace in the current folder.
  const std::vector<std::string>& paths();

  /// The same with each folder's traces in its place.
  const std::vector<std::string>& files();

  /// Replaces what was typed by the files that it stands for.
  void set_paths(std::vector<std::string> paths) {
    paths_ = std::move(paths);
    files_.clear();
  }

  bool selects_some_work() const {
    return selection_.slowest || !selection_.regions.empty() || !selection_.kernels.empty() ||
           !selection_.streams.empty();
  }

  bool is_one_whole_file() { return files().size() == 1 && selection_.is_everything(); }

  bool has_gpu_samples() {
    return !storage::load_traces(files(), kMetrics, import_options_).gpu_metrics.empty();
  }

  /// Throws if writing to `path` would replace one of the traces.
  void check_is_not_read(const std::string& path);

  /// Merges the traces and applies the selection. Also warns of what is lost or damaged.
  Trace load(const Parts& parts);

  /// The same, for a command that needs the events of `scanned` only once: `scan` reads them. They
  /// stay in the file unless they must be selected from or merged.
  std::unique_ptr<storage::OpenTrace> open(const Parts& loaded, const Parts& scanned,
                                           const std::function<void(Reader&)>& scan);

  /// True for a folder or many files, if each can be read by itself for this request.
  bool is_job(const output::JobRequest& request);
  /// Throws if the request or the selection needs all files at once.
  void check_job(const output::JobRequest& request) const;
  /// A file that cannot be read gives a summary that says why.
  output::JobSummary summarize(const std::string& path, uint64_t place,
                               const output::JobRequest& request) const;
  /// Also warns of what is missing or damaged.
  output::WholeJob finish_job(output::JobSummary summary, const output::JobRequest& request) const;
  /// Does both for all files, on all cores.
  output::WholeJob read_job(const output::JobRequest& request);
  /// Nothing if the selection leaves it out. Without a rank of its own, its place is its rank.
  /// Notes in `file` which names of the selection it lacks.
  std::optional<Trace> load_file_of_job(output::JobFile& file, const Parts& parts) const;

  /// What has been warned of since the last call, or would have been but for keep_quiet().
  std::vector<std::string> take_warnings() const;

  /// Writes what is selected as a trace, with every column.
  void save(const File& file);

  /// Loads these traces in the same way, for a command that reads more than one run. A `step`
  /// stands in for --step.
  analysis::Digest digest_of(const std::vector<std::string>& paths,
                             const std::string& step = "") const;

  analysis::RegionOptions region_options() const;

  /// The first trace's path without its extensions.
  std::string stem();

 private:
  /// Joins what `list` gives for each path, with the patterns expanded.
  Words for_each_path(Words (*list)(const std::string&));
  void warn_of_remains();
  void check_selection() const;
  std::vector<KernelCounters> read_counters() const;
  Trace load_counters_alone() const;
  void name_communication(Trace& trace) const;
  void warn_of_damage(const Trace& trace, bool names_files) const;
  void warn_once(std::vector<Diagnostic> notes, bool is_of_job = false) const;
  Trace load_selected(const std::vector<std::string>& paths, const Parts& parts, bool is_compared,
                      std::span<const int64_t> places = {}) const;
  std::optional<std::string> obstacle_to_job(const output::JobRequest& request) const;

  std::vector<std::string> paths_;
  std::vector<std::string> files_;
  std::vector<std::string> counter_paths_;
  bool takes_counters_ = false;
  bool are_paths_checked_ = false;
  storage::ImportOptions import_options_;
  analysis::Selection selection_;
  analysis::RegionOptions region_options_{
      .warn = [this](const Diagnostic& note) { warn_once({note}); }};
  std::vector<std::string> communication_;
  bool has_own_window_ = false;
  bool has_nsys_filter_ = false;
  bool folds_as_told_ = false;
  bool is_quiet_ = false;
  mutable std::mutex warned_mutex_;
  mutable std::set<std::string> warned_;
  mutable std::vector<std::string> warnings_;
};

/// The files that a quoted pattern matches, or else the argument itself.
Words expand_pattern(const std::string& argument);
/// A folder's traces, or else the path itself.
Words traces_of(const std::string& path);
/// The same, with the files that crashed ranks may have left, so that each keeps its place.
Words files_of_job(const std::string& path);
/// A warning for each of those that traces_of() leaves out.
Words notes_on_remains(const std::string& path);

}  // namespace gpuprof::cli
