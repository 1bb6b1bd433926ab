// How TraceInput reads a job: one file at a time, to a summary.

#include "base/system/console.h"
#include "base/text/text.h"
#include "cli/flags/trace_input.h"
#include "model/merge.h"

namespace gpuprof::cli {

std::optional<std::string> TraceInput::obstacle_to_job(const output::JobRequest& request) const {
  analysis::Selection rest = selection_;
  rest.regions.clear();
  rest.kernels.clear();
  rest.ranks.clear();
  rest.warm_up.reset();
  if (!rest.is_everything())
    return "a selection other than --rank, --region, --skip-first and --kernel";
  if (!counter_paths_.empty()) return "--counters";
  for (const output::ReportRequest& report : request.reports) {
    if (!output::JobRequest{{report}, request.is_per_rank}.is_supported())
      return fmt::format(
          "report {}{}", report.name,
          request.is_per_rank || report.name.ends_with("_trace") ? "" : " without --per-rank");
  }
  return std::nullopt;
}

bool TraceInput::is_job(const output::JobRequest& request) {
  // Fewer are merged, which gives exact medians and a replay of all their GPUs.
  constexpr size_t kFewestFiles = 8;
  constexpr size_t kMostMergedQuietly = 32;
  if (files().size() < (files() != paths() ? 2 : kFewestFiles)) return false;
  const std::optional<std::string> obstacle = obstacle_to_job(request);
  if (obstacle && files().size() > kMostMergedQuietly)
    notice("{} needs all {} in memory at once", *obstacle, counted(files().size(), "file"));
  return !obstacle;
}

void TraceInput::check_job(const output::JobRequest& request) const {
  check_selection();
  if (const auto obstacle = obstacle_to_job(request))
    fail("{} needs all files in memory at once, so it cannot be had from a job's summaries",
         *obstacle);
}

std::optional<Trace> TraceInput::load_file_of_job(const std::string& path, uint64_t place,
                                                  const Parts& parts) const {
  Trace trace = storage::load_traces(
      {path}, selection_.is_everything() ? parts : parts | kAttribution, import_options_);
  rank_if_unranked(trace, static_cast<int64_t>(place));
  trace.communication_patterns = communication_;
  analysis::Selection selection = selection_;
  std::erase_if(selection.ranks, [&](int64_t rank) {
    return find_by(trace.processes, &Process::rank, rank) == nullptr;
  });
  if (selection.ranks.empty() && !selection_.ranks.empty()) return std::nullopt;
  if (selection.is_everything()) return trace;
  try {
    return analysis::select(Analysis(trace, region_options_), std::move(selection));
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

output::JobSummary TraceInput::summarize(const std::string& path, uint64_t place,
                                         const output::JobRequest& request) const {
  try {
    const std::optional<Trace> trace = load_file_of_job(path, place, request.parts());
    if (!trace) return {{{place, path}}, {}, {}};
    return output::JobSummary::of_file(*trace, region_options(), request, place);
  } catch (const Error& error) {
    return output::JobSummary::of_bad_file(
        path, place, contains(error.what(), path) ? error.what() : path + ": " + error.what());
  }
}

output::WholeJob TraceInput::finish_job(output::JobSummary summary,
                                        const output::JobRequest& request) const {
  output::WholeJob whole(std::move(summary), request, !selection_.ranks.empty());
  for (const int64_t rank : selection_.ranks) {
    const auto has_it = [rank](const output::JobFile& file) { return holds(file.ranks, rank); };
    if (std::ranges::none_of(whole.summary.files, has_it))
      fail("--rank '{}' matches nothing in the files that could be read", rank);
  }
  warn_once(whole.notes);
  return whole;
}

output::WholeJob TraceInput::read_job(const output::JobRequest& request) {
  check_job(request);
  const std::vector<std::string>& all = files();
  output::JobSummary merged;
  std::mutex mutex;
  std::atomic<size_t> done = 0;
  {
    const Progress progress("reading " + counted(all.size(), "trace"),
                            [&done] { return std::to_string(done) + " done"; });
    one_core_each(all.size(), [&](size_t i) {
      output::JobSummary summary = summarize(all[i], i, request);
      const std::lock_guard lock(mutex);
      merged.merge(std::move(summary));
      ++done;
    });
  }
  return finish_job(std::move(merged), request);
}

}  // namespace gpuprof::cli
