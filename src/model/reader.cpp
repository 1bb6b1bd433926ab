#include "model/reader.h"

#include "events/cuda_calls.h"
#include "model/captured_ranges.h"
#include "model/correlation_set.h"
#include "model/graphics.h"
#include "model/nsys/python_marks.h"
#include "model/reshape/subset.h"

namespace gpuprof {
namespace {

/// Reads who made each row of a batch, and for which call.
class RowCalls {
 public:
  static Columns columns(const Kind& kind) {
    return only(kind.find(Role::kStart), kind.find(Role::kEnd), kind.find(Role::kCorrelation),
                Trace::owner_field(kind));
  }

  RowCalls(const Trace& trace, Batch& batch)
      : trace_(trace),
        role_(batch.field(Trace::owner_field(*batch.kind)).role),
        owners_(batch[role_]),
        ids_(batch[Role::kCorrelation]) {}

  void insert(size_t row, CorrelationSet& set) const { set.insert(process(row), ids_[row]); }
  bool is_in(size_t row, const CorrelationSet& set) const {
    return set.contains(process(row), ids_[row]);
  }

 private:
  uint32_t process(size_t row) const { return index_of(trace_.process_id(role_, owners_[row])); }

  const Trace& trace_;
  Role role_;
  std::span<int64_t> owners_;
  std::span<int64_t> ids_;
};

/// What attribution needs in order to explain a window: the events that touch `time`, and those
/// of `calls`.
struct WindowContext {
  Interval time;
  CorrelationSet calls = {};

  void filter(const Trace& trace, Batch& batch) const {
    const bool has_time = batch.kind->has(Role::kStart);
    batch.filter([&, rows = RowCalls(trace, batch), time_of = batch.times()](size_t row) {
      return (has_time && time_of(row).touches(time)) || rows.is_in(row, calls);
    });
  }
};

WindowContext find_context(Reader& reader, Interval window) {
  const Trace& trace = reader.trace();
  const auto for_each_row = [&](const Kind& kind, auto visit, Columns more = 0) {
    reader.scan(kind, RowCalls::columns(kind) | more, kAllTime, [&](Batch& batch) {
      const RowCalls calls(trace, batch);
      const auto time_of = batch.times();
      for (size_t row = 0; row < batch.size; ++row) visit(batch, calls, row, time_of(row));
    });
  };
  // This numbers the processes as a whole load does.
  reader.scan(kCudaCall, RowCalls::columns(kCudaCall), Interval::nothing(), [](Batch&) {});
  CorrelationSet launches;
  CorrelationSet launches_of_window;
  WindowContext context{window};
  DenseMap<int64_t, uint64_t> kernels_of_streams;
  const auto note_op = [&](Batch& batch, const RowCalls& calls, size_t row, Interval time) {
    calls.insert(row, launches);
    if (time.touches(window)) calls.insert(row, launches_of_window);
    if (batch.kind == &kCopy || batch.kind == &kMemset) return;
    // A thinning sample of each stream's kernels shows which threads share it.
    const uint64_t count = kernels_of_streams[batch[Role::kStream][row]]++;
    if (count % (1 + count / 64) == 0) calls.insert(row, context.calls);
  };
  for (const OpKind kind : kOpKinds) for_each_row(kind_of(kind), note_op);
  for_each_row(kCudaCall, [&](Batch&, const RowCalls& calls, size_t row, Interval time) {
    if (calls.is_in(row, launches_of_window)) context.time.include(time);
  });

  // A range can reach far outside. Each thread's nearest launch on either side tells whether it
  // launched anything during such a range.
  struct Nearest {
    Nanos distance = Nanos::max();
    int64_t correlation = 0;
  };
  IdVector<ThreadId, std::array<Nearest, 2>> nearest(trace.threads.size());
  constexpr size_t kThread = kCudaCall.find(Role::kThread);
  constexpr size_t kCorrelation = kCudaCall.find(Role::kCorrelation);
  constexpr size_t kName = kCudaCall.find(Role::kString);
  DenseMap<int64_t, char> is_edge;
  const auto note_call = [&](Batch& batch, const RowCalls& calls, size_t row, Interval time) {
    if (time.touches(context.time)) return calls.insert(row, context.calls);
    if (!calls.is_in(row, launches)) {
      // They tell whether the window lies in a capture, where launches leave no work.
      const int64_t name = batch[kName][row];
      const auto classify = [&] {
        return static_cast<char>(is_capture_edge(trace.strings[id_at<StringId>(name)]));
      };
      if (is_edge.get(name, classify) != 0) calls.insert(row, context.calls);
      return;
    }
    const bool is_after = time.start > context.time.end;
    Nearest& known = nearest[id_at<ThreadId>(batch[kThread][row])][is_after ? 1 : 0];
    const Nanos distance = is_after ? time.start : -time.end;
    if (distance < known.distance) known = {distance, batch[kCorrelation][row]};
  };
  for_each_row(kCudaCall, note_call, only(kName));
  for (const ThreadId thread : nearest.ids()) {
    for (const Nearest& launch : nearest[thread])
      context.calls.insert(index_of(trace.process_id(thread)), launch.correlation);
  }
  return context;
}

/// Threads and processes are numbered as they are met, and reports list them in that order.
std::vector<const Kind*> load_order() {
  std::vector<const Kind*> order = {&kCudaCall, &kOsCall, &kRange, &kMark,      &kKernel,
                                    &kCopy,     &kMemset, &kGraph, &kCpuSample, &kContextSwitch};
  append(order, filtered(kKinds, [&](const Kind* kind) { return !holds(order, kind); }));
  sort_by(order, [](const Kind* kind) { return kind->shape == Shape::kFrame; });
  return order;
}

}  // namespace

void Reader::scan(const Kind& kind, Columns columns, Interval time, const BatchVisitor& visit) {
  const bool is_cut = time != kAllTime && kind.has(Role::kStart);
  // A scan gives what a file would, and no file has the ranges of labels and frames.
  const bool has_derived = &kind == &kRange && trace_.parts.has(kGraphicsFrame);
  if (is_cut) columns |= only(kind.find(Role::kStart), kind.find(Role::kEnd));
  if (has_derived) columns |= only(nvtx::kType);
  trace_.table(kind).scan(columns, [&](Batch& batch) {
    if (is_cut) batch.keep_touching(time);
    if (has_derived)
      batch.filter([types = batch[nvtx::kType]](size_t row) {
        return !Range{.time = {}, .type = id_at<NvtxType>(types[row])}.is_derived();
      });
    visit(batch);
  });
}

void load(Reader& reader, Trace& trace, const Parts& wanted, const LoadWindow& load_window) {
  const Parts parts = wanted.has(kGraphicsFrame) ? wanted | kGraphics : wanted;
  const Interval window = load_window.time;
  const WindowContext context =
      window == kAllTime ? WindowContext{window} : find_context(reader, window);
  for (const Kind* kind : load_order()) {
    if (!parts.has(*kind)) continue;
    if (parts.levels[*kind] == Level::kStored)
      trace.table(*kind).add_extra_fields(reader.extra_fields(*kind));
    const bool is_whole = window == kAllTime || load_window.whole.has(*kind) ||
                          kGraphics.has(*kind) || kind->shape == Shape::kDefinition ||
                          kind->window == WindowPolicy::kSinceLaunch;
    const bool follows_calls = !is_whole && kind->has(Role::kCorrelation);
    const bool follows_stacks = !is_whole && kind->shape == Shape::kFrame;
    const DenseIndex<int64_t> stacks =
        follows_stacks ? callchains_in_use(trace, *kind) : DenseIndex<int64_t>();
    const Interval time = is_whole || follows_calls ? kAllTime : context.time;
    reader.scan(*kind, columns_at(*kind, parts.levels[*kind]), time, [&](Batch& batch) {
      if (follows_calls) context.filter(trace, batch);
      const std::span ids = batch[Role::kCallchain];
      if (follows_stacks)
        batch.filter([&](size_t row) { return stacks.find(ids[row]).has_value(); });
      trace.table(*kind).append(batch);
    });
  }
  if (parts.has(kCapturedRange)) add_captured_ranges(reader, trace);
  trace.parts = parts;
  convert_nsys_python_marks(trace);
  if (parts.has(kGraphicsFrame)) derive_graphics_events(trace);
  trace.list_ops();
  join_events(trace);
}

}  // namespace gpuprof
