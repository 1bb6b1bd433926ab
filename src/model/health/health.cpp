#include "model/health/health.h"

#include "base/text/text.h"
#include "model/names/signatures.h"

namespace gpuprof {
namespace {

using namespace std::chrono_literals;

/// The GPU's clock is fitted to the host's, and old traces round both to microseconds.
constexpr Nanos kClockError = 100us;

std::string operations(uint64_t count) { return counted(count, "GPU operation"); }

std::string label_of(const Trace& trace, const GpuOp& op) {
  constexpr size_t kWidth = 60;
  return fmt::format("{} (stream {}, correlation id {})",
                     shorten_signature(printable(trace.strings[op.name]), kWidth),
                     trace.streams[op.stream].number, static_cast<uint64_t>(op.correlation));
}

void note_left_out(Trace& trace, const char* code, const std::vector<OpId>& ops,
                   std::string_view fate) {
  if (ops.empty()) return;
  note_fault(trace.recordings.front(), code, ops.size(), trace.ops.size(),
             fmt::format("{} {}; the first is {}", operations(ops.size()), fate,
                         label_of(trace, trace.ops[ops[0]])));
}

/// Gives those that are to be left out, in order.
std::vector<OpId> check_dates(Trace& trace, const Launches& launches) {
  const auto lead_of = [&](OpId id) {
    return launches[id] == kNone<CallId>
               ? Nanos(0)
               : trace.calls[launches[id]].time.start - trace.ops[id].time.start;
  };
  std::vector<OpId> suspects;
  Nanos first_start = Nanos::max();
  size_t far_early = 0;
  bool is_any_early = false;
  for (const OpId id : trace.ops.ids()) {
    const Nanos start = trace.ops[id].time.start;
    const Nanos lead = lead_of(id);
    if (start == Nanos(0) || lead > kClockError) suspects.push_back(id);
    if (start != Nanos(0)) first_start = std::min(first_start, start);
    if (start != Nanos(0) && lead > kLargestDrift) ++far_early;
    is_any_early |= start != Nanos(0) && lead > kClockError;
  }
  // Then it is the whole clock that is off, and durations still hold.
  const bool is_shifted = 2 * far_early > trace.ops.size();
  std::vector<OpId> misdated;
  std::vector<OpId> early;
  for (const OpId id : suspects) {
    const Interval time = trace.ops[id].time;
    // A converted trace counts from its first event, which may well be an operation: one with no
    // launch, or one of several that are early.
    const bool is_first_event =
        launches[id] == kNone<CallId>
            ? first_start == Nanos::max() || first_start < 60s
            : time.end > Nanos(0) &&
                  (lead_of(id) <= 1ms || (is_any_early && time.end < lead_of(id)));
    const bool is_at_zero = time.start == Nanos(0) && !is_first_event &&
                            (launches[id] == kNone<CallId> || lead_of(id) > Nanos(0));
    if (is_at_zero || (lead_of(id) > kLargestDrift && !is_shifted)) {
      misdated.push_back(id);
    } else if (lead_of(id) > kClockError) {
      early.push_back(id);
    }
  }
  note_left_out(trace, "misdated", misdated,
                "dated at zero, or over a second before the launch, left out");
  if (!early.empty()) {
    // Gates rest on durations, which a shifted clock leaves as they are.
    note_fault(trace.recordings.front(), "before-launch", early.size(), UINT64_MAX,
               fmt::format("{} dated up to {} before the launch: the GPU's clock and the host's "
                           "disagree, so the causes of idle time may be wrong",
                           operations(early.size()),
                           human_duration(lead_of(std::ranges::max(early, {}, lead_of)))));
  }
  return misdated;
}

bool is_duplicate_of(const Trace& trace, const GpuOp& op, const GpuOp& other) {
  return op.correlation == other.correlation && op.correlation != Correlation{} &&
         op.time == other.time && op.time.duration() > Nanos(0) && op.kind == other.kind &&
         op.name == other.name && graph_node_of(trace, op) == graph_node_of(trace, other) &&
         (!op.is_transfer() || trace.transfer(op).bytes == trace.transfer(other).bytes);
}

std::vector<OpId> check_duplicates(Trace& trace, const std::vector<OpId>& in_order) {
  IdVector<StreamId, GpuOp> last_ops(trace.streams.size());
  std::vector<OpId> repeated = filtered(in_order, [&](OpId id) {
    const GpuOp& op = trace.ops[id];
    return is_duplicate_of(trace, op, std::exchange(last_ops[op.stream], op));
  });
  note_left_out(trace, "duplicate", repeated, "left out as the copy of another");
  return repeated;
}

/// Gives the operations that nothing can have held up for so long: those that run long after later
/// launches of their stream, and a few that come after a long silence at the trace's end.
std::vector<OpId> check_delays(Trace& trace, const std::vector<OpId>& in_order, bool is_whole) {
  const Launches& launches = *trace.launches;
  IdVector<StreamId, OpId> last_ops(trace.streams.size(), kNone<OpId>);
  Interval active = trace.table(kCudaCall).span();
  std::vector<OpId> late;
  for (size_t i = 0; i < in_order.size(); ++i) {
    const OpId id = in_order[i];
    const GpuOp& op = trace.ops[id];
    if (launches[id] != kNone<CallId>) {
      OpId& last = last_ops[op.stream];
      const bool was_overtaken =
          last != kNone<OpId> && op.time.start - trace.ops[last].time.end > kLargestDrift &&
          trace.calls[launches[id]].time.end < trace.calls[launches[last]].time.start &&
          graph_node_of(trace, op) == 0;
      const bool is_stray = is_whole && 2 * i > in_order.size() &&
                            op.time.start - active.end > std::max(kLargestDrift, active.duration());
      if (was_overtaken || is_stray) {
        late.push_back(id);
        continue;
      }
      last = id;
    }
    active.include(op.time);
  }
  note_left_out(
      trace, "misdated", late,
      "dated over a second after later work of the stream, or after all other events, left out");
  return late;
}

void leave_out(Trace& trace, const std::vector<OpId>& ops) {
  if (ops.empty()) return;
  for (const OpKind kind : kOpKinds) {
    std::vector<bool> is_left_out(trace.table(kind_of(kind)).size());
    for (const OpId id : ops) {
      if (trace.ops[id].kind == kind) is_left_out[trace.ops[id].row] = true;
    }
    if (std::count(is_left_out.begin(), is_left_out.end(), true) == 0) continue;
    size_t first = 0;
    trace.rewrite(kind_of(kind), [&](Batch& batch) {
      const size_t offset = std::exchange(first, first + batch.size);
      batch.filter([&](size_t row) { return !is_left_out[offset + row]; });
    });
  }
  trace.list_ops();
}

void check_zero_durations(Trace& trace) {
  const uint64_t count = std::count_if(trace.ops.begin(), trace.ops.end(), [](const GpuOp& op) {
    return op.kind == OpKind::kKernel && takes_no_time(op.time);
  });
  note_fault(trace.recordings.front(), "impossible-duration", count, trace.kernels.size(),
             counted(count, "kernel") + " with a duration of zero, so GPU time is too low");
}

/// A stream runs one thing at a time, so an operation cannot outlast several that came after it.
void check_durations(Trace& trace, const std::vector<OpId>& in_order) {
  struct Spanning {
    Interval time = Interval::nothing();
    Correlation correlation{};
    OpId op{};
    uint64_t later = 0;
    /// Until the first of those starts.
    Nanos room{};
  };
  IdVector<StreamId, Spanning> latest(trace.streams.size());
  std::vector<Spanning> impossible;
  const auto close = [&](const Spanning& last) {
    if (last.later >= 2 || (last.later == 1 && last.time.duration() - last.room > 100ms))
      impossible.push_back(last);
  };
  Nanos all_time{};
  for (const OpId id : in_order) {
    const GpuOp& op = trace.ops[id];
    add_to(all_time, op.time.duration());
    Spanning& last = latest[op.stream];
    // A graph's branches run side by side, and migrations are on no stream.
    if (lies_well_within(op.time, last.time)) {
      if (op.correlation == last.correlation || is_migration(trace, op)) continue;
      if (last.later++ == 0) last.room = op.time.start - last.time.start;
    } else if (op.time.end > last.time.end && !is_migration(trace, op)) {
      close(std::exchange(last, {op.time, op.correlation, id}));
    }
  }
  std::ranges::for_each(latest, close);
  if (impossible.empty()) return;
  const auto length_of = [](const Spanning& one) { return one.time.duration(); };
  const Spanning worst = std::ranges::max(impossible, {}, length_of);
  // One that is only somewhat too long leaves the figures in proportion.
  const auto wild_length = [&](const Spanning& one) {
    return length_of(one) / 10 > one.room ? length_of(one) : Nanos(0);
  };
  const bool matters = total_time(impossible, wild_length) >= all_time / 100;
  note_fault(
      trace.recordings.front(), "impossible-duration", impossible.size(), matters ? 0 : UINT64_MAX,
      fmt::format("{} with a duration that cannot be, kept in all figures: {} lasts {}, and "
                  "spans {} of its stream",
                  operations(impossible.size()), label_of(trace, trace.ops[worst.op]),
                  human_duration(length_of(worst)), counted(worst.later, "later operation")));
}

}  // namespace

void check_health(Trace& trace, Interval window) {
  const bool has_launches = trace.parts.has(kKernel) && trace.parts.has(kCudaCall);
  if (has_launches) {
    const Launches& launches = trace.launches.emplace(find_launches(trace));
    // A saved selection has calls without their work on purpose.
    if (!trace.recordings.front().is_saved_selection()) check_launches(trace, launches, window);
    leave_out(trace, check_dates(trace, launches));
  }
  std::vector<OpId> in_order = ops_by_start(trace);
  std::vector<OpId> misplaced = check_duplicates(trace, in_order);
  if (has_launches) {
    if (!trace.launches) trace.launches = find_launches(trace);
    append(misplaced, check_delays(trace, in_order, window == kAllTime));
  }
  if (!misplaced.empty()) {
    leave_out(trace, misplaced);
    in_order = ops_by_start(trace);
  }
  check_zero_durations(trace);
  check_durations(trace, in_order);
}

}  // namespace gpuprof
