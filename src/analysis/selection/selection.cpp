#include "analysis/selection/selection.h"

#include <set>

#include "analysis/graphics/queue_work.h"
#include "analysis/python/python_stacks.h"
#include "model/correlation_set.h"
#include "model/reshape/subset.h"

namespace gpuprof::analysis {
namespace {

class Selector {
 public:
  Selector(const Analysis& analysis, const Selection& selection)
      : analysis_(analysis), selection_(selection) {}

  Trace select() && {
    if (selection_.slowest) keep_slowest(*selection_.slowest);
    select_ops();
    for (const Kind* kind : {&kCudaCall, &kRange}) select_with_parents(*kind);
    note_calls();
    for (const Kind* kind : kKinds) {
      if (kind != &kCudaCall && kind != &kRange && trace_.table(*kind).size() > 0)
        select_rows(trace_.table(*kind));
    }
    if (trace_.parts.includes(kAsStored)) keep_lending_as_flows();
    return std::move(part_).finish();
  }

 private:
  /// For each process, the end of its last warm-up instance.
  IdVector<ProcessId, Nanos> find_warm_up_ends() const {
    IdVector<ProcessId, Nanos> ends(trace_.processes.size(), Nanos::min());
    if (!selection_.warm_up || selection_.warm_up->instances == 0) return ends;
    const auto& [region, count] = *selection_.warm_up;
    const auto is_instance =
        region.empty() ? regions_ : mark_regions(trace_, {region}, "--skip-first").ranges;
    IdVector<ProcessId, std::vector<Interval>> instances(trace_.processes.size());
    for (const RangeId id : trace_.ranges.ids()) {
      if (is_instance[id] != 0)
        instances[trace_.process_id(trace_.ranges[id].thread)].push_back(trace_.ranges[id].time);
    }
    for (const ProcessId process : instances.ids()) {
      std::vector<Interval>& times = instances[process];
      sort_with(times, outer_first);
      for (size_t i = 0; i < std::min(count, times.size()); ++i)
        ends[process] = std::max(ends[process], times[i].end);
    }
    if (ends.empty()) return ends;
    // A helper with no such range and no GPU work, such as a data loader, goes by the others.
    const Nanos latest = *std::max_element(ends.begin(), ends.end());
    IdVector<ProcessId, char> has_gpu_work(trace_.processes.size(), 0);
    for (const GpuOp& op : trace_.ops) has_gpu_work[trace_.process_id(op)] = 1;
    for (const ProcessId process : instances.ids()) {
      if (instances[process].empty() && has_gpu_work[process] == 0) ends[process] = latest;
    }
    return ends;
  }

  bool is_in_run(ProcessId process, Interval time) const {
    return processes_[process] != 0 && time.end > warm_until_[process];
  }

  /// Of the instances that the rest of the selection leaves.
  void keep_slowest(Selection::Slowest wanted) {
    std::vector<RangeId> instances = filtered(trace_.ranges.ids(), [&](RangeId id) {
      if (std::exchange(marks_.ranges[id], 0) == 0) return false;
      const Range& range = trace_.ranges[id];
      return is_in_run(trace_.process_id(range.thread), range.time) &&
             range.time.touches(selection_.window);
    });
    sort_largest_first(instances, [&](RangeId id) { return trace_.ranges[id].time.duration(); });
    const auto all = static_cast<double>(instances.size());
    // 7% of 100 is a little over 7 in binary.
    const double count =
        wanted.is_percent ? std::ceil(all * wanted.amount / 100 - 1e-9) : wanted.amount;
    instances.resize(static_cast<size_t>(std::min(std::max(count, 1.0), all)));
    for (const RangeId id : instances) marks_.ranges[id] = 1;
    std::ranges::fill(marks_.captured_ranges, 0);
  }

  /// Drops what lies above the first selected region from path_. False if none is on it.
  bool trim_path_to_region() {
    if (selection_.regions.empty()) return true;
    path_.erase(path_.begin(), std::find_if(path_.begin(), path_.end(),
                                            [this](RangeId id) { return regions_[id] != 0; }));
    return !path_.empty();
  }

  void select_ops() {
    const auto kernels = mark_kernel_names(trace_, selection_.kernels);
    const Launches& launches = analysis_.launches();
    std::vector<OpId> kept;
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp& op = trace_.ops[id];
      const CallId launch = launches[id];
      const bool is_named =
          selection_.kernels.empty() || (op.kind == OpKind::kKernel && kernels[op.name] != 0);
      if (!is_named || streams_[op.stream] == 0 || !op.time.touches(selection_.window) ||
          !is_in_run(trace_.process_id(op),
                     launch == kNone<CallId> ? op.time : trace_.calls[launch].time)) {
        continue;
      }
      path_.clear();
      attribution_.append_ranges(launch, path_);
      const auto is_selected = [this](uint32_t row) { return marks_.captured_ranges[row] != 0; };
      if (!trim_path_to_region() && std::ranges::none_of(analysis_.captures().of(id), is_selected))
        continue;
      kept.push_back(id);
      if (launch != kNone<CallId>) is_launch_[index_of(launch)] = true;
      for (const RangeId range : path_) has_work_[index_of(range)] = true;
    }
    part_.keep_ops(kept);
    note_left_out(kept);
  }

  /// It would otherwise pass for idle time.
  void note_left_out(const std::vector<OpId>& kept) {
    IdVector<GpuId, Interval> spans(trace_.gpus.size(), Interval::nothing());
    for (const OpId id : kept) spans[trace_.gpu_of(trace_.ops[id])].include(trace_.ops[id].time);
    IdVector<GpuId, IntervalSet> left_out(trace_.gpus.size());
    auto next = kept.begin();
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp op = trace_.ops[id];
      if (next != kept.end() && *next == id) {
        ++next;
      } else if (spans[trace_.gpu_of(op)].contains(op.time)) {
        left_out[trace_.gpu_of(op)].push_back(op.time);
      }
    }
    for (IntervalSet& times : left_out) times = union_of(std::move(times));
    part_.set_left_out(std::move(left_out));
  }

  /// `find_path` fills path_ with the ranges around the event.
  template <class FindPath>
  bool is_selected_on_host(ThreadId thread, Interval time, FindPath find_path) {
    if (selection_.narrows_gpu_work() || !is_in_run(trace_.process_id(thread), time) ||
        !time.touches(selection_.window))
      return false;
    path_.clear();
    if (!selection_.regions.empty()) find_path();
    return trim_path_to_region();
  }

  /// Calls or ranges. Who inherits from whom depends on launches that may now be gone, so it is
  /// carried over.
  void select_with_parents(const Kind& kind) {
    const bool is_call = &kind == &kCudaCall;
    const EventTable& table = trace_.table(kind);
    const std::vector<uint32_t> rows = rows_where(table, [&](uint32_t row) {
      if (selection_.keeps_to_window && !table.time(row).touches(selection_.window)) return false;
      return (is_call ? is_launch_ : has_work_)[row] ||
             is_selected_on_host(table.get<ThreadId>(Role::kThread, row), table.time(row), [&] {
               is_call ? attribution_.append_ranges(id_at<CallId>(row), path_)
                       : attribution_.append_path(id_at<RangeId>(row), path_);
             });
    });
    part_.keep_with_parents(kind, rows, attribution_.parent_threads(), [&](Batch& batch) {
      const std::span starts = batch[Role::kStart];
      const std::span ends = batch[Role::kEnd];
      const std::span threads = batch[Role::kThread];
      for (size_t row = 0; row < batch.size && !is_call; ++row) {
        const int64_t warm_until =
            warm_until_[trace_.process_id(Role::kThread, threads[row])].count();
        if (starts[row] >= warm_until) continue;
        starts[row] = std::min(warm_until, ends[row]);
        batch[nvtx::kFlags][row] |= kClippedAtStart;
      }
    });
  }

  /// A file has no place for who lends to whom, and the evidence for it may not be selected.
  void keep_lending_as_flows() {
    Trace& part = part_.trace();
    std::map<std::pair<ThreadId, ThreadId>, Interval> times;
    const auto note = [&](const auto& events) {
      for (const auto id : events.ids()) {
        if (const ThreadId lender = part.parent_threads->of(id); lender != kNone<ThreadId>)
          times.try_emplace({lender, events[id].thread}, events[id].time)
              .first->second.include(events[id].time);
      }
    };
    note(part.calls);
    note(part.ranges);
    for (const auto& [threads, time] : times) {
      const Flow flow{time, threads.first, threads.second};
      part.table(kFlow).add(&flow);
    }
  }

  /// Any other kind goes by its shape.
  void select_rows(const EventTable& table) {
    const Kind& kind = table.kind();
    const auto keep_if = [&](auto test) { part_.keep(kind, rows_where(table, test)); };
    switch (kind.shape) {
      case Shape::kGpuWork:
      case Shape::kFrame: return;
      case Shape::kQueueWork:
        return keep_if([&](uint32_t row) { return has_queue_work(table, row); });
      case Shape::kOnThread:
        if (&kind == &kGraphicsFrame)
          return keep_if([&](uint32_t row) { return has_frame(table, row); });
        if (&kind == &kVulkanLabel)
          return keep_if([&](uint32_t row) { return has_label_call(table, row); });
        if (&kind == &kPythonCall) return select_python_calls(table);
        if (&kind == &kTensorMemory) return select_tensor_memory(table);
        return keep_if([&](uint32_t row) {
          // Flows tie the backward work that is kept to its modules.
          return &kind == &kFlow && selection_.narrows_gpu_work() ? is_in_time(table, row)
                                                                  : is_selected_row(table, row);
        });
      case Shape::kAttachment:
        return keep_if([&](uint32_t row) { return is_attached(table, row); });
      case Shape::kCounter:
        if (kind.has(Role::kGpu)) return select_gpu_samples(table);
        return keep_if([&](uint32_t row) {
          return !selection_.narrows_gpu_work() && selection_.regions.empty() &&
                 is_in_time(table, row);
        });
      case Shape::kState:
        if (selection_.narrows_gpu_work()) return;
        return part_.keep_pieces(
            kind, [times = times_of_threads()](ThreadId thread) -> auto& { return times[thread]; },
            [&](uint32_t row, Interval time) {
              return &kind == &kPythonSample && !selection_.regions.empty()
                         ? sampled_part(table.time(row), time)
                         : table.time(row).clipped_to(time);
            });
      case Shape::kGpuState: return select_gpu_states(table);
      case Shape::kDefinition:
        return keep_if([&](uint32_t row) {
          return Trace::owner_field(kind) == Kind::kNoField ||
                 processes_[trace_.process_id(table, row)] != 0;
        });
    }
  }

  bool is_selected_row(const EventTable& table, uint32_t row) {
    const auto thread = table.get<ThreadId>(Role::kThread, row);
    return is_selected_on_host(thread, table.time(row), [&] {
      attribution_.append_path(analysis_.range_index().innermost(thread, table.time(row)), path_);
    });
  }

  /// It goes with the present that ends it, since its range is not quite the same time.
  bool has_frame(const EventTable& table, uint32_t row) {
    const auto thread = table.get<ThreadId>(Role::kThread, row);
    const Interval end{table.time(row).end - Nanos(1), table.time(row).end};
    const Interval time = table.time(row);
    const auto find_path = [&] {
      attribution_.append_path(analysis_.range_index().innermost(thread, end), path_);
    };
    if (!selection_.window.contains(time) || !is_selected_on_host(thread, end, find_path))
      return false;
    if (selection_.regions.empty()) return true;
    // Without most of its calls, nothing true could be said of its time.
    const Range range = trace_.ranges[path_.front()];
    return range.type == NvtxType::kFrame ||
           range.time.duration() >= time.duration() - time.duration() / 10;
  }

  /// The calls that begin and end a label lie just outside its range.
  bool has_label_call(const EventTable& table, uint32_t row) {
    const auto thread = table.get<ThreadId>(Role::kThread, row);
    const Interval time = table.time(row);
    const bool begins = table.get(kVulkanLabel.find("textId"), row) != 0;
    const Interval within =
        begins ? Interval{time.end, time.end} : Interval{time.start, time.start};
    return is_selected_on_host(thread, time, [&] {
      attribution_.append_path(analysis_.range_index().innermost(thread, within), path_);
    });
  }

  bool has_queue_work(const EventTable& table, uint32_t row) {
    if (selection_.narrows_gpu_work() || !is_in_time(table, row)) return false;
    if (selection_.regions.empty()) return true;
    if (!queue_work_)
      queue_work_ =
          select_queue_work(trace_, analysis_.range_index(), regions_, !selection_.slowest);
    return (*queue_work_)[table.kind()][row];
  }

  /// GPU work brings the calls around its launch, and a region those around it, cut to fit.
  void select_python_calls(const EventTable& table) {
    if (selection_.narrows_gpu_work()) {
      IdVector<ThreadId, IntervalSet> launches(trace_.threads.size());
      for (const Call& call : part_.trace().calls) launches[call.thread].push_back(call.time);
      for (IntervalSet& times : launches) times = union_of(std::move(times));
      return part_.keep(kPythonCall, rows_where(table, [&](uint32_t row) {
                          return meets(launches[table.get<ThreadId>(Role::kThread, row)],
                                       table.time(row));
                        }));
    }
    const std::vector<uint32_t> within =
        rows_where(table, [&](uint32_t row) { return is_selected_row(table, row); });
    part_.keep(kPythonCall, within);
    part_.keep_pieces(
        kPythonCall,
        [times = times_of_threads()](ThreadId thread) -> auto& { return times[thread]; },
        [&](uint32_t row, Interval time) {
          return std::ranges::binary_search(within, row) ? Interval::nothing()
                                                         : table.time(row).clipped_to(time);
        });
  }

  /// An allocation brings its free, without which it would seem to stay alive.
  void select_tensor_memory(const EventTable& table) {
    const Events<TensorMemory, kTensorMemory> events(table);
    const bool goes_by_gpu =
        selection_.streams.empty() && selection_.kernels.empty() && selection_.regions.empty();
    std::set<std::tuple<ProcessId, GpuId, uint64_t>> live;
    std::vector<bool> is_kept(table.size());
    for (const uint32_t row :
         ids_by(table.size(), [&](uint32_t i) { return table.time(i).start; })) {
      const TensorMemory event = events[row];
      is_kept[row] = goes_by_gpu ? is_on_selected_device(event.gpu) && is_in_time(table, row)
                                 : is_selected_row(table, row);
      const std::tuple place(event.process, event.gpu, event.address);
      if (event.bytes < 0 && live.erase(place) > 0 && is_in_time(table, row)) is_kept[row] = true;
      if (event.bytes > 0 && event.address != 0 && is_kept[row]) live.insert(place);
    }
    part_.keep(kTensorMemory, rows_where(table, [&](uint32_t row) { return is_kept[row]; }));
  }

  bool is_in_time(const EventTable& table, uint32_t row) const {
    return is_in_run(trace_.process_id(table, row), table.time(row)) &&
           table.time(row).touches(selection_.window);
  }

  bool is_on_selected_device(GpuId gpu) const {
    return selection_.devices.empty() ||
           (gpu != kNone<GpuId> && holds(selection_.devices, trace_.gpus[gpu].number));
  }

  void note_calls() {
    const auto insert = [this](CorrelationSet& set, const Call& call) {
      set.insert(index_of(trace_.process_id(call.thread)), static_cast<uint64_t>(call.correlation));
    };
    for (const Call& call : part_.trace().calls) insert(kept_calls_, call);
    if (!selection_.narrows_gpu_work()) return;
    for (const Call& call : trace_.calls) {
      if (is_in_run(trace_.process_id(call.thread), call.time) &&
          call.time.touches(selection_.window))
        insert(calls_in_time_, call);
    }
  }

  bool is_attached(const EventTable& table, uint32_t row) const {
    const Kind& kind = table.kind();
    const auto has_call_in = [&](const CorrelationSet& calls) {
      return kind.has(Role::kCorrelation) &&
             calls.contains(index_of(trace_.process_id(table, row)),
                            table.get<uint64_t>(Role::kCorrelation, row));
    };
    const bool has_call = has_call_in(kept_calls_);
    // What lies within a call, as the loading of its kernel does, goes wherever the call goes.
    const bool has_time = kind.has(Role::kStart);
    if (has_call && (kind.has(Role::kThread) || !has_time)) return true;
    const bool is_in_place =
        kind.has(Role::kStream)
            ? streams_[table.get<StreamId>(Role::kStream, row)] != 0
            : selection_.streams.empty() &&
                  is_on_selected_device(kind.has(Role::kGpu) ? table.get<GpuId>(Role::kGpu, row)
                                                             : kNone<GpuId>);
    return is_in_place && selection_.kernels.empty() &&
           (has_time ? is_in_time(table, row) : has_call_in(calls_in_time_)) &&
           (selection_.regions.empty() || has_call);
  }

  /// Keeps those from the times and GPUs of what else was selected.
  void select_gpu_samples(const EventTable& table) {
    const bool follows_events =
        !selection_.regions.empty() || !selection_.kernels.empty() || !selection_.streams.empty();
    const bool follows_processes = !selection_.processes.empty() || !selection_.ranks.empty();
    std::vector<Interval> times;
    std::set<GpuId> used;
    for (const GpuOp& op : part_.trace().ops) {
      times.push_back(op.time);
      used.insert(trace_.gpu_of(op));
    }
    for (const Range& range : part_.trace().ranges) {
      if (!selection_.narrows_gpu_work()) times.push_back(range.time);
    }
    const IntervalSet covered = union_of(std::move(times));
    const Nanos warm_until = warm_until_.empty() ? Nanos::min() : std::ranges::max(warm_until_);
    part_.keep(table.kind(), rows_where(table, [&](uint32_t row) {
                 const auto gpu = table.get<GpuId>(Role::kGpu, row);
                 const Nanos time = table.time(row).start;
                 return is_on_selected_device(gpu) && (!follows_processes || used.contains(gpu)) &&
                        time >= warm_until && selection_.window.contains({time, time}) &&
                        (!follows_events || overlap(covered, {time, time + Nanos(1)}) > Nanos(0));
               }));
  }

  /// Of every process: without its rows, one that was left out would pass for another program.
  void select_gpu_states(const EventTable& table) {
    Interval time = selection_.window;
    if (!selection_.regions.empty() || !selection_.kernels.empty() || !selection_.streams.empty() ||
        selection_.warm_up) {
      Interval work = Interval::nothing();
      for (const GpuOp& op : part_.trace().ops) work.include(op.time);
      time = time.clipped_to(work);
    }
    part_.keep(table.kind(), rows_where(table, [&](uint32_t row) {
                 return is_on_selected_device(table.get<GpuId>(Role::kGpu, row)) &&
                        time.contains(table.time(row));
               }));
  }

  IdVector<ThreadId, IntervalSet> times_of_threads() const {
    IdVector<ThreadId, IntervalSet> wanted(trace_.threads.size());
    for (const ThreadId thread : wanted.ids()) {
      const ProcessId process = trace_.process_id(thread);
      const Interval run = selection_.window.clipped_to({warm_until_[process], Nanos::max()});
      if (processes_[process] == 0 || run.is_nothing()) continue;
      wanted[thread] = {run};
      if (selection_.regions.empty()) continue;
      std::vector<Interval> times;
      for (const RangeId range : analysis_.range_index().ranges_of(thread)) {
        if (regions_[range] != 0) times.push_back(trace_.ranges[range].time);
      }
      wanted[thread] = intersection_of(wanted[thread], union_of(std::move(times)));
    }
    return wanted;
  }

  const Analysis& analysis_;
  const Selection& selection_;
  const Trace& trace_ = analysis_.trace();
  const Attribution& attribution_ = analysis_.attribution();
  IdVector<ProcessId, char> processes_ = mark_processes(trace_, selection_);
  RegionMarks marks_ = mark_regions(trace_, selection_.regions, "--region");
  const IdVector<RangeId, char>& regions_ = marks_.ranges;
  IdVector<ProcessId, Nanos> warm_until_ = find_warm_up_ends();
  IdVector<StreamId, char> streams_ = mark_streams(trace_, selection_);
  /// The calls and ranges that selected GPU work brings along.
  std::vector<bool> is_launch_ = std::vector<bool>(trace_.calls.size());
  std::vector<bool> has_work_ = std::vector<bool>(trace_.ranges.size());
  CorrelationSet kept_calls_;
  /// Filled only if the selection drops calls for where their work ran.
  CorrelationSet calls_in_time_;
  std::optional<PerKind<std::vector<bool>>> queue_work_;
  std::vector<RangeId> path_;
  Subset part_{trace_};
};

}  // namespace

Trace select(const Analysis& analysis, Selection selection) {
  if (!selection.window_range.empty())
    selection.window = find_filter_range(analysis.trace(), selection.window_range);
  if (!selection.while_gpu_idle) return Selector(analysis, selection).select();
  if (!selection.streams.empty() || !selection.kernels.empty())
    fail("--gpu-idle leaves no GPU work for --stream or --kernel to select; give one or the other");
  const Trace& trace = analysis.trace();
  IdleTimes idle = find_idle_times(trace, mark_devices(trace, selection.devices), selection.window);
  Selection on_host = selection;
  on_host.devices.clear();
  return keep_idle_times(Selector(analysis, on_host).select(), std::move(idle));
}

LoadWindow Selection::load_window() const {
  // Warm-up and idle time are found from the whole run, and a name must be told from a typo.
  if (warm_up || slowest || while_gpu_idle || !window_range.empty()) return {};
  return {window, (regions.empty() ? Parts() : kRanges) | (kernels.empty() ? Parts() : kKernels)};
}

}  // namespace gpuprof::analysis
