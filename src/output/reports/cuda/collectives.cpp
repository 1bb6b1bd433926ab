#include "base/text/text.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

using analysis::Operation;
using analysis::ranks::Job;

/// A rank's collectives of one operation on one communicator.
struct CollectiveTotals {
  uint32_t rank = 0;
  const analysis::ranks::Channel* channel = nullptr;
  int64_t count = 0;
  int64_t matched = 0;
  /// The most ranks that any was seen on.
  int64_t members = 0;
  Nanos time{};
  Nanos waiting{};
  Nanos transfer{};
  /// What the other ranks waited in those that this one came last to.
  Nanos waited_for{};
  std::optional<int64_t> bytes = std::nullopt;
  /// Of those with a size and a match.
  double rated_bytes = 0;
  Nanos rated_time{};
  /// The rank that it waited for longest.
  std::optional<int64_t> awaited = std::nullopt;
};

/// As nccl-tests has it: the bytes that cross a link, for each byte of the array.
double bus_factor(Operation operation, double ranks) {
  if (operation == Operation::kAllReduce) return 2 * (ranks - 1) / ranks;
  return synchronizes(operation) ? (ranks - 1) / ranks : 1;
}

std::vector<CollectiveTotals> total_collectives(const Job& job) {
  std::vector<Nanos> waits(job.matches.instances.size());
  for (uint32_t rank = 0; rank < job.ranks.size(); ++rank) {
    for (uint32_t run = 0; run < job.ranks[rank].runs.size(); ++run)
      add_to(waits[job.matches.of_runs[rank][run]], job.waiting(rank, run));
  }
  std::vector<CollectiveTotals> rows;
  for (uint32_t rank = 0; rank < job.ranks.size(); ++rank) {
    const size_t first = rows.size();
    for (const auto& channel : job.ranks[rank].channels) rows.push_back({rank, &channel});
    std::map<std::pair<uint32_t, uint32_t>, Nanos> waits_by_rank;
    for (uint32_t i = 0; i < job.ranks[rank].runs.size(); ++i) {
      const analysis::ranks::CollectiveRun& run = job.ranks[rank].runs[i];
      const analysis::ranks::Instance& instance =
          job.matches.instances[job.matches.of_runs[rank][i]];
      CollectiveTotals& row = rows[first + run.channel];
      ++row.count;
      add_to(row.time, run.time.duration());
      if (run.bytes >= 0) row.bytes = saturating_sum(row.bytes.value_or(0), run.bytes);
      if (instance.members < 2) continue;
      ++row.matched;
      row.members = std::max<int64_t>(row.members, instance.members);
      add_to(row.waiting, job.waiting(rank, i));
      add_to(row.transfer, instance.transfer);
      add_to(waits_by_rank[{run.channel, instance.last_rank}], job.waiting(rank, i));
      if (instance.last_rank == rank) add_to(row.waited_for, waits[job.matches.of_runs[rank][i]]);
      if (run.bytes < 0) continue;
      row.rated_bytes += static_cast<double>(run.bytes);
      add_to(row.rated_time, instance.transfer);
    }
    std::vector<Nanos> longest(rows.size() - first);
    for (const auto& [key, time] : waits_by_rank) {
      if (time <= longest[key.first]) continue;
      longest[key.first] = time;
      rows[first + key.first].awaited = job.ranks[key.second].rank;
    }
  }
  // A shorter name first, so that numbers are in order.
  sort_by(rows, [](const CollectiveTotals& row) {
    const std::string_view name = row.channel->communicator;
    return std::tuple(name.size(), name, row.channel->operation, row.channel->lane);
  });
  return rows;
}

}  // namespace

Table collectives_table(const std::shared_ptr<const Job>& job) {
  std::vector<CollectiveTotals> rows = total_collectives(*job);
  const auto any = [&](auto test) { return shown_if(std::ranges::any_of(rows, test)); };
  const Audience has_bytes = any([](auto& row) { return row.bytes.has_value(); });
  const std::vector<Column> columns = {
      {"Communicator", kText, 0, any([](auto& row) { return !row.channel->communicator.empty(); })},
      {"Group", kText, 6, any([](auto& row) {
         return !is_one_of(row.channel->label, {"", row.channel->communicator});
       })},
      {"Operation"},
      {"Ranks", kCount, 4},
      {"Rank", kId, 0, shown_if(!job->counts_gpus)},
      {"GPU", kId, 0, shown_if(job->counts_gpus)},
      {"Peer", kId, 1, any([](auto& row) { return row.channel->peer >= 0; })},
      {"Count", kCount, 2},
      {"Matched", kCount, 2, any([](auto& row) { return row.matched < row.count; })},
      {"Bytes", kBytes, 1, has_bytes},
      {"Time", kDuration, 5},
      {"Waiting", kDuration},
      {"Waits Most For", kId},
      {"Others Wait", kDuration, 3},
      {"Transfer", kDuration},
      {"Bus Bandwidth", kRate, 0, has_bytes}};
  const bool is_empty = rows.empty();
  Table table =
      make_table(columns, std::move(rows), [job](const CollectiveTotals& totals, Row& row) {
        const analysis::ranks::Channel& channel = *totals.channel;
        const analysis::ranks::RankSummary& rank = job->ranks[totals.rank];
        const int64_t size = channel.size > 0 ? channel.size : totals.members;
        const bool is_matched = totals.matched > 0;
        row.add(unless_empty(channel.communicator), unless_empty(channel.label),
                analysis::kOperationNames.at(index_of(channel.operation)));
        row.add_if(size > 0, size);
        row.add_if(!job->counts_gpus, rank.rank);
        row.add(job->counts_gpus ? rank.rank : rank.device);
        row.add_if(channel.peer >= 0, channel.peer);
        row.add(totals.count, totals.matched, totals.bytes, totals.time);
        row.add_if(is_matched, totals.waiting);
        row.add(totals.awaited);
        row.add_if(is_matched, totals.waited_for);
        row.add_if(is_matched, totals.transfer);
        row.add_if(totals.rated_time > Nanos(0),
                   1e9 * totals.rated_bytes / static_cast<double>(totals.rated_time.count()) *
                       bus_factor(channel.operation, static_cast<double>(size)));
      });
  const bool is_guessed = std::ranges::any_of(job->ranks, [](const auto& rank) {
    return find_by(rank.channels, &analysis::ranks::Channel::communicator, "") != nullptr;
  });
  table.note =
      is_empty ? "The trace has no communication kernels; --communication names more."
      : job->matches.matched_share == 0
          ? "Waiting and transfer cannot be told apart without the traces of the other ranks."
          : fmt::format(
                "With the clocks aligned, 95% of the kernels end within {} of their collective's "
                "mean.",
                human_duration(job->matches.high_residual));
  if (is_guessed && job->matches.matched_share > 0)
    table.note += " Where no communicator is named, kernels are matched by their times alone.";
  return table;
}

Table collectives(const Analysis& analysis, const ReportOptions& /*options*/) {
  const auto job = std::make_shared<Job>(
      analysis::ranks::analyze_job(analysis::ranks::summarize_ranks(analysis)));
  for (const Diagnostic& note : notes_on_ranks(*job, analysis.trace().is_selection())) {
    if (analysis.options().warn) analysis.options().warn(note);
  }
  return collectives_table(job);
}

}  // namespace gpuprof::output::reports
