#include "analysis/elapsed/gpu_group.h"

#include <numeric>

#include "analysis/core/analysis.h"
#include "analysis/diagnosis/staged_copies.h"
#include "analysis/ncu/ncu_command.h"
#include "base/text/utf8.h"
#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

IntervalSet union_over(const GpuGroup& group, IntervalSet Utilization::*kind) {
  IntervalSet all;
  for (const GpuAccount* gpu : group.gpus) append(all, gpu->use.*kind);
  return union_of(std::move(all));
}

/// The first launch counts, but not its time in a queue, which may be that of work left out.
Nanos launch_start(const Analysis& analysis, OpId id) {
  const Nanos start = analysis.trace().ops[id].time.start;
  const CallId launch = analysis.launches()[id];
  if (launch == kNone<CallId>) return start;
  const Interval call = analysis.trace().calls[launch].time;
  return std::clamp(call.start, start - call.duration(), start);
}

/// Goes through a group's operations in order of their starts.
class GroupSweep {
 public:
  GroupSweep(const Analysis& analysis, const GpuGroup& group, PeriodMeter& meter)
      : analysis_(analysis), group_(group), meter_(meter) {
    for (const GpuAccount* gpu : group.gpus) {
      append(ops_, gpu->ops);
      gaps_[gpu->gpu] = gpu->idle.begin();
    }
    sort_by(ops_, [this](OpId id) { return trace_.ops[id].time.start; });
    for (const StagedCopy& copy : find_staged_copies(trace_))
      staged_.insert(copy.legs.begin(), copy.legs.end());
  }

  void add(Interval time) {
    add_unplaced("idle, while other processes work", IdleCause::kDependency,
                 {time.start, group_.span.start});
    add_unplaced("idle, while other processes work", IdleCause::kDependency,
                 {group_.span.end, time.end});
    Nanos busy_until = trace_.ops[ops_.front()].time.start;
    add_unplaced("idle, launch overhead", IdleCause::kLaunch, {group_.span.start, busy_until});
    std::vector<OpId> communication;
    std::vector<OpId> copies;
    Nanos compute_until = Nanos::min();
    for (const OpId id : ops_) {
      const GpuOp& op = trace_.ops[id];
      if (op.time.start > busy_until) add_gap(trace_.gpu_of(op), {busy_until, op.time.start});
      busy_until = std::max(busy_until, op.time.end);
      const Numbered work = work_of(id);
      meter_.add_summed(work.number, op.time);
      if (work.activity != Activity::kKernel) {
        (work.activity == Activity::kCopy ? copies : communication).push_back(id);
        continue;
      }
      // Of kernels that overlap, the one that started first has the time.
      meter_.add_exposed(work.number, {std::max(op.time.start, compute_until), op.time.end});
      compute_until = std::max(compute_until, op.time.end);
    }
    IntervalSet covered = union_over(group_, &Utilization::compute);
    add_uncovered(communication, covered);
    for (const OpId id : communication) covered.push_back(trace_.ops[id].time);
    add_uncovered(copies, union_of(std::move(covered)));
  }

 private:
  struct Numbered {
    uint32_t number;
    Activity activity;
  };

  void add_uncovered(const std::vector<OpId>& ops, const IntervalSet& covered) {
    Nanos until = Nanos::min();
    auto next = covered.begin();
    for (const OpId id : ops) {
      const Interval time = trace_.ops[id].time;
      const uint32_t number = work_of(id).number;
      for (until = std::max(until, time.start); until < time.end;) {
        while (next != covered.end() && next->end <= until) ++next;
        const bool is_met = next != covered.end() && next->start < time.end;
        meter_.add_exposed(number, {until, is_met ? next->start : time.end});
        until = is_met ? next->end : time.end;
      }
    }
  }

  Numbered work_of(OpId id) {
    const GpuOp& op = trace_.ops[id];
    const bool is_staged = op.kind == OpKind::kCopy && staged_.contains(id);
    const StringId mangled =
        op.kind == OpKind::kKernel ? trace_.kernels[op.row].mangled_name : StringId{};
    const auto describe = [&] {
      const std::string_view name =
          is_staged ? "copies between GPUs, staged through the host" : trace_.strings[op.name];
      const Component component = classify(op, op_key(trace_.strings[mangled], name), is_staged);
      return Numbered{meter_.number_of(component, std::string(name)), component.activity};
    };
    return work_.get({index_of(op.name), index_of(mangled), index_of(op.kind), is_staged ? 1U : 0U},
                     describe);
  }

  Component classify(const GpuOp& op, const std::string& key, bool is_staged) const {
    const bool is_copy = op.kind == OpKind::kCopy;
    if (is_copy ? is_staged || trace_.transfer(op).kind == CopyKind::kPeerToPeer
                : trace_.communicates(op.name))
      return {Activity::kCommunication, "exposed communication", key};
    if (is_copy) return {Activity::kCopy, "exposed copies", key};
    if (op.kind != OpKind::kKernel)
      return {Activity::kKernel, op.kind == OpKind::kGraph ? "CUDA graphs" : "memsets"};
    const std::optional<std::string_view> kind = infer_kernel_traits(key).kind;
    return {Activity::kKernel, kind ? fmt::format("{} kernels", *kind) : "", key};
  }

  /// By what kept the GPU waiting whose work ends the gap.
  void add_gap(GpuId gpu, Interval gap) {
    auto& next = gaps_[gpu];
    for (; next != next.end() && gap.start < gap.end; ++next) {
      const IdleStretch stretch = *next;
      if (stretch.time.end <= gap.start) continue;
      if (stretch.time.start >= gap.end) break;
      meter_.add_exposed(idle_number(stretch), stretch.time.clipped_to(gap));
      // An operation that takes no time can part two gaps within one stretch.
      if (stretch.time.end > gap.end) return;
      gap.start = stretch.time.end;
    }
    add_unplaced("idle, before a GPU's first work", IdleCause::kOtherCall, gap);
  }

  uint32_t idle_number(const IdleStretch& stretch) {
    const StringId call = stretch.region == kRootRegion ? stretch.call : StringId{};
    return idle_.get({index_of(stretch.cause), index_of(stretch.region), index_of(call)}, [&] {
      const std::string place = stretch.region == kRootRegion
                                    ? std::string(trace_.strings[call])
                                    : analysis_.regions().path(stretch.region);
      return meter_.number_of(
          {Activity::kIdle, fmt::format("idle, {}", kIdleCauses.at(index_of(stretch.cause)).label),
           repair_utf8(place), stretch.cause},
          place);
    });
  }

  void add_unplaced(const char* group, IdleCause cause, Interval time) {
    if (time.start < time.end)
      meter_.add_exposed(meter_.number_of({Activity::kIdle, group, "", cause}, ""), time);
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const GpuGroup& group_;
  PeriodMeter& meter_;
  std::vector<OpId> ops_;
  std::set<OpId> staged_;
  /// For each GPU, the idle time that the sweep has not passed.
  std::map<GpuId, ListIterator<Packed<IdleStretch>, IdleStretch>> gaps_;
  DenseMap<std::array<uint32_t, 4>, Numbered> work_;
  DenseMap<std::array<uint32_t, 3>, uint32_t> idle_;
};

}  // namespace

std::string op_key(std::string_view mangled, std::string_view name) {
  return repair_utf8(demangle(mangled.starts_with("_Z") ? mangled : name));
}

std::vector<GpuGroup> group_gpus(const Analysis& analysis, const std::vector<GpuAccount>& gpus) {
  const Trace& trace = analysis.trace();
  std::vector<size_t> leaders(gpus.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t gpu) {
    while (leaders[gpu] != gpu) gpu = leaders[gpu] = leaders[leaders[gpu]];
    return gpu;
  };
  struct ProcessUse {
    size_t gpu;
    Nanos time{};
  };
  DenseMap<ProcessId, ProcessUse> uses;
  for (size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    for (const OpId id : gpus[gpu].ops) {
      const GpuOp& op = trace.ops[id];
      ProcessUse& use = uses.get(trace.process_id(op), [gpu] { return ProcessUse{gpu}; });
      add_to(use.time, op.time.duration());
      leaders[leader_of(gpu)] = leader_of(use.gpu);
    }
  }

  std::vector<GpuGroup> groups(gpus.size());
  for (size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    GpuGroup& group = groups[leader_of(gpu)];
    group.gpus.push_back(&gpus[gpu]);
    group.span.include({launch_start(analysis, gpus[gpu].ops.front()), gpus[gpu].use.span.end});
  }
  for (const uint32_t i : ids_by(uses.size(), [&](uint32_t at) { return uses.value(at).time; })) {
    GpuGroup& group = groups[leader_of(uses.value(i).gpu)];
    group.main_process = uses.key(i);
    group.recordings.insert(trace.processes[uses.key(i)].recording);
  }
  std::erase_if(groups, [](const GpuGroup& group) { return group.gpus.empty(); });
  for (GpuGroup& group : groups) {
    group.waits = union_over(group, &Utilization::communication);
    if (!group.waits.empty())
      group.waits = difference_of(group.waits, union_over(group, &Utilization::compute));
  }
  return groups;
}

void add_gpu_time(const Analysis& analysis, const GpuGroup& group, Interval time,
                  PeriodMeter& meter) {
  GroupSweep(analysis, group, meter).add(time);
}

}  // namespace gpuprof::analysis
