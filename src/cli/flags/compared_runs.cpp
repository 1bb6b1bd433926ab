#include "cli/flags/compared_runs.h"

#include "base/system/console.h"
#include "base/text/text.h"

namespace gpuprof::cli {
namespace {

using storage::name_family;

/// For names such as "batch32.1" and "batch64.1".
std::string without_last_number(std::string path) {
  constexpr const char* kDigits = "0123456789";
  const size_t last = path.find_last_of(kDigits);
  if (last == std::string::npos) return path;
  const size_t first = path.find_last_not_of(kDigits, last) + 1;
  return path.erase(first, last + 1 - first);
}

/// The length of the first, if the names are two families, one after the other. Else zero.
size_t first_of_two(const Words& families) {
  Words distinct = families;
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  return distinct.size() == 2 ? std::ranges::count(families, families.front()) : 0;
}

}  // namespace

void ComparedRuns::declare(Options& options) {
  options.parsed("--baseline", "TRACE",
                 "What to compare with: a trace, a folder or a quoted pattern; can be repeated",
                 [this](const std::string& path) { baseline_.push_back(path); });
  options.flag("--runs", are_repeats_,
               "The files on each side are repeats, not ranks; judge with a confidence interval");
}

void ComparedRuns::take_baseline_from(Words& arguments) {
  if (has_baseline() && arguments.empty()) fail("name the new trace after --baseline TRACE");
  if (has_baseline()) return;
  if (arguments.size() < 2) fail("diff needs two traces; write gpuprof diff BASE NEW");
  if (are_repeats_ && parse_integer(arguments.front()) && !path_exists(arguments.front()))
    fail("--runs takes no number; every file of a side is a run");
  size_t count = arguments.size() == 2 ? 1 : first_of_two(mapped(arguments, name_family));
  if (count == 0) count = first_of_two(mapped(arguments, without_last_number));
  if (count == 0) {
    fail(
        "cannot tell which of the {} traces are the base; name each side by a folder or a quoted "
        "pattern, such as 'base*.sqlite', or give --baseline for each base trace",
        arguments.size());
  }
  const auto first_new = arguments.begin() + static_cast<ptrdiff_t>(count);
  baseline_.assign(arguments.begin(), first_new);
  arguments.erase(arguments.begin(), first_new);
}

std::vector<Words> ComparedRuns::files_of(const Words& arguments) const {
  Words paths;
  for (const std::string& argument : arguments) append(paths, expand_pattern(argument));
  for (const std::string& path : paths) {
    for (const std::string& note : notes_on_remains(path)) warn("{}", note);
  }
  if (!are_repeats_) {
    Words ranks;
    for (const std::string& path : paths) append(ranks, traces_of(path));
    return {ranks};
  }
  // One folder holds the repeats. Of several, each holds the ranks of one.
  return mapped(paths.size() == 1 ? traces_of(paths.front()) : paths, traces_of);
}

void ComparedRuns::check_sides(const Words& new_arguments) const {
  if (baseline_.size() != 1 || new_arguments.empty()) return;
  const std::string family = name_family(baseline_.front());
  if (name_family(new_arguments.front()) != family || name_family(new_arguments.back()) == family)
    return;
  const std::string problem = fmt::format(
      "{} is named like the baseline, but is on the new side; quote a pattern after --baseline, or "
      "repeat the flag",
      new_arguments.front());
  if (are_repeats_) throw Error(problem);
  warn("{}", problem);
}

analysis::Runs ComparedRuns::read_baseline(const TraceInput& input) const {
  return has_baseline() ? read(input, files_of(baseline_)) : analysis::Runs();
}

analysis::Runs ComparedRuns::read(const TraceInput& input, const std::vector<Words>& files) const {
  using analysis::kMostRuns;
  if (files.size() > kMostRuns)
    fail("--runs takes up to {} runs a side, and has {}; name fewer", kMostRuns, files.size());
  analysis::Runs runs;
  for (const Words& ranks : files) {
    runs.push_back(input.digest_of(ranks));
    if (files.size() > 1) runs.back().forget_op_durations();
  }
  check_kind(runs);
  return runs;
}

std::optional<std::string> ComparedRuns::doubt_kind(const analysis::Runs& runs) const {
  const analysis::Digest& first = runs.front();
  if (const auto& repeats = first.likely_repeats) {
    return fmt::format("{} and {} look like repeats, but are read as the ranks of one job; {}",
                       repeats->first, repeats->second,
                       are_repeats_ ? "name the files, not their folders" : "pass --runs");
  }
  std::set<std::string> paths;
  for (const analysis::Digest& run : runs) {
    if (run.rank && first.rank && run.rank != first.rank) {
      return fmt::format(
          "{} and {} are of different ranks, but --runs reads them as repeats; put each run's "
          "ranks in a folder of its own",
          first.path, run.path);
    }
    if (!paths.insert(run.path).second)
      return run.path + " is given twice, which makes the runs look steadier than they are";
  }
  return std::nullopt;
}

void ComparedRuns::check_kind(const analysis::Runs& runs) const {
  if (const std::optional<std::string> doubt = doubt_kind(runs)) warn("{}", *doubt);
}

}  // namespace gpuprof::cli
