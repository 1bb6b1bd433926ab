#include "record/cpu/cpu_rows.h"

namespace gpuprof::record {
namespace {

using CpuEventKind = sampling::CpuEvent::Kind;

SchedulerState state_after(CpuEventKind kind) {
  switch (kind) {
    case CpuEventKind::kRuns: return SchedulerState::kRunning;
    case CpuEventKind::kPreempted: return SchedulerState::kUnscheduled;
    case CpuEventKind::kBlocked: return SchedulerState::kWaiting;
    case CpuEventKind::kExits: return SchedulerState::kTerminated;
    default: return SchedulerState::kUntraced;
  }
}

}  // namespace

CpuRows::CpuRows(storage::TraceWriter& writer, const Catalog& catalog, Interval window,
                 std::map<uint32_t, EventCounts>& counts)
    : writer_(writer), catalog_(catalog), window_(window), counts_(counts) {
  for (const auto& [serial, process] : catalog.processes())
    registered_by_pid_.emplace(process.pid(), &process);
}

const ProcessFacts* CpuRows::find_registered(const sampling::SeenProcess& seen) const {
  for (auto [match, end] = registered_by_pid_.equal_range(seen.pid); match != end; ++match) {
    const spool::Timestamp registered_at = match->second->status.identity.started_at;
    if (registered_at >= seen.start && registered_at <= seen.end) return match->second;
  }
  return nullptr;
}

CpuRows::Owner* CpuRows::owner_of(uint32_t number) {
  const auto& processes = catalog_.cpu().processes();
  for (auto found = processes.find(number); found != processes.end();) {
    if (Owner* known = find_value(owners_, found->first)) return known;
    const sampling::SeenProcess& seen = found->second.seen;
    const ProcessFacts* registered = find_registered(seen);
    // The moment between a fork and its exec is not worth a process of its own.
    if (registered == nullptr && seen.exec_successor > found->first) {
      found = processes.find(seen.exec_successor);
      continue;
    }
    const auto earlier_uses = static_cast<int64_t>(registered_by_pid_.count(seen.pid));
    const storage::GlobalId id =
        registered != nullptr
            ? registered->id
            : storage::global_pid(seen.pid, earlier_uses + unregistered_uses_of_pid_[seen.pid]++);
    return &(owners_[found->first] = {id, registered, &seen, {}, {}});
  }
  return nullptr;
}

void CpuRows::add(const Event& event) {
  // A window's end is often known only after later events have been logged.
  if (Nanos(event.head.start) > window_.end) return;
  std::string_view rest = event.record;
  const auto record = spool::take<CpuRecord>(rest);
  if (record && record->kind == CpuEventKind::kLost) {
    lost_ += record->lost;
  } else if (record && record->kind == CpuEventKind::kThrottled) {
    ++throttles_;
  } else if (!record || !add_thread_event(event.head, *record, rest)) {
    ++damaged_;
  }
}

bool CpuRows::add_thread_event(const Event::Head& head, const CpuRecord& record,
                               std::string_view stack) {
  Owner* owner = owner_of(head.process);
  if (owner == nullptr || !catalog_.cpu().read_stack(stack, frames_)) return false;
  EventCounts& counts = owner->registered != nullptr
                            ? counts_[owner->registered->status.identity.serial]
                            : owner->counts;
  const Nanos time = std::max(Nanos(head.start), window_.start) - window_.start;
  const auto thread = id_at<ThreadId>(head.tid);
  if (record.kind == CpuEventKind::kSample) {
    const CallchainId id{writer_.row_count(kCpuSample) + 1};
    const CpuSample sample{{time, time}, thread, {}, record.cpu, id};
    writer_.add(storage::StoredRow(kCpuSample, &sample, owner->id));
    write_stack(writer_, kSampleFrame, id, frames_);
    ++counts.of_kinds[kCpuSample];
  } else {
    const uint8_t runs = record.kind == CpuEventKind::kRuns ? 1 : 0;
    const ContextSwitch change{{time, time}, thread, record.cpu, runs, state_after(record.kind)};
    writer_.add(storage::StoredRow(kContextSwitch, &change, owner->id));
    counts.of_kinds[kContextSwitch] += runs;
  }
  const auto& names = catalog_.cpu().processes().at(head.process).thread_names;
  if (const StringId* name = find_value(names, head.tid)) owner->thread_names[head.tid] = *name;
  return true;
}

void CpuRows::finish(Outcome& outcome) {
  for (const auto& [number, owner] : owners_) {
    const ProcessFacts* registered = owner.registered;
    for (const auto& [tid, name] : owner.thread_names) {
      if (registered == nullptr || (!registered->os_thread_names.contains(tid) &&
                                    !registered->nvtx_thread_names.contains(tid)))
        writer_.add_thread(storage::global_tid(owner.id, tid), name, std::nullopt);
    }
    if (registered != nullptr) continue;
    const sampling::SeenProcess& seen = *owner.seen;
    const auto within = [this](int64_t time) {
      return std::clamp(Nanos(time), window_.start, window_.end) - window_.start;
    };
    const ProcessDetails details{seen.parent_pid, Interval{within(seen.start), within(seen.end)}};
    writer_.add_process(owner.id, seen.name.data(), std::nullopt, details);
    outcome.processes.push_back({seen.pid, seen.name.data(), owner.counts});
  }
  const CountReporter report{outcome.diagnostics};
  report(lost_, Severity::kLoss, "cpu-lost", "CPU sample or switch record",
         "lost: gpuprof did not keep up; lower --sampling-frequency, use --backtrace=fp, or raise "
         "ulimit -l");
  report(throttles_, Severity::kLoss, "cpu-throttled", "gap",
         "in CPU sampling: the kernel found it too frequent; lower --sampling-frequency");
  report(damaged_, Severity::kLoss, "damaged", "damaged CPU record", "left out");
}

}  // namespace gpuprof::record
