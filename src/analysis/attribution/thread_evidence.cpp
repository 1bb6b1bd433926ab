#include "analysis/attribution/thread_evidence.h"

#include "analysis/pytorch/range_names.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

constexpr Nanos kShortestWait = std::chrono::microseconds(50);

bool waits_for_thread(std::string_view call) {
  return call == "futex" ||
         (call.starts_with("pthread_") && contains_any(call, {"wait", "join"})) ||
         (call.starts_with("sem_") && call.ends_with("wait"));
}

/// True if nine tenths of the launches within `span` pass the test, and there are any.
bool nearly_all(const IntervalSet& launches, Interval span, auto test) {
  const std::span within(std::ranges::lower_bound(launches, span.start, {}, &Interval::end),
                         std::ranges::upper_bound(launches, span.end, {}, &Interval::start));
  return !within.empty() && 10 * std::ranges::count_if(within, test) >= 9 * std::ssize(within);
}

/// From a file's flows, and from the sequence numbers in the names that emit_nvtx() gives.
std::set<ThreadPair> find_links(const Trace& trace) {
  std::set<ThreadPair> links;
  trace.for_each<Flow>(kFlow, [&](const Flow& flow) {
    links.insert({flow.thread, flow.end_thread});
  });
  // Each thread counts from zero, so a number is the latest forward operator's.
  DenseMap<std::array<int64_t, 2>, ThreadId> forward;
  for (const RangeId id : ids_by<RangeId>(
           trace.ranges.size(), [&](RangeId each) { return trace.ranges[each].time.start; })) {
    const Range& range = trace.ranges[id];
    const std::string_view name = trace.strings[range.name];
    const size_t at = name.find(", seq = ");
    if (at == std::string_view::npos) continue;
    const std::array<int64_t, 2> key = {index_of(trace.process_id(range.thread)),
                                        sequence_number(name).value_or(-1)};
    if (!contains(name.substr(0, at), "Backward")) {
      forward[key] = range.thread;
    } else if (const ThreadId* caller = forward.find(key)) {
      links.insert({*caller, range.thread});
    }
  }
  return links;
}

}  // namespace

ThreadEvidence::ThreadEvidence(const Trace& trace, const Launches& launches,
                               const RangeIndex& index)
    : trace_(trace), index_(index), threads_(trace.threads.size()), is_launch_(trace.calls.size()) {
  gather_launches(launches);
  rank_by_age();
  gather_waits();
  find_autograd();
  trace_.for_each<Flow>(kFlow, [this](const Flow& flow) { threads_[flow.thread].may_lend = true; });
}

void ThreadEvidence::gather_launches(const Launches& launches) {
  for (const OpId id : trace_.ops.ids()) {
    if (launches[id] == kNone<CallId>) continue;
    is_launch_[index_of(launches[id])] = true;
    // Loaders copy on the streams of the threads that they feed.
    const GpuOp& op = trace_.ops[id];
    if (op.is_transfer()) continue;
    ThreadFacts& thread = threads_[trace_.calls[launches[id]].thread];
    Work& work = thread.streams[op.stream];
    if (work.kernels == 0) thread.gpus.insert(trace_.streams[op.stream].gpu);
    ++thread.kernels;
    ++work.kernels;
    add_to(work.time, op.time.duration());
  }
  for (const CallId id : trace_.calls.ids()) {
    const Call& call = trace_.calls[id];
    if (is_launch(id)) {
      threads_[call.thread].launches.push_back(call.time);
    } else if (call.time.duration() > kShortestWait) {
      threads_[call.thread].waits_for_gpu.push_back(call.time);
    }
  }
  for (ThreadFacts& thread : threads_) {
    thread.launches = union_of(std::move(thread.launches));
    thread.waits_for_gpu = union_of(std::move(thread.waits_for_gpu));
    thread.may_lend = !thread.launches.empty();
  }
}

// Linux numbers threads as they are made, and gives the first the process's own number.
void ThreadEvidence::rank_by_age() {
  const auto age_of = [this](ThreadId id) {
    return is_main(id) ? INT64_MIN : trace_.threads[id].tid;
  };
  IdVector<ProcessId, ThreadId> seniors(trace_.processes.size(), kNone<ThreadId>);
  IdVector<ProcessId, char> has_main(trace_.processes.size());
  for (const ThreadId id : threads_.ids()) {
    ThreadId& senior = seniors[trace_.process_id(id)];
    if (launches(id) && (senior == kNone<ThreadId> || age_of(id) < age_of(senior))) senior = id;
    if (is_main(id)) has_main[trace_.process_id(id)] = 1;
  }
  for (const ThreadId id : threads_.ids()) {
    const ThreadId senior = seniors[trace_.process_id(id)];
    if (senior == kNone<ThreadId>) continue;
    ThreadFacts& thread = threads_[id];
    thread.is_senior = age_of(id) <= age_of(senior);
    thread.is_first = is_main(id) || (id == senior && has_main[trace_.process_id(id)] == 0);
    thread.is_outranked =
        threads_[senior].kernels > thread.kernels && shares_streams(threads_[senior], thread);
  }
}

void ThreadEvidence::gather_waits() {
  DenseMap<StringId, char> is_wait;
  for (const Call& call : trace_.os_calls) {
    const auto classify = [&] {
      return static_cast<char>(waits_for_thread(trace_.strings[call.name]));
    };
    if (threads_[call.thread].is_senior && is_wait.get(call.name, classify) != 0)
      threads_[call.thread].waits.push_back(call.time);
  }
  for (ThreadFacts& thread : threads_) {
    thread.waits = union_of(std::move(thread.waits));
    thread.may_lend |= !thread.waits.empty();
  }
}

// By the names that PyTorch itself gives to the thread, and to the ranges that it starts with.
void ThreadEvidence::find_autograd() {
  std::set<StreamId> autograd_streams;
  for (const ThreadId id : threads_.ids()) {
    const std::span ranges = index_.ranges_of(id);
    const std::string_view first =
        ranges.empty() ? "" : trace_.strings[trace_.ranges[ranges[0]].name];
    threads_[id].is_autograd =
        trace_.strings[trace_.threads[id].name].starts_with("pt_autograd") ||
        contains_any(first, {"autograd::", "Backward0", "Backward1", "Backward, seq"});
    if (!threads_[id].is_autograd) continue;
    for (const auto& [stream, work] : threads_[id].streams) autograd_streams.insert(stream);
  }
  for (ThreadFacts& thread : threads_)
    thread.has_autograd_stream = std::ranges::any_of(
        thread.streams, [&](auto& one) { return autograd_streams.contains(one.first); });
}

bool ThreadEvidence::is_main(ThreadId thread) const {
  return trace_.threads[thread].tid == trace_.process_of(thread).pid;
}

bool ThreadEvidence::launches_during(ThreadId id, Interval time) {
  ThreadFacts& thread = threads_[id];
  thread.hint = partition_point_near(thread.launches, thread.hint,
                                     [&](Interval launch) { return launch.end <= time.start; });
  return thread.hint < thread.launches.size() && thread.launches[thread.hint].start < time.end;
}

bool ThreadEvidence::is_in_quiet_range(ThreadId lender, Interval time) {
  const RangeId range = index_.innermost(lender, time);
  return range != kNone<RangeId> && !launches_during(lender, trace_.ranges[range].time) &&
         !meets(threads_[lender].waits_for_gpu, time);
}

/// A quarter of the borrower's kernels, by number or by time, is enough.
bool ThreadEvidence::shares_streams(const ThreadFacts& lender, const ThreadFacts& borrower) {
  Work shared;
  Nanos all{};
  for (const auto& [stream, work] : borrower.streams) {
    add_to(all, work.time);
    if (!lender.streams.contains(stream)) continue;
    shared.kernels += work.kernels;
    add_to(shared.time, work.time);
  }
  return shared.kernels > 0 && (4 * shared.kernels >= borrower.kernels || shared.time > all / 4);
}

bool ThreadEvidence::shares_gpu(const ThreadFacts& lender, const ThreadFacts& borrower) {
  return std::ranges::any_of(borrower.gpus, [&](GpuId gpu) { return lender.gpus.contains(gpu); });
}

bool ThreadEvidence::is_helped(const ThreadFacts& lender, const ThreadFacts& borrower) {
  // A loader may launch a few kernels on the stream of the thread that it feeds.
  if (!lender.is_first && (lender.is_outranked || 4 * lender.kernels < borrower.kernels))
    return false;
  if (shares_streams(lender, borrower)) return true;
  // Autograd has a thread for each GPU, also for those that the trainer leaves to workers.
  return borrower.is_autograd && lender.kernels > 0 &&
         (lender.has_autograd_stream || (lender.is_first && !shares_gpu(lender, borrower)));
}

ThreadEvidence::Habits ThreadEvidence::find_habits(ThreadId lender_id, ThreadId borrower_id) {
  const ThreadFacts& lender = threads_[lender_id];
  const ThreadFacts& borrower = threads_[borrower_id];
  if (is_main(borrower_id) || lender.is_autograd) return {};
  if (is_helped(lender, borrower)) return {.helps = true};

  // With ranges of its own, and its own streams on the lender's GPU, it is a pipeline beside it.
  const bool has_ranges = !index_.ranges_of(borrower_id).empty();
  const bool only_copies = borrower.kernels == 0 && lender.kernels > 0;
  const bool is_beside = shares_gpu(lender, borrower);
  if (!lender.is_senior || only_copies || (has_ranges && is_beside)) return {};
  Habits habits;
  if (!lender.waits.empty())
    habits.is_waited_for =
        nearly_all(borrower.launches, {lender.waits.front().start, lender.waits.back().end},
                   [&](Interval launch) { return meets(lender.waits, launch); });
  if (!has_ranges && lender.kernels > 0)
    habits.has_quiet_ranges =
        nearly_all(borrower.launches, trace_.table(kRange).span(),
                   [&](Interval launch) { return is_in_quiet_range(lender_id, launch); });
  if (lender.kernels > 0 && !is_beside) {
    const Interval life{borrower.launches.front().start, borrower.launches.back().end};
    habits.is_forked =
        index_.innermost(lender_id, life) != kNone<RangeId> && !launches_during(lender_id, life);
  }
  return habits;
}

Evidence ThreadEvidence::weigh(ThreadPair pair, Interval unit) {
  const Habits habits = habits_.get(pair, [&] { return find_habits(pair[0], pair[1]); });
  if (habits.helps) return Evidence::kHelper;
  if (habits.is_waited_for && meets(threads_[pair[0]].waits, unit)) return Evidence::kWait;
  if (habits.is_forked) return Evidence::kFork;
  return habits.has_quiet_ranges && is_in_quiet_range(pair[0], unit) ? Evidence::kQuietRange
                                                                     : Evidence::kNothing;
}

bool ThreadEvidence::is_linked(ThreadPair pair) {
  if (!links_) links_ = find_links(trace_);
  return links_->contains(pair);
}

}  // namespace gpuprof::analysis
