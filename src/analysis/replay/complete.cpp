// The second pass: streams, copy engines, peers, full queues, and waits that no record explains.
// It takes every wait out of the nodes, so that only edges can bring one back.

#include <queue>

#include "analysis/replay/draft.h"

namespace gpuprof::analysis::replay {
namespace {

using namespace std::chrono_literals;

/// GPU times are interpolated onto the host's clock.
constexpr Nanos kClockError = 5us;
/// Work that starts within this of what it is known to wait for needs no other reason.
constexpr Nanos kPromptStart = 8us;

/// The usual delay on each sort of edge of each GPU.
class Latencies {
 public:
  static uint32_t sort_of(const Node& from, const Node& to, EdgeKind kind) {
    const auto gpu = [](const Node& node) { return node.resource / kResourcesPerGpu; };
    const uint32_t source = kind == EdgeKind::kLaunch   ? 0
                            : gpu(from) != gpu(to)      ? 1
                            : kind == EdgeKind::kStream ? 2 + (from.uses(Resource::kSms) ? 0 : 1)
                                                        : 4;
    return (gpu(to) * kSources + source) * 2 + (to.resource % kResourcesPerGpu == 0 ? 0 : 1);
  }

  explicit Latencies(size_t gpus) : seen_(gpus * kSources * 2) {}
  void observe(uint32_t sort, Nanos delay) {
    if (delay > kLongestLatency) return;
    seen_[sort].first += static_cast<double>(std::max(delay, 0ns).count());
    ++seen_[sort].second;
  }
  float usual(uint32_t sort) const {
    constexpr float kUnseen = 1000;
    const auto [total, count] = seen_[sort];
    return count == 0 ? kUnseen : static_cast<float>(total / count);
  }

 private:
  static constexpr uint32_t kSources = 5;
  std::vector<std::pair<double, double>> seen_;
};

class Completer {
 public:
  Completer(const Draft& draft, const Schedule& schedule, const Piece& piece)
      : draft_(draft),
        trace_(schedule.trace()),
        kernels_(schedule.kernels()),
        piece_(piece),
        first_launch_time_(schedule.first_launch_time()) {}

  Graph complete() && {
    const size_t count = draft_.entries.size();
    graph_.nodes.reserve(count);
    graph_.edges.reserve(2 * count);
    graph_.first_edges.reserve(count + 1);
    graph_.measured = draft_.entries.front().node.time;
    graph_.resource_count = static_cast<uint32_t>(engines_.size());
    for (const uint32_t index : in_order()) add(index);
    graph_.first_edges.push_back(static_cast<uint32_t>(graph_.edges.size()));
    for (uint32_t to = 0; to < graph_.nodes.size(); ++to) {
      if (graph_.nodes[to].is_on_host()) continue;
      for (uint32_t i = graph_.first_edges[to]; i < graph_.first_edges[to + 1]; ++i) {
        Edge& edge = graph_.edges[i];
        if (has_latency(edge))
          edge.latency = latencies_.usual(Latencies::sort_of(node(edge.from), node(to), edge.kind));
      }
    }
    return std::move(graph_);
  }

 private:
  static constexpr uint32_t kOrigin = 0;
  static constexpr uint32_t kNotPlaced = UINT32_MAX;
  struct Running {
    Nanos end;
    uint32_t node;
    StreamId stream;
    bool operator<(const Running& other) const { return end > other.end; }
  };
  struct GpuState {
    uint32_t last_ended = kOrigin;
    /// Of all that have started, and of those that use the SMs.
    uint32_t ends_last = kOrigin;
    uint32_t kernel_ends_last = kOrigin;
    int64_t queued = 0;
  };

  std::vector<uint32_t> in_order() const {
    // The host and the GPUs are each nearly in order already, but not with each other.
    std::vector<std::pair<Nanos, uint32_t>> keys;
    keys.reserve(draft_.entries.size());
    for (const bool is_on_host : {true, false}) {
      for (uint32_t i = 0; i < draft_.entries.size(); ++i) {
        const Draft::Entry& entry = draft_.entries[i];
        if (entry.node.is_on_host() == is_on_host) keys.emplace_back(entry.order, i);
      }
    }
    sort_by(keys, std::identity());
    return mapped(keys, [](const auto& key) { return key.second; });
  }

  const Node& node(uint32_t index) const { return graph_.nodes[index]; }
  GpuState& gpu_of(StreamId stream) { return gpus_[trace_.streams[stream].gpu]; }
  static bool has_latency(const Edge& edge) {
    return edge.from != kOrigin && edge.overlap == 0 && edge.kind != EdgeKind::kHost &&
           edge.kind != EdgeKind::kPeer && edge.kind != EdgeKind::kCopyEngine;
  }

  void advance_to(Nanos time) {
    for (; !running_.empty() && running_.top().end <= time; running_.pop()) {
      const Running& done = running_.top();
      GpuState& gpu = gpu_of(done.stream);
      gpu.last_ended = last_ended_[trace_.streams[done.stream].process] = done.node;
      if (node(done.node).call != kNone<CallId>) --gpu.queued;
    }
  }

  /// Adds an edge to the node in hand, which could go on at `at`.
  void link(uint32_t from, EdgeKind kind, Nanos at) {
    const Interval time = node(from).time;
    const Nanos still_to_run = std::clamp(time.end - at, 0ns, time.duration());
    const auto overlap = static_cast<float>(still_to_run.count()) /
                         static_cast<float>(std::max<int64_t>(time.duration().count(), 1));
    if (time.end - still_to_run >= ready_) {
      ready_ = time.end - still_to_run;
      binding_ = graph_.edges.size();
    }
    graph_.edges.push_back({from, overlap, 0, kind});
  }

  void link_earlier_work(Nanos end) {
    if (end == Nanos::min()) return;
    graph_.edges.push_back({kOrigin, 0, static_cast<float>((end - graph_.measured.start).count()),
                            EdgeKind::kEarlierWork});
    if (end <= ready_) return;
    ready_ = end;
    binding_ = SIZE_MAX;
  }

  void add(uint32_t index) {
    const Draft::Entry& entry = draft_.entries[index];
    Node added = entry.node;
    const auto place = static_cast<uint32_t>(graph_.nodes.size());
    graph_.first_edges.push_back(static_cast<uint32_t>(graph_.edges.size()));
    const bool waits = added.kind == NodeKind::kWait;
    advance_to(entry.order);
    ready_ = added.is_on_host() ? added.time.start : graph_.measured.start;
    binding_ = SIZE_MAX;
    const size_t last_link =
        index + 1 < places_.size() ? draft_.entries[index + 1].first_link : draft_.links.size();
    for (size_t i = entry.first_link; i < last_link; ++i) {
      const Draft::Link& wanted = draft_.links[i];
      const uint32_t from = places_[wanted.from];
      const Nanos at = waits && wanted.kind == EdgeKind::kSync ? added.time.end : added.time.start;
      if (from != kNotPlaced && (!wanted.is_guess || node(from).time.end <= at + kClockError))
        link(from, wanted.kind, at);
    }
    if (waits) complete_wait(entry, added);
    if (added.kind == NodeKind::kLaunch) complete_launch(entry, added);
    if (!added.is_on_host()) {
      const bool is_transfer = added.uses(Resource::kLink) && added.op_kind == OpKind::kKernel;
      is_transfer ? complete_collective(added) : complete_start(entry, added);
    }
    graph_.nodes.push_back(added);
    places_[index] = place;
    if (!added.is_on_host()) note_started(place, entry.stream);
  }

  void complete_wait(const Draft::Entry& entry, Node& wait) {
    // A thread that slept needs a while to wake.
    constexpr Nanos kLongestReturn = 1ms;
    const uint32_t last = last_ended_[trace_.process_id(wait.thread)];
    if (entry.only_waits && wait.time.end - ready_ > 2 * kPromptStart &&
        node(last).time.end > ready_)
      link(last, EdgeKind::kSync, wait.time.end);
    if (entry.only_waits && ready_ < earlier_work_end_)
      link_earlier_work(std::min(earlier_work_end_, wait.time.end));
    wait.time.start = std::min(ready_, wait.time.end);
    if (entry.only_waits && wait.time.duration() > kLongestReturn)
      wait.time.start = wait.time.end - kPromptStart;
  }

  /// The driver holds about a thousand launches. When they are all taken, a launch waits for room.
  void complete_launch(const Draft::Entry& entry, Node& launch) {
    constexpr int64_t kDeepQueue = 256;
    GpuState& gpu = gpu_of(entry.stream);
    const Nanos length = launch.time.duration();
    // A graph may hold any number of kernels.
    const bool is_deep =
        gpu.queued >= kDeepQueue || launch.time.end < earlier_work_end_ ||
        (launch.op_kind == OpKind::kGraph && gpu.queued > 0 &&
         launch.work_start - launch.time.end > length / 2 && length > kLongestLatency);
    auto& [total, count] = usual_launches_[launch.name];
    const Nanos usual = count == 0 ? first_launch_time_ * entry.op_count : total / count;
    if (!is_deep && (length < kLongestLatency || entry.op_count > 1)) total += length, ++count;
    if (is_deep && length > 2 * usual) {
      if (node(gpu.last_ended).time.end > launch.time.start)
        link(gpu.last_ended, EdgeKind::kFullQueue, launch.time.end - usual);
      launch.time.start = launch.time.end - usual;
    }
    if (gpu.queued == 0)
      launch.idle = static_cast<float>((launch.time.end - node(gpu.last_ended).time.end).count());
    gpu.queued += entry.op_count;
  }

  /// A communication kernel transfers once the last of its peers has started.
  void complete_collective(Node& kernel) {
    const uint32_t last = arrivals_[kernel.name];
    if (node(last).resource == kernel.resource || node(last).time.start <= kernel.time.start ||
        node(last).time.start >= kernel.time.end)
      return;
    kernel.time.start = node(last).time.start;
    link(last, EdgeKind::kPeer, kernel.time.start);
  }

  void complete_start(const Draft::Entry& entry, Node& op) {
    const Nanos start = op.time.start;
    const GpuState& gpu = gpu_of(entry.stream);
    if (const uint32_t before = streams_[entry.stream]; before != kOrigin) {
      link(before, EdgeKind::kStream, start);
    } else if (!piece_.busy_until.empty()) {
      link_earlier_work(std::min(piece_.busy_until[trace_.streams[entry.stream].gpu], start));
    }
    if (op.call == kNone<CallId>) return follow_earlier_work(op, gpu);
    const uint32_t engine = engines_[op.resource];
    if (op.op_kind == OpKind::kCopy && !op.uses(Resource::kSms) && engine != kOrigin &&
        engine != streams_[entry.stream] && node(engine).time.end <= start)
      link(engine, EdgeKind::kCopyEngine, start);
    if (start - ready_ > kPromptStart) infer_reason(op, gpu, entry.stream);
    if (binding_ == SIZE_MAX || !has_latency(graph_.edges[binding_])) return;
    const Edge& edge = graph_.edges[binding_];
    latencies_.observe(Latencies::sort_of(node(edge.from), op, edge.kind), start - ready_);
  }

  /// Nothing says what started it, so it keeps its distance from the work before it.
  void follow_earlier_work(Node& op, const GpuState& gpu) {
    const Interval before = node(gpu.ends_last).time;
    op.lead = {std::min(before.end, op.time.start), op.time.start};
    link(gpu.ends_last, EdgeKind::kHost, op.time.start);
  }

  /// An event that was not recorded, or room on the SMs or an engine: what ended nearest its start.
  void infer_reason(const Node& op, const GpuState& gpu, StreamId stream) {
    const Nanos start = op.time.start;
    const auto ended_in_time = [&](uint32_t other) {
      const Nanos end = node(other).time.end;
      return other != kOrigin && end > ready_ && start - end <= kLongestLatency;
    };
    uint32_t reason = gpu.last_ended;
    if (!ended_in_time(reason)) reason = last_ended_[trace_.streams[stream].process];
    const Nanos distance = ended_in_time(reason) ? start - node(reason).time.end : Nanos::max();
    // A kernel gets SMs while the last blocks of another still run.
    const Interval draining = node(gpu.kernel_ends_last).time;
    if (op.op_kind != OpKind::kCopy && draining.end > start && draining.end - start < distance &&
        draining.end - start < draining.duration() / 2)
      return link(gpu.kernel_ends_last, EdgeKind::kInferred, start);
    if (distance != Nanos::max()) link(reason, EdgeKind::kInferred, start);
  }

  void note_started(uint32_t place, StreamId stream) {
    Node& op = graph_.nodes[place];
    if (op.kind == NodeKind::kArrival) return void(arrivals_[op.name] = place);
    GpuState& gpu = gpu_of(stream);
    const auto keep_later = [&](uint32_t& kept) {
      if (op.time.end >= node(kept).time.end) kept = place;
    };
    if (op.uses(Resource::kSms)) {
      // Time that it shared with an earlier kernel counts for that one.
      const Nanos own = op.time.end - std::max(op.time.start, node(gpu.kernel_ends_last).time.end);
      if (op.is_kernel() && own > 0ns && kernels_.has_several_streams(trace_.streams[stream].gpu))
        op.sm_share =
            static_cast<float>(kernels_.find(op.op)->sm_share() * static_cast<double>(own.count()) /
                               static_cast<double>(op.time.duration().count()));
      keep_later(gpu.kernel_ends_last);
    }
    keep_later(gpu.ends_last);
    keep_later(streams_[stream]);
    if (op.op_kind == OpKind::kCopy) engines_[op.resource] = place;
    running_.push({op.time.end, place, stream});
    graph_.measured.include(op.time);
  }

  const Draft& draft_;
  const Trace& trace_;
  const KernelCatalog& kernels_;
  const Piece& piece_;
  const Nanos first_launch_time_;
  const Nanos earlier_work_end_ =
      piece_.busy_until.empty() ? Nanos::min() : std::ranges::max(piece_.busy_until);
  Graph graph_;
  std::vector<uint32_t> places_ = std::vector(draft_.entries.size(), kNotPlaced);
  std::priority_queue<Running> running_;
  IdVector<GpuId, GpuState> gpus_{trace_.gpus.size()};
  IdVector<StreamId, uint32_t> streams_ = IdVector<StreamId, uint32_t>(trace_.streams.size());
  IdVector<ProcessId, uint32_t> last_ended_ =
      IdVector<ProcessId, uint32_t>(trace_.processes.size());
  std::vector<uint32_t> engines_ = std::vector<uint32_t>(trace_.gpus.size() * kResourcesPerGpu);
  DenseMap<StringId, uint32_t> arrivals_;
  DenseMap<StringId, std::pair<Nanos, int64_t>> usual_launches_;
  Latencies latencies_{trace_.gpus.size()};
  // Of the node in hand: when all that it is known to wait for had ended, and the last of those.
  Nanos ready_{};
  size_t binding_ = SIZE_MAX;
};

}  // namespace

Graph complete(const Draft& draft, const Schedule& schedule, const Piece& piece) {
  return Completer(draft, schedule, piece).complete();
}

}  // namespace gpuprof::analysis::replay
