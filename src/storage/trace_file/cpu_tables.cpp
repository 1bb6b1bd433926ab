#include "storage/trace_file/cpu_tables.h"

#include <algorithm>
#include <numeric>

namespace gpuprof::storage {
namespace {

GlobalId thread_in(Field field) {
  return GlobalId{field.integer(static_cast<int64_t>(kUnknownProcess))};
}

/// A table with a row for each frame of each stack, in any order.
class Callchains {
 public:
  Callchains(const SqliteFile& file, std::string_view table, const StringTable& strings,
             CallStacks& stacks) {
    const std::vector<Entry> entries = read_entries(file, table, strings, stacks);
    // A counting sort by chain, since nsys may write all the innermost frames first.
    std::vector<uint32_t> bounds(ids_.size() + 1);
    for (const Entry& entry : entries) ++bounds[entry.chain];
    std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
    std::vector<Entry> sorted(entries.size());
    for (const Entry& entry : entries) sorted[--bounds[entry.chain]] = entry;

    for (size_t chain = 0; chain < ids_.size(); ++chain) {
      const std::span frames(sorted.begin() + bounds[chain], sorted.begin() + bounds[chain + 1]);
      std::ranges::sort(frames, std::greater(), &Entry::depth);
      StackId stack = kNone<StackId>;
      for (const Entry& entry : frames) stack = stacks.push(stack, entry.frame);
      stacks_.push_back(stack);
    }
  }

  bool empty() const { return stacks_.empty(); }

  StackId operator[](int64_t id) const {
    const auto chain = ids_.find(id);
    return chain ? stacks_[*chain] : kNone<StackId>;
  }

 private:
  struct Entry {
    uint32_t chain;
    uint32_t depth;
    FrameId frame;
  };

  std::vector<Entry> read_entries(const SqliteFile& file, std::string_view table,
                                  const StringTable& strings, CallStacks& stacks) {
    TableScan scan(file, table);
    const Field id = scan["id"];
    const Field symbol = scan["symbol"];
    const Field module = scan["module"];
    const Field in_kernel = scan["kernelMode"];
    const Field unresolved = scan["unresolved"];
    const Field special = scan["specialEntry"];
    const Field depth = scan["stackDepth"];
    std::vector<Entry> entries;
    entries.reserve(file.estimate_rows(table));
    DenseMap<std::array<int64_t, 3>, FrameId> frames;
    while (scan.next()) {
      const uint32_t flags = (unresolved.integer() != 0 ? kUnresolved : 0U) |
                             (in_kernel.integer() != 0 ? kInKernel : 0U) |
                             (special.integer() != 0 ? kArtificial : 0U);
      const FrameId frame = frames.get({symbol.integer(-1), module.integer(-1), flags}, [&] {
        Frame made{strings[symbol.integer(-1)], strings[module.integer(-1)], flags};
        // nsys leaves specialEntry NULL, and gives a remark as both symbol and module.
        if (made.function == made.module && flags == 0) made.flags = kArtificial;
        return stacks.add_frame(made);
      });
      entries.push_back({ids_.insert(id.integer()), depth.u32(), frame});
    }
    return entries;
  }

  DenseIndex<int64_t> ids_;
  std::vector<StackId> stacks_;
};

/// Some nsys exports number the chains from 1 but refer to them from 0, which would give each call
/// the stack of the call before. There, a row that exists only to carry a stack refers to none.
bool counts_chains_from_zero(const SqliteFile& file, const Callchains& chains) {
  if (chains[0] != kNone<StackId> || file.has_table("GPUPROF_META")) return false;
  TableScan scan(file, "CUPTI_ACTIVITY_KIND_RUNTIME");
  const Field event_class = scan["eventClass"];
  const Field chain = scan["callchainId"];
  while (scan.next()) {
    if (static_cast<CallClass>(event_class.integer()) == CallClass::kBacktrace &&
        chain.integer(-1) == 0)
      return true;
  }
  return false;
}

/// nsys gives a stack a row of its own, which is a little longer than the call that it repeats.
void take_times_of_calls(const SqliteFile& file, const TableScope& scope,
                         const std::vector<size_t>& repeats, std::vector<Backtrace>& backtraces) {
  const auto key = [](GlobalId thread, auto correlation) {
    return std::array{static_cast<int64_t>(thread), static_cast<int64_t>(correlation)};
  };
  DenseMap<std::array<int64_t, 2>, size_t> positions;
  for (const size_t position : repeats) {
    const Call& call = backtraces[position];
    positions[key(scope.threads[index_of(call.thread)], call.correlation)] = position;
  }
  TableScan scan(file, "CUPTI_ACTIVITY_KIND_RUNTIME");
  const Field start = scan["start"];
  const Field end = scan["end"];
  const Field event_class = scan["eventClass"];
  const Field thread = scan["globalTid"];
  const Field correlation = scan["correlationId"];
  while (scan.next()) {
    const auto call_class = static_cast<CallClass>(event_class.integer());
    const size_t* position = positions.find(key(thread_in(thread), correlation.integer()));
    if (position == nullptr || call_class == CallClass::kBacktrace) continue;
    Call& call = backtraces[*position];
    const Interval time{Nanos(start.integer()), Nanos(end.integer())};
    if (!is_plausible(time) || !call.time.contains(time)) continue;
    call.time = time;
    call.is_driver = call_class == CallClass::kDriver;
  }
}

/// What a thread does after it leaves its CPU; nothing if it is gone.
std::optional<ThreadState> state_after_switch(StoredThreadState stored) {
  using enum StoredThreadState;
  switch (stored) {
    case kTerminated: return std::nullopt;
    case kRunning:
    case kUnscheduled: return ThreadState::kPreempted;
    case kInterruptible:
    case kUninterruptible:
    case kStopped:
    case kWaiting:
    case kOsRuntime: return ThreadState::kBlocked;
    default: return ThreadState::kOffCpu;
  }
}

}  // namespace

void read_cpu_samples(const SqliteFile& file, const StringTable& strings, TableScope& scope,
                      Trace& trace) {
  const Callchains chains(file, "SAMPLING_CALLCHAINS", strings, trace.stacks);
  TableScan scan(file, "COMPOSITE_EVENTS");
  const Field id = scan["id"];
  const Field start = scan["start"];
  const Field cpu = scan["cpu"];
  const Field thread = scan["globalTid"];
  const Field cycles = scan["cpuCycles"];
  while (scan.next()) {
    // Rows with no cycles are the stacks of threads that were leaving their CPU.
    if (cycles.integer(1) == 0) continue;
    const Nanos time(start.integer(INT64_MAX));
    if (!is_plausible({time, time})) {
      ++scope.bad_rows;
      continue;
    }
    trace.cpu_samples.push_back({{time, time},
                                 id_at<ThreadId>(scope.threads.insert(thread_in(thread))),
                                 chains[id.integer()],
                                 cpu.u32()});
  }
}

void read_backtraces(const SqliteFile& file, const StringTable& strings, TableScope& scope,
                     Trace& trace) {
  const Callchains chains(file, "CUDA_CALLCHAINS", strings, trace.stacks);
  if (chains.empty()) return;
  TableScan scan(file, "CUPTI_ACTIVITY_KIND_RUNTIME");
  const Field start = scan.required("start");
  const Field end = scan.required("end");
  const Field event_class = scan["eventClass"];
  const Field thread = scan["globalTid"];
  const Field correlation = scan["correlationId"];
  const Field name = scan["nameId"];
  const Field result = scan["returnValue"];
  const Field chain = scan["callchainId"];
  const int64_t shift = counts_chains_from_zero(file, chains) ? 1 : 0;
  std::vector<size_t> repeats;
  while (scan.next()) {
    const StackId stack = chain.is_null()
                              ? kNone<StackId>
                              : chains[std::min(chain.integer(), INT64_MAX - shift) + shift];
    const Interval time{Nanos(start.integer()), Nanos(end.integer())};
    if (stack == kNone<StackId> || !is_plausible(time)) continue;
    const auto call_class = static_cast<CallClass>(event_class.integer());
    if (call_class == CallClass::kBacktrace) repeats.push_back(trace.backtraces.size());
    trace.backtraces.push_back(
        {{time, static_cast<Correlation>(correlation.integer()),
          id_at<ThreadId>(scope.threads.insert(thread_in(thread))), strings[name.integer()],
          static_cast<int32_t>(result.integer()), call_class == CallClass::kDriver},
         stack});
  }
  if (!repeats.empty()) take_times_of_calls(file, scope, repeats, trace.backtraces);
}

std::vector<ThreadSpan> read_thread_spans(const SqliteFile& file, Nanos end, TableScope& scope) {
  struct Switch {
    Nanos time;
    uint32_t cpu;
    std::optional<ThreadState> state;
  };
  TableScan scan(file, "SCHED_EVENTS");
  const Field start = scan["start"];
  const Field cpu = scan["cpu"];
  const Field is_in = scan["isSchedIn"];
  const Field thread = scan["globalTid"];
  const Field stored = scan["threadState"];
  const bool is_ours = file.has_table("GPUPROF_META");
  std::vector<std::vector<Switch>> threads;
  while (scan.next()) {
    Switch change{Nanos(start.integer(INT64_MAX)), cpu.u32(), ThreadState::kRunning};
    if (!is_plausible({change.time, change.time})) {
      ++scope.bad_rows;
      continue;
    }
    if (is_in.integer() == 0) {
      change.state = is_ours && stored.is_null()
                         ? std::nullopt
                         : state_after_switch(static_cast<StoredThreadState>(stored.integer()));
    }
    const uint32_t index = scope.threads.insert(thread_in(thread));
    threads.resize(scope.threads.size());
    threads[index].push_back(change);
    end = std::max(end, change.time);
  }

  std::vector<ThreadSpan> spans;
  for (size_t index = 0; index < threads.size(); ++index) {
    std::vector<Switch>& changes = threads[index];
    std::ranges::stable_sort(changes, {}, &Switch::time);
    // A thread that left for no known reason and never came back may have exited.
    if (changes.back().state != ThreadState::kOffCpu) changes.push_back({end, 0, std::nullopt});
    for (size_t i = 0; i + 1 < changes.size(); ++i) {
      const Switch& change = changes[i];
      if (change.state && change.time < changes[i + 1].time)
        spans.push_back({{change.time, changes[i + 1].time},
                         id_at<ThreadId>(index),
                         change.cpu,
                         *change.state});
    }
  }
  return spans;
}

}  // namespace gpuprof::storage
