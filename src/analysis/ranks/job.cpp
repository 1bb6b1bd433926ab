#include "analysis/ranks/job.h"

#include <set>

#include "base/text/text.h"

namespace gpuprof::analysis::ranks {
namespace {

/// A folder may hold several recordings of each rank, which would pass for peers that never meet.
void drop_repeats(Job& job) {
  std::map<std::tuple<int64_t, uint32_t, std::string>, const RankSummary*> firsts;
  std::vector<char> is_repeat;
  std::optional<std::string> example;
  for (const RankSummary& rank : job.ranks) {
    const RankSummary* first =
        firsts.try_emplace({rank.rank, rank.device, rank.host}, &rank).first->second;
    is_repeat.push_back(static_cast<char>(rank.rank >= 0 && first->file != rank.file));
    if (is_repeat.back() != 0 && !example)
      example = fmt::format("{} and {} are both rank {}", first->path, rank.path, rank.rank);
  }
  if (!example) return;
  size_t next = 0;
  const size_t count =
      std::erase_if(job.ranks, [&](const RankSummary& /*rank*/) { return is_repeat[next++] != 0; });
  job.notes.push_back(
      {Severity::kWarning, "repeated-rank",
       fmt::format("{}; only the first file of each rank is compared, which leaves out {}",
                   *example, counted(count, "file")),
       count});
}

bool are_distinct(const std::vector<RankSummary>& ranks, auto number_of) {
  std::set<int64_t> seen;
  return std::ranges::all_of(ranks, [&](const RankSummary& rank) {
    const auto number = static_cast<int64_t>(number_of(rank));
    return number >= 0 && seen.insert(number).second;
  });
}

void number_ranks(Job& job) {
  std::vector<RankSummary>& ranks = job.ranks;
  sort_by(ranks, [](const RankSummary& rank) {
    return std::tuple(rank.rank, rank.file, rank.device, rank.pid);
  });
  drop_repeats(job);
  if (are_distinct(ranks, [](auto& rank) { return rank.rank; })) return;
  job.counts_gpus = true;
  const bool by_device = are_distinct(ranks, [](auto& rank) { return rank.device; });
  for (size_t i = 0; i < ranks.size(); ++i) {
    ranks[i].rank = by_device ? ranks[i].device : static_cast<int64_t>(i);
    // They were numbers of ranks.
    for (Channel& channel : ranks[i].channels) channel.peer = -1;
  }
  sort_by(ranks, [](const RankSummary& rank) { return rank.rank; });
}

/// Runs of one program can be so alike that their collectives match.
void note_far_clocks(Job& job) {
  constexpr double kFar = 60e9;
  const auto corrections = mapped(
      job.matches.clocks, [](const Clock& clock) { return clock.offset - clock.wall_offset; });
  const double usual = median_of(corrections);
  const auto far = filtered(IdRange<uint32_t>(job.ranks.size()), [&](uint32_t i) {
    return job.ranks[i].wall_clock_origin > 0 && std::abs(corrections[i] - usual) > kFar;
  });
  if (far.empty()) return;
  job.notes.push_back(
      {Severity::kWarning, "far-clock",
       fmt::format("by the wall clock, {} ran {} apart from the others, and may be of another run",
                   job.name_of(far), human_duration(std::abs(corrections[far.front()] - usual))),
       far.size()});
}

}  // namespace

std::string describe_numbers(std::string_view noun, const NumberRanges& ranges) {
  constexpr size_t kMostListed = 6;
  std::vector<std::string> items;
  int64_t unlisted = 0;
  for (const auto& [first, last] : ranges) {
    if (items.size() >= kMostListed) {
      add_to(unlisted, last - first + 1);
    } else if (last > first + 1) {
      items.push_back(fmt::format("{}-{}", first, last));
    } else {
      items.push_back(std::to_string(first));
      if (last > first) items.push_back(std::to_string(last));
    }
  }
  if (unlisted > 0) items.push_back(counted(unlisted, "other"));
  const bool is_one = ranges.size() == 1 && ranges.front().first == ranges.front().second;
  return fmt::format("{}{} {}", noun, is_one ? "" : "s", list_some(items, items.size()));
}

NumberRanges ranges_of(const std::vector<int64_t>& numbers) {
  NumberRanges ranges;
  for (const int64_t number : numbers) {
    if (ranges.empty() || ranges.back().second != number - 1) ranges.emplace_back(number, number);
    ranges.back().second = number;
  }
  return ranges;
}

NumberRanges find_missing_ranks(std::vector<int64_t> numbers, int64_t world_size,
                                std::vector<Diagnostic>& notes) {
  numbers.push_back(world_size);
  std::ranges::sort(numbers);
  NumberRanges missing;
  uint64_t count = 0;
  int64_t next = 0;
  for (const int64_t number : numbers) {
    if (number > next) missing.emplace_back(next, number - 1), count += number - next;
    next = std::max(next, saturating_sum(number, 1));
  }
  if (count > 0)
    notes.push_back({Severity::kWarning, kMissingRankCode,
                     fmt::format("the results lack {}", describe_numbers("rank", missing)), count});
  return missing;
}

std::string list_some(std::vector<std::string> items, size_t most) {
  if (items.size() > most + 1) {
    items[most] = with_separators(static_cast<int64_t>(items.size() - most)) + " more";
    items.resize(most + 1);
  }
  if (items.size() < 2) return join(items, "");
  const std::string last = std::move(items.back());
  items.pop_back();
  return join(items, ", ") + " and " + last;
}

std::vector<std::string> Job::hosts() const {
  DenseIndex<std::string_view> names;
  for (const RankSummary& rank : ranks) {
    if (!rank.host.empty()) names.insert(rank.host);
  }
  return {names.keys().begin(), names.keys().end()};
}

std::string Job::name_of(const std::vector<uint32_t>& places) const {
  return describe_numbers(
      noun(), ranges_of(mapped(places, [this](uint32_t place) { return ranks[place].rank; })));
}

std::vector<Diagnostic> notes_on_ranks(const Job& job, bool is_selection) {
  return filtered(job.notes, [=](const Diagnostic& note) {
    return !is_selection || note.code != kMissingRankCode;
  });
}

Job analyze_job(std::vector<RankSummary> ranks) {
  Job job;
  job.ranks = std::move(ranks);
  number_ranks(job);
  if (!job.counts_gpus && job.ranks.size() > 1)
    job.missing = find_missing_ranks(
        mapped(job.ranks, [](auto& rank) { return rank.rank; }),
        std::ranges::max_element(job.ranks, {}, &RankSummary::world_size)->world_size, job.notes);
  job.matches = match_collectives(job.ranks);
  note_far_clocks(job);
  find_straggler(job);
  return job;
}

}  // namespace gpuprof::analysis::ranks
