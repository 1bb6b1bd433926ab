// The first pass: the order that threads, launches, events, waits and the default stream ask for.

#include "analysis/replay/draft.h"

#include "analysis/replay/default_streams.h"
#include "analysis/replay/host_calls.h"

namespace gpuprof::analysis::replay {
namespace {

using namespace std::chrono_literals;

constexpr Nanos kSlowestCallback = 1ms;

class Drafter {
 public:
  Drafter(const Schedule& schedule, const Piece& piece)
      : schedule_(schedule), host_(list_host_calls(schedule, piece)) {
    draft_.entries.reserve(host_.calls.size() + piece.ops.size() + piece.ops.size() / 8);
    draft_.links.reserve(draft_.entries.capacity());
    Nanos origin = piece.time.start;
    for (const OpId op : piece.ops) origin = std::min(origin, trace_.ops[op].time.start);
    add_entry({.time = {origin, origin}}, Nanos::min());
    streams_.resize(trace_.streams.size());
  }

  Draft draft() && {
    for (const HostCall& call : host_.calls) {
      if (call.op_count > 0) {
        add_launch(call);
      } else if (call.purpose == CallPurpose::kOs) {
        add_mpi(call);
      } else if (call.purpose == CallPurpose::kSync || call.waits_for_device) {
        add_wait(call);
      } else if (call.ordering == nullptr || !note_event(call)) {
        add_call(call, NodeKind::kCall, call.time, call.time.start);
      }
    }
    for (const OpId op : host_.ops_without_launch) add_op(op, kOrigin, {});
    return std::move(draft_);
  }

 private:
  /// It also stands for no entry, since all come after it anyway.
  static constexpr uint32_t kOrigin = 0;
  struct ThreadState {
    uint32_t last = kOrigin;
    StreamId stream = kNone<StreamId>;
    StringId mpi_call{};
    bool has_launched = false;
    Nanos next_start{};
  };
  struct ProcessState {
    /// Of a thread that launches work. One that only polls or allocates hands nothing over.
    uint32_t last_call = kOrigin;
    /// The latest first. It may not have ended yet.
    std::array<uint32_t, 2> last_waits{};
    uint32_t last_op = kOrigin;
    uint32_t calls_back = kOrigin;
  };
  struct StreamState {
    uint32_t last = kOrigin;
    /// The work of the events that it has been told to wait for since.
    std::vector<uint32_t> awaited;
    bool is_unsynchronised = false;
  };
  using ContextKey = std::array<uint32_t, 2>;

  Draft::Entry& entry(uint32_t index) { return draft_.entries[index]; }
  uint32_t newest() const { return static_cast<uint32_t>(draft_.entries.size() - 1); }
  ContextKey context_of(StreamId stream) const {
    return {index_of(trace_.streams[stream].process), trace_.streams[stream].context};
  }

  void add_entry(const Node& node, Nanos order) {
    draft_.entries.push_back(
        {node, order, kNone<StreamId>, static_cast<uint32_t>(draft_.links.size())});
  }
  /// From `from` to the newest entry.
  void link(uint32_t from, EdgeKind kind, bool is_guess = false) {
    if (from != kOrigin || kind == EdgeKind::kHost) draft_.links.push_back({from, kind, is_guess});
  }
  /// The same, for what comes first even if the GPU's clock says otherwise.
  void follow(uint32_t from, EdgeKind kind) {
    link(from, kind);
    entry(newest()).order = std::max(entry(newest()).order, entry(from).order);
  }

  /// What the thread was waiting for before this call: another thread's call, GPU work that calls
  /// back, or else its own last call.
  uint32_t predecessor_of(const HostCall& call) {
    const uint32_t own = threads_[call.thread].last;
    const ProcessState& process = processes_[trace_.process_id(call.thread)];
    const Nanos quiet = call.time.start - entry(own).node.time.end;
    uint32_t best = own;
    for (const uint32_t other :
         {process.last_call, process.last_waits[0], process.last_waits[1], process.calls_back}) {
      const Node& node = entry(other).node;
      if (node.time.end <= entry(best).node.time.end || node.time.end > call.time.start) continue;
      const Nanos delay = call.time.start - node.time.end;
      if (!node.is_on_host()) {
        if (delay < kSlowestCallback) best = other;
        continue;
      }
      // After a long pause it went on just as the other's wait ended, or as the other stopped.
      const bool was_woken =
          delay < quiet / 5 && ((node.kind == NodeKind::kWait && delay < node.time.duration()) ||
                                threads_[node.thread].next_start - call.time.start > quiet / 5);
      if (own == kOrigin || was_woken || schedule_.share_stream(node.thread, call.thread))
        best = other;
    }
    return best;
  }

  void add_call(const HostCall& call, NodeKind kind, Interval time, Nanos order,
                uint32_t before = UINT32_MAX) {
    ThreadState& thread = threads_[call.thread];
    if (before == UINT32_MAX) before = predecessor_of(call);
    const Node& previous = entry(before).node;
    const bool follows_call = previous.thread != kNone<ThreadId>;
    // Calls that overlap in part cannot be true, and the later one gives way.
    time.start = std::min(std::max(time.start, entry(thread.last).node.time.end), time.end);
    Node node{.time = time,
              .lead = {std::min(previous.time.end, time.start), time.start},
              .work_start = time.start,
              .call = call.id,
              .thread = call.thread,
              .lead_thread = follows_call ? previous.thread : call.thread,
              .name = call.name,
              .mpi_call = thread.mpi_call,
              .kind = kind};
    node.follows_launch = follows_call && threads_[previous.thread].has_launched;
    if (call.op_count > 0) {
      node.op = host_.ops[call.first_op];
      node.op_kind = trace_.ops[node.op].kind;
      node.work_start = trace_.ops[node.op].time.start;
    }
    add_entry(node, order);
    follow(before, EdgeKind::kHost);
    if (before != thread.last) follow(thread.last, EdgeKind::kProgramOrder);
    thread.last = newest();
    if (kind != NodeKind::kCall || call.purpose == CallPurpose::kAllocation)
      thread.has_launched = kind == NodeKind::kLaunch;
    thread.next_start = call.next_start;
    ProcessState& process = processes_[trace_.process_id(call.thread)];
    if (kind == NodeKind::kWait) process.last_waits = {newest(), process.last_waits[0]};
    if (thread.stream != kNone<StreamId> || kind == NodeKind::kLaunch) process.last_call = newest();
    if (call.asks_for_callback) process.calls_back = process.last_op;
  }

  /// True if the call returned only when its copy was done, or nearly.
  bool blocks(const HostCall& call, const GpuOp& last) const {
    if (call.purpose != CallPurpose::kCopy || last.kind != OpKind::kCopy) return false;
    const Transfer copy = trace_.transfer(last);
    const bool is_pageable =
        copy.source == MemoryKind::kPageable || copy.destination == MemoryKind::kPageable;
    return (!call.is_async || is_pageable) &&
           call.time.end > last.time.start + last.time.duration() / 2;
  }

  void add_launch(const HostCall& call) {
    // A copy that starts later than this was waiting for other work.
    constexpr Nanos kLongestIssue = 200us;
    constexpr Nanos kUsualIssue = 10us;
    const auto ops = std::span(host_.ops).subspan(call.first_op, call.op_count);
    const GpuOp first = trace_.ops[ops.front()];
    const bool is_blocking = blocks(call, ops.size() == 1 ? first : trace_.ops[ops.back()]);
    const Nanos started = std::clamp(first.time.start, call.time.start, call.time.end);
    Interval own = call.time;
    if (is_blocking) {
      const bool was_free = entry(streams_[first.stream].last).node.time.end <= own.start;
      own.end = was_free && started - own.start <= kLongestIssue
                    ? started
                    : std::min(started, own.start + kUsualIssue);
    }
    add_call(call, NodeKind::kLaunch, own, std::min(own.end, started));
    const uint32_t launch = newest();
    entry(launch).stream = threads_[call.thread].stream = first.stream;
    entry(launch).op_count = call.op_count;
    for (const OpId op : ops) {
      const uint32_t leg =
          call.purpose == CallPurpose::kCopy && op != ops.front() ? newest() : kOrigin;
      add_op(op, launch, {first.stream, leg});
    }
    if (!is_blocking) return;
    const uint32_t copy = newest();
    add_call(call, NodeKind::kWait, {own.end, call.time.end}, call.time.end, launch);
    follow(copy, EdgeKind::kSync);
  }

  struct Issue {
    StreamId stream = kNone<StreamId>;
    /// The part of the same copy that came before.
    uint32_t leg = kOrigin;
  };

  Resource resource_of(const GpuOp& op, bool communicates) const {
    if (op.kind != OpKind::kCopy) return communicates ? Resource::kLink : Resource::kSms;
    switch (trace_.transfer(op).kind) {
      case CopyKind::kHostToDevice:
      case CopyKind::kHostToArray:
      case CopyKind::kUnifiedHostToDevice: return Resource::kUpload;
      case CopyKind::kDeviceToHost:
      case CopyKind::kArrayToHost:
      case CopyKind::kUnifiedDeviceToHost: return Resource::kDownload;
      case CopyKind::kPeerToPeer: return Resource::kLink;
      default: return Resource::kSms;
    }
  }

  void add_op(OpId id, uint32_t launch, Issue issue) {
    const GpuOp op = trace_.ops[id];
    const bool communicates = op.kind == OpKind::kKernel && communicates_.get(op.name, [&] {
      return static_cast<char>(trace_.communicates(op.name));
    }) != 0;
    Node node{.time = op.time,
              .work_start = op.time.start,
              .op = id,
              .call = entry(launch).node.call,
              .name = op.name,
              .resource = index_of(trace_.gpu_of(op)) * kResourcesPerGpu +
                          index_of(resource_of(op, communicates)),
              .kind = communicates ? NodeKind::kArrival : NodeKind::kOp,
              .op_kind = op.kind};
    if (communicates) node.time.end = node.time.start;
    add_entry(node, op.time.start);
    entry(newest()).stream = op.stream;
    StreamState& stream = streams_[op.stream];
    if (launch != kOrigin) {
      follow(launch, EdgeKind::kLaunch);
      link(issue.leg, EdgeKind::kEvent, true);
      for (const uint32_t work : stream.awaited) link(work, EdgeKind::kEvent, true);
      stream.awaited.clear();
      if (defaults_.are_known())
        defaults_.add(op, issue.stream, newest() + (communicates ? 1 : 0),
                      [this](uint32_t work) { link(work, EdgeKind::kDefaultStream, true); });
    }
    if (communicates) {
      // Its transfer starts when the last peer arrives, which is known by its end.
      node.time = op.time;
      node.kind = NodeKind::kOp;
      add_entry(node, std::max(op.time.start, op.time.end - 1ns));
      entry(newest()).stream = op.stream;
      follow(newest() - 1, EdgeKind::kPeer);
    }
    if (launch == kOrigin) return;
    stream.last = processes_[trace_.process_id(op)].last_op = newest();
    if (!std::exchange(stream.is_unsynchronised, true))
      unsynchronised_[context_of(op.stream)].push_back(op.stream);
  }

  /// False if the call neither records an event nor makes a stream wait for one.
  bool note_event(const HostCall& call) {
    const Schedule::Ordering& ordering = *call.ordering;
    if (!ordering.has_stream || ordering.event == 0) return false;
    StreamState& stream = streams_[ordering.stream];
    uint32_t& work = events_[{index_of(trace_.process_id(call.thread)), ordering.event}];
    if (!ordering.is_record) {
      stream.awaited.push_back(work);
      return true;
    }
    work = stream.last;
    // An event on a stream that only waits passes that wait on.
    if (!stream.awaited.empty() &&
        entry(stream.awaited.back()).node.time.end > entry(work).node.time.end)
      work = stream.awaited.back();
    return true;
  }

  void add_wait(const HostCall& call) {
    add_call(call, NodeKind::kWait, call.time, call.time.end);
    entry(newest()).only_waits = call.purpose == CallPurpose::kSync;
    const uint32_t process = index_of(trace_.process_id(call.thread));
    const StreamId used = threads_[call.thread].stream;
    const Schedule::Ordering* told = call.ordering;
    if (told != nullptr && told->event != 0) {
      link(events_[{process, told->event}], EdgeKind::kSync, true);
    } else if (told != nullptr && told->has_stream) {
      link(streams_[told->stream].last, EdgeKind::kSync);
    } else if (call.waits_for_device && (told != nullptr || used != kNone<StreamId>)) {
      const bool names_context = told != nullptr && (told->context != 0 || used == kNone<StreamId>);
      auto& streams =
          unsynchronised_[names_context ? ContextKey{process, told->context} : context_of(used)];
      for (const StreamId stream : std::exchange(streams, {})) {
        link(streams_[stream].last, EdgeKind::kSync, true);
        streams_[stream].is_unsynchronised = false;
      }
    } else if (used != kNone<StreamId>) {
      link(streams_[used].last, EdgeKind::kSync, true);
    }
  }

  /// An MPI call is taken to wait for the last other process that entered MPI while it ran.
  void add_mpi(const HostCall& call) {
    ThreadState& thread = threads_[call.thread];
    uint32_t before = thread.last == kOrigin ? predecessor_of(call) : thread.last;
    const Node& entered = entry(last_mpi_start_).node;
    if (call.is_mpi_end && last_mpi_start_ != kOrigin &&
        entered.time.end > entry(before).node.time.end &&
        trace_.process_id(entered.thread) != trace_.process_id(call.thread))
      before = last_mpi_start_;
    add_call(call, NodeKind::kMpi, call.time, call.time.start, before);
    thread.mpi_call = call.is_mpi_end ? StringId{} : call.name;
    if (!call.is_mpi_end) last_mpi_start_ = newest();
  }

  const Schedule& schedule_;
  const Trace& trace_ = schedule_.trace();
  const HostCalls host_;
  Draft draft_;
  DefaultStreams defaults_{trace_};
  IdVector<ThreadId, ThreadState> threads_{trace_.threads.size()};
  IdVector<StreamId, StreamState> streams_;
  IdVector<ProcessId, ProcessState> processes_{trace_.processes.size()};
  uint32_t last_mpi_start_ = kOrigin;
  DenseMap<std::array<uint64_t, 2>, uint32_t> events_;
  DenseMap<ContextKey, std::vector<StreamId>> unsynchronised_;
  DenseMap<StringId, char> communicates_;
};

}  // namespace

Draft draft_graph(const Schedule& schedule, const Piece& piece) {
  return Drafter(schedule, piece).draft();
}

}  // namespace gpuprof::analysis::replay
