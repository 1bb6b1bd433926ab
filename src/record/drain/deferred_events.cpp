#include "record/drain/deferred_events.h"

#include "model/correlation_set.h"
#include "record/python/python_event.h"

namespace gpuprof::record {
namespace {

/// An entry of the log that is not an event: the id of a runtime call.
struct RuntimeMark {
  uint64_t process;
  uint64_t correlation;
};

bool is_driver_call(const Event& event) {
  return event.kind == &kCudaCall && event.as<Call>().is_driver();
}

/// Writes each distinct stack of a window's CUDA calls once, and knows which call has which.
class CallchainsByCall {
 public:
  CallchainsByCall(storage::TraceWriter& writer, const CpuFacts& facts)
      : writer_(writer), facts_(facts) {}

  /// False if the record is damaged.
  bool add(const Event& stack) {
    std::string_view numbers = stack.record;
    const auto head = spool::take<CallStackRecord>(numbers);
    if (!head || !facts_.read_stack(numbers, frames_)) return false;
    if (frames_.empty()) return true;
    const CallchainId next{writer_.row_count(kCudaFrame) + 1};
    const auto [known, is_new] = by_frames_.try_emplace(std::string(numbers), next);
    if (is_new) write_stack(writer_, kCudaFrame, next, frames_);
    by_call_[{stack.head.process, head->correlation}] = known->second;
    return true;
  }

  CallchainId of(const Event& call) const {
    const CallchainId* found =
        by_call_.find({call.head.process, static_cast<uint32_t>(call.get(Role::kCorrelation))});
    return found != nullptr ? *found : kNoCallchain;
  }

 private:
  storage::TraceWriter& writer_;
  const CpuFacts& facts_;
  std::map<std::string, CallchainId> by_frames_;
  DenseMap<std::array<uint32_t, 2>, CallchainId> by_call_;
  std::vector<StackFrame> frames_;
};

/// Gives the Python backtraces of CUDA calls the times of those calls' own rows. The collector
/// has only the times of its callbacks, which may lie within.
class PythonBacktracesByCall {
 public:
  using Write = std::function<void(const Event&)>;

  static bool takes(const Event& event) {
    const std::optional<PythonLinks> links = PythonLinks::of(event);
    return links && links->correlation != 0;
  }

  void add(const Event& event, const Write& write) {
    const PythonLinks links = *PythonLinks::of(event);
    Waiting& waiting = by_call_[{event.head.process, links.correlation}];
    // Its half of the id has come round again.
    give(waiting, write);
    waiting = {event.head, event.as<PythonBacktrace>().name, links};
  }

  void write_with(const Event& call, const Write& write) {
    const std::array key = {call.head.process, static_cast<uint32_t>(call.get(Role::kCorrelation))};
    if (call.kind != &kCudaCall || by_call_.find(key) == nullptr) return;
    Waiting& waiting = by_call_[key];
    if (call.head.end < waiting.head.start || call.head.start > waiting.head.end) return;
    waiting.head.start = call.head.start;
    waiting.head.end = call.head.end;
    waiting.name = call.as<Call>().name;
    give(waiting, write);
  }

  /// Those whose calls were lost.
  void write_rest(const Write& write) {
    for (size_t i = 0; i < by_call_.size(); ++i) give(by_call_.value(i), write);
  }

 private:
  struct Waiting {
    Event::Head head;
    StringId name{};
    /// With no stack once it is written.
    PythonLinks links;
  };

  static void give(Waiting& waiting, const Write& write) {
    if (waiting.links.stack == 0) return;
    const auto record = spool::event_record<kPythonBacktrace>(
        PythonBacktrace{{}, id_at<ThreadId>(waiting.head.tid), waiting.name});
    write({waiting.head, &kPythonBacktrace, bytes_of(record), bytes_of(waiting.links)});
    waiting.links = {};
  }

  DenseMap<std::array<uint32_t, 2>, Waiting> by_call_;
};

}  // namespace

bool DeferredEvents::defer(const Event& event, bool is_in_window, bool expects_call_stacks) {
  const Kind* kind = event.kind;
  const bool is_runtime_call = kind == &kCudaCall && !is_driver_call(event) && !event.is_blocked();
  // An event with no device needs its context's, which may not be defined yet.
  const bool is_deferred =
      kind == nullptr || !is_in_window || kind->window == WindowPolicy::kWithCall ||
      (kind == &kCudaCall && (!is_runtime_call || expects_call_stacks)) ||
      event.get(Role::kDevice) == kUnknownDevice || PythonBacktracesByCall::takes(event);
  if (is_deferred) event.append_to(log_);
  const uint64_t runtime_call = is_runtime_call ? event.get(Role::kCorrelation)
                                : kind == &kCopy && is_in_window
                                    ? event.as<Transfer>().nested_correlation
                                    : 0;
  if (runtime_call != 0) log_.append({bytes_of(RuntimeMark{event.head.process, runtime_call})});
  return is_deferred;
}

uint64_t DeferredEvents::settle(storage::TraceWriter& writer, const CpuFacts& cpu,
                                spool::Timestamp window_end,
                                const std::function<void(const Event&)>& write) const {
  CorrelationSet runtime_calls;
  CorrelationSet driver_calls;
  CallchainsByCall callchains(writer, cpu);
  PythonBacktracesByCall python_backtraces;
  std::vector<std::string> blocked_calls;
  uint64_t damaged = 0;
  log_.replay([&](std::string_view entry) {
    if (entry.size() == sizeof(RuntimeMark)) {
      const RuntimeMark mark = *spool::peek<RuntimeMark>(entry);
      return runtime_calls.insert(mark.process, mark.correlation);
    }
    const Event event = Event::from_entry(entry);
    if (event.is_blocked()) return static_cast<void>(blocked_calls.emplace_back(entry));
    if (is_driver_call(event))
      driver_calls.insert(event.head.process, event.get(Role::kCorrelation));
    if (event.kind == nullptr && !callchains.add(event)) ++damaged;
    if (PythonBacktracesByCall::takes(event)) python_backtraces.add(event, write);
  });
  for (const std::string& entry : blocked_calls) {
    const Event call = Event::from_entry(entry);
    const uint32_t process = call.head.process;
    const uint64_t id = call.get(Role::kCorrelation);
    CorrelationSet& own = is_driver_call(call) ? driver_calls : runtime_calls;
    if (runtime_calls.contains(process, id) || own.contains(process, id)) continue;
    own.insert(process, id);
    write(call);
  }
  log_.replay([&](std::string_view entry) {
    if (entry.size() == sizeof(RuntimeMark)) return;
    Event event = Event::from_entry(entry);
    if (event.kind == nullptr || event.is_blocked() || PythonBacktracesByCall::takes(event)) return;
    event.callchain = callchains.of(event);
    const uint64_t id = event.get(Role::kCorrelation);
    const bool has_runtime_call = runtime_calls.contains(event.head.process, id);
    const bool was_launched_here =
        has_runtime_call || driver_calls.contains(event.head.process, id);
    const bool needs_call =
        event.kind->window == WindowPolicy::kWithCall ||
        (event.kind->window == WindowPolicy::kWithLaunch && event.head.start > window_end);
    if (is_driver_call(event) ? has_runtime_call : !was_launched_here && needs_call) return;
    write(event);
    python_backtraces.write_with(event, write);
  });
  python_backtraces.write_rest(write);
  return damaged;
}

}  // namespace gpuprof::record
