// How TraceInput reads a job: one file at a time, to a summary.

#include <filesystem>

#include "base/system/console.h"
#include "base/text/text.h"
#include "cli/flags/trace_input.h"
#include "model/reshape/merge.h"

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
  const bool has_folder = std::ranges::any_of(paths(), [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_directory(path, ignored);
  });
  if (files().size() < (has_folder ? 2 : kFewestFiles)) return false;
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

std::optional<Trace> TraceInput::load_file_of_job(output::JobFile& file, const Parts& parts) const {
  const std::string& path = file.path;
  Trace trace = storage::load_traces(
      {path}, selection_.is_everything() ? parts : parts | kAttribution, import_options_);
  rank_if_unranked(trace, static_cast<int64_t>(file.place));
  trace.communication_patterns = communication_;
  // A value need only match in some file. False if none of a list matches in this one.
  const auto keep_matches = [&](auto& values, std::string_view flag, auto check) {
    const size_t given = values.size();
    std::erase_if(values, [&](const auto& value) {
      try {
        return check(value), false;
      } catch (const Error& error) {
        return file.unmatched[fmt::format("{} {}", flag, value)] = error.what(), true;
      }
    });
    return given == 0 || !values.empty();
  };
  analysis::Selection selection = selection_;
  const std::array matches = {
      keep_matches(selection.ranks, "--rank",
                   [&](int64_t rank) {
                     if (find_by(trace.processes, &Process::rank, rank) == nullptr)
                       fail("--rank '{}' matches nothing in the files that could be read", rank);
                   }),
      keep_matches(
          selection.regions, "--region",
          [&](const std::string& name) { analysis::mark_regions(trace, {name}, "--region"); }),
      keep_matches(selection.kernels, "--kernel",
                   [&](const std::string& name) { analysis::mark_kernel_names(trace, {name}); })};
  if (holds(matches, false)) return std::nullopt;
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
    output::JobFile file{place, path};
    const std::optional<Trace> trace = load_file_of_job(file, request.parts());
    return trace ? output::JobSummary::of_file(*trace, region_options(), request, file)
                 : output::JobSummary{{file}, {}, {}};
  } catch (const Error& error) {
    return output::JobSummary::of_bad_file(
        path, place, contains(error.what(), path) ? error.what() : path + ": " + error.what());
  }
}

output::WholeJob TraceInput::finish_job(output::JobSummary summary,
                                        const output::JobRequest& request) const {
  output::WholeJob whole(std::move(summary), request, !selection_.is_everything());
  warn_once(whole.notes, true);
  return whole;
}

output::WholeJob TraceInput::read_job(const output::JobRequest& request) {
  check_job(request);
  const Words all = for_each_path(files_of_job);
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
