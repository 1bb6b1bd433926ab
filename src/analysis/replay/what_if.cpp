#include "analysis/replay/what_if.h"

#include <charconv>

#include "analysis/core/communication_calls.h"
#include "analysis/replay/obstacles.h"
#include "analysis/selection/selection.h"
#include "base/text/text.h"
#include "model/graphics.h"
#include "model/names/names.h"

namespace gpuprof::analysis::replay {
namespace {

/// Says which parts of each node a speed-up is about.
class SpeedUpMatcher {
 public:
  SpeedUpMatcher(const Analysis& analysis, const SpeedUp& wanted)
      : analysis_(analysis), wanted_(wanted) {
    using enum SpeedUp::Kind;
    const auto mark = [&](StringId name, auto matches) {
      if (names_[name] == kUntried) names_[name] = matches(trace_.strings[name]) ? kYes : kNo;
    };
    const auto is_named = [&](std::string_view name) { return matches_glob(wanted.pattern, name); };
    if (wanted.kind == kHost) {
      for (const Call& call : trace_.calls) mark(call.name, is_named);
      mark_waits(is_named);
    } else if (wanted.kind != kRegion) {
      for (const GpuOp& op : trace_.ops)
        mark(op.name, [&](std::string_view name) { return matches_op(name, op.kind); });
      for (const NamedCall& call : communication_calls(trace_))
        mark(call.name,
             [&](std::string_view name) { return matches_kernel(wanted.pattern, name); });
    }
    const bool names_calls = holds(names_, kYes) || !thread_times_.empty();
    if (wanted.kind == kRegion || (wanted.kind == kHost && !names_calls && !is_all_host_time()))
      mark_ranges();
  }

  /// The matched parts of its lead and of its own time, each from 0 to 1.
  std::pair<double, double> parts_of(const Node& node) const {
    using enum SpeedUp::Kind;
    const bool is_named = names_[node.name] == kYes;
    const PathKind kind = path_kind_of(node);
    switch (wanted_.kind) {
      case kKernel: return {0, is_named && (kind == PathKind::kKernel || kind == PathKind::kGraph)};
      case kCopy: {
        // The driver stages a pageable copy within the call.
        const bool is_staging = node.kind == NodeKind::kWait && node.op != kNone<OpId> &&
                                names_[trace_.ops[node.op].name] == kYes;
        return {
            0, is_staging || (is_named && !node.is_on_host() && trace_.ops[node.op].is_transfer())};
      }
      case kCommunication:
        return {node.mpi_call != StringId{} && names_[node.mpi_call] == kYes,
                is_named && kind == PathKind::kCommunication};
      default: break;
    }
    if (!node.is_on_host())
      return {0, wanted_.kind == kRegion && regions_[analysis_.regions().op_regions[node.op]] != 0};
    if (is_all_host_time()) return {1, 1};
    return {part_within(node, node.lead), is_named ? 1 : part_within(node, node.time)};
  }

 private:
  enum Mark : char { kUntried, kNo, kYes };

  bool is_all_host_time() const {
    return wanted_.kind == SpeedUp::Kind::kHost && wanted_.pattern == "*";
  }

  bool matches_op(std::string_view name, OpKind kind) const {
    if (kind != OpKind::kCopy) return matches_kernel(wanted_.pattern, name);
    constexpr auto kShortNames =
        std::to_array<std::array<std::string_view, 2>>({{"Host-to-Device", "htod h2d"},
                                                        {"Device-to-Host", "dtoh d2h"},
                                                        {"Device-to-Device", "dtod d2d"},
                                                        {"Peer-to-Peer", "ptop p2p"}});
    const std::string pattern = to_lower(wanted_.pattern);
    for (const auto& [label, short_names] : kShortNames) {
      for (const std::string& word : split(short_names, ' ')) {
        if (contains(name, label) && matches_glob(pattern, word)) return true;
      }
    }
    return contains(to_lower(name), pattern) || matches_glob(pattern, to_lower(name));
  }

  void add_time(ThreadId thread, Interval time) {
    thread_times_.resize(trace_.threads.size());
    thread_times_[thread].push_back(time);
  }
  void join_times() {
    process_times_.resize(trace_.processes.size());
    for (const ThreadId thread : thread_times_.ids()) {
      thread_times_[thread] = union_of(std::move(thread_times_[thread]));
      append(process_times_[trace_.process_id(thread)], thread_times_[thread]);
    }
    for (IntervalSet& times : process_times_) times = union_of(std::move(times));
  }

  void mark_waits(auto is_named) {
    if (is_all_host_time()) return;
    DenseMap<StringId, char> matches;
    const auto add = [&](const auto& call) {
      if (matches.get(call.name, [&] { return char{is_named(trace_.strings[call.name])}; }) != 0)
        add_time(call.thread, call.time);
    };
    for (const Call& call : trace_.os_calls) add(call);
    for (const LibraryCall& call : trace_.library_calls) add(call);
    for (const NamedCall& call : communication_calls(trace_)) add(call);
    for (const NamedCall& event : trace_.openacc) add(event);
    join_times();
  }

  void mark_ranges() {
    const RegionTree& tree = analysis_.regions();
    const RegionMarks marks = mark_regions(trace_, {wanted_.pattern}, "--speed-up");
    regions_.resize(tree.regions.size());
    for (const RangeId id : trace_.ranges.ids()) {
      if (marks.ranges[id] == 0) continue;
      add_time(trace_.ranges[id].thread, trace_.ranges[id].time);
      if (tree.range_regions[id] != kNone<RegionId>) regions_[tree.range_regions[id]] = 1;
    }
    for (const RegionId id : regions_.ids()) {
      if (id != kRootRegion && regions_[tree.regions[id].parent] != 0) regions_[id] = 1;
    }
    join_times();
  }

  double part_within(const Node& node, Interval time) const {
    if (thread_times_.empty() || time.start >= time.end) return 0;
    // A helper thread works for the range that its launch is attributed to.
    const bool inherits = !regions_.empty() && node.op != kNone<OpId> &&
                          regions_[analysis_.regions().op_regions[node.op]] != 0;
    Nanos within = overlap(
        inherits ? process_times_[trace_.process_id(node.thread)] : thread_times_[node.thread],
        time);
    if (node.lead_thread != node.thread && !regions_.empty())
      within = std::max(within, overlap(thread_times_[node.lead_thread], time));
    return length_of(within) / length_of(time.duration());
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const SpeedUp& wanted_;
  IdVector<StringId, Mark> names_{trace_.strings.size()};
  IdVector<RegionId, char> regions_;
  IdVector<ThreadId, IntervalSet> thread_times_;
  IdVector<ProcessId, IntervalSet> process_times_;
};

}  // namespace

SpeedUp::SpeedUp(std::string_view text) {
  const size_t colon = text.find(':');
  const size_t equals = text.rfind('=');
  if (colon == std::string_view::npos || equals == std::string_view::npos || equals <= colon + 1)
    fail("'{}' is not KIND:PATTERN=FACTOR, such as 'kernel:*gemm*=2'", text);
  const std::string name = to_lower(trim(text.substr(0, colon)));
  if (!holds(kKinds, name))
    fail("'{}' is not kernel, region, copy, host or communication{}", name,
         suggestion(name, {kKinds.begin(), kKinds.end()}));
  kind = static_cast<Kind>(position_in(kKinds, name));
  pattern = trim(text.substr(colon + 1, equals - colon - 1));
  std::string_view number = trim(text.substr(equals + 1));
  if (number.ends_with('x')) number.remove_suffix(1);
  const auto [end, error] = std::from_chars(number.begin(), number.end(), factor);
  constexpr double kLeastFactor = 0.001;
  if (error != std::errc() || end != number.end() || !(factor >= kLeastFactor))
    fail(
        "'{}' is not a factor from 0.001 up: 2 is twice as fast, 0.5 half as fast, and inf takes "
        "no time",
        text.substr(equals + 1));
}

WhatIf what_if(const Analysis& analysis, const std::vector<SpeedUp>& speed_ups) {
  if (analysis.trace().ops.empty() && has_graphics(analysis.trace()))
    fail("a replay does not model graphics; gpuprof analyze says what limits the frames");
  if (analysis.trace().ops.empty())
    fail("the {} has no GPU work, so there is nothing to replay",
         analysis.trace().is_selection() ? "selection" : "trace");
  if (const auto obstacle = obstacle_to_replay(analysis.trace())) fail("{}", *obstacle);
  // Steps need folded names, and "step 3" needs them as they are.
  RegionOptions options = analysis.options();
  options.fold_numbered_names = false;
  const Analysis unfolded(analysis.trace(), options);
  std::deque<SpeedUpMatcher> matchers;
  for (const SpeedUp& speed_up : speed_ups) matchers.emplace_back(unfolded, speed_up);
  WhatIf result{.matched = std::vector<WhatIf::Matched>(speed_ups.size()),
                .steps = find_steps(analysis)};
  const Edit edit = [&](const Node& node, Timing& timing) {
    for (size_t i = 0; i < matchers.size(); ++i) {
      const auto [lead, own] = matchers[i].parts_of(node);
      WhatIf::Matched& matched = result.matched[i];
      add_to(matched.host_time, to_nanos(lead * length_of(node.lead.duration())));
      add_to(node.is_on_host() ? matched.host_time : matched.gpu_time,
             to_nanos(own * length_of(node.time.duration())));
      if (node.kind == NodeKind::kOp && own > 0) ++matched.ops;
      const double change = 1 / speed_ups[i].factor - 1;
      timing.lead *= 1 + lead * change;
      timing.duration *= 1 + own * change;
    }
  };
  const Schedule schedule(analysis);
  // One graph and one edit, so the edit runs once, on one thread.
  const Forecasts forecasts = Forecaster(schedule, result.steps, SIZE_MAX / 2).run({{edit, true}});
  for (size_t i = 0; i < speed_ups.size(); ++i) {
    const WhatIf::Matched& matched = result.matched[i];
    if (matched.ops > 0 || matched.host_time > Nanos(0)) continue;
    constexpr auto kWhereToLook = std::to_array<std::string_view>(
        {"stats -r cuda_gpu_kern_sum lists the kernels, and NCCL's count as communication",
         "the region has no time between the first launch and the last GPU operation",
         "try HtoD, DtoH, DtoD, PtoP, memset or *", "no thread that drives a GPU spends time in it",
         "it matches NCCL's kernels and their like, peer copies and MPI calls"});
    fail("--speed-up {}:{} matches nothing; {}", SpeedUp::kKinds.at(index_of(speed_ups[i].kind)),
         speed_ups[i].pattern, kWhereToLook.at(index_of(speed_ups[i].kind)));
  }
  const Forecast& forecast = forecasts.edited.front();
  result.measured = forecasts.measured;
  result.replayed = forecasts.replayed;
  result.predicted = to_nanos(length_of(result.replayed) - forecast.saving);
  if (result.steps) result.predicted_step = forecast.median_step(*result.steps);
  result.pace = forecast.pace(
      result.steps && total_length({result.steps->timed().begin(), result.steps->timed().end()}) >
                          result.measured / 2);
  return result;
}

}  // namespace gpuprof::analysis::replay
