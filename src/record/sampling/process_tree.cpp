#include "record/sampling/process_tree.h"

#include <linux/perf_event.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/containers/lists.h"
#include "inject/spool/process_status.h"

namespace gpuprof::record::sampling {
namespace {

using Kind = CpuEvent::Kind;

/// The body of PERF_RECORD_FORK and PERF_RECORD_EXIT.
struct TaskBody {
  int32_t pid;
  int32_t parent_pid;
  int32_t tid;
  int32_t parent_tid;
};

/// The body of PERF_RECORD_COMM. Then: the name.
struct NameBody {
  int32_t pid;
  int32_t tid;
};

/// The body of PERF_RECORD_MMAP2. Then: the path.
struct MappingBody {
  int32_t pid;
  int32_t tid;
  uint64_t start;
  uint64_t size;
  uint64_t offset;
  uint64_t device;
  uint64_t inode;
  uint64_t generation;
  uint32_t protection;
  uint32_t flags;
};

TaskName task_name(std::string_view text) {
  TaskName name{};
  text.substr(0, text.find('\0')).copy(name.data(), name.size() - 1);
  return name;
}

TaskName read_task_name(int32_t pid, int32_t tid) {
  TaskName name{};
  spool::read_small_file(fmt::format("/proc/{}/task/{}/comm", pid, tid).c_str(), name.data(),
                         name.size());
  return name;
}

int32_t read_parent(int32_t pid) {
  return spool::process_status(pid).value_or(spool::ProcessStatus{}).parent_pid;
}

}  // namespace

void ProcessTree::add(const KernelRecord& record) {
  switch (record.type) {
    case PERF_RECORD_FORK: return on_fork(record);
    case PERF_RECORD_EXIT: return on_exit(record);
    case PERF_RECORD_COMM: return on_name(record);
    case PERF_RECORD_MMAP2: return on_mapping(record);
    case PERF_RECORD_SAMPLE: return on_sample(record);
    case PERF_RECORD_LOST: return on_loss(record);
    case PERF_RECORD_THROTTLE: return out_.events.push_back({record.time, Kind::kThrottled});
    case PERF_RECORD_SWITCH:
      return on_switch(record, (record.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0 ? Kind::kRuns
                               : (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0
                                   ? Kind::kPreempted
                                   : Kind::kBlocked);
    default: return;
  }
}

ProcessTree::Process& ProcessTree::start_process(const KernelRecord& record, int32_t pid,
                                                 int32_t parent_pid, const TaskName& name) {
  end_process(record, pid);
  Process& process = processes_[pid];
  process.seen = {++last_number_, 0, pid, parent_pid, record.time, kEndOfTime, name};
  process.code = {pid, {}, std::make_shared<JitNames>(pid, record.time, nullptr)};
  process.checked_at = record.time;
  out_.processes.push_back(process.seen);
  name_thread(process, pid, name);
  return process;
}

void ProcessTree::end_process(const KernelRecord& record, int32_t pid) {
  auto node = processes_.extract(pid);
  if (node.empty()) return;
  for (const auto& [tid, name] : node.mapped().threads)
    change_state(record, node.mapped(), tid, Kind::kExits);
  node.mapped().seen.end = record.time;
  out_.processes.push_back(node.mapped().seen);
}

void ProcessTree::name_thread(Process& process, int32_t tid, const TaskName& name) {
  process.threads[tid] = name;
  out_.threads.push_back({process.seen.number, tid, name});
}

void ProcessTree::change_state(const KernelRecord& record, const Process& process, int32_t tid,
                               Kind kind) {
  if (!request_.takes_switches) return;
  out_.events.push_back({record.time, kind, process.seen.number, tid, record.cpu});
  if (tid == record.tid) last_switches_[record.cpu] = out_.events.back();
}

ProcessTree::Process* ProcessTree::running_process(const KernelRecord& record) {
  if (record.pid <= 0 || record.tid <= 0) return nullptr;
  Process* process = find_value(processes_, record.pid);
  if (process != nullptr && process->threads.contains(record.tid)) return process;
  // With nothing lost, this is a thread in the last moments of its exit.
  if (last_loss_at_ == 0) return nullptr;
  if (process == nullptr) {
    process = &start_process(record, record.pid, read_parent(record.pid),
                             read_task_name(record.pid, record.pid));
    process->checked_at = 0;
  }
  name_thread(*process, record.tid, read_task_name(record.pid, record.tid));
  return process;
}

void ProcessTree::on_fork(const KernelRecord& record) {
  const auto task = first_value<TaskBody>(record.body);
  Process* parent = running_process(record);
  if (parent == nullptr) return;
  const TaskName name = parent->threads[record.tid];
  Process* process = parent;
  if (task.pid == record.pid) {
    name_thread(*parent, task.tid, name);
  } else {
    process = &start_process(record, task.pid, record.pid, name);
    process->code = {task.pid, parent->code.mappings,
                     std::make_shared<JitNames>(task.pid, record.time, parent->code.jit_names)};
    process->checked_at = std::min(parent->checked_at, record.time);
    process->is_forked = true;
  }
  // It is ready, and waits for a CPU.
  change_state(record, *process, task.tid, Kind::kPreempted);
}

void ProcessTree::on_exit(const KernelRecord& record) {
  const auto task = first_value<TaskBody>(record.body);
  Process* process = find_value(processes_, task.pid);
  if (process == nullptr) return;
  // Its events are gone before it leaves the CPU for the last time.
  if (process->threads.erase(task.tid) > 0) change_state(record, *process, task.tid, Kind::kExits);
  if (process->threads.empty()) end_process(record, task.pid);
}

void ProcessTree::on_name(const KernelRecord& record) {
  const auto task = first_value<NameBody>(record.body);
  const TaskName name = task_name(std::string_view(record.body).substr(sizeof task));
  Process* process = find_value(processes_, task.pid);
  const bool is_known = process != nullptr;
  if ((record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    const int32_t parent = is_known            ? process->seen.parent_pid
                           : last_number_ == 0 ? getpid()
                                               : read_parent(task.pid);
    if (is_known && process->is_forked) process->seen.exec_successor = last_number_ + 1;
    start_process(record, task.pid, parent, name);
    // It is on the CPU already, so no switch will say so.
    on_switch(record, Kind::kRuns);
  } else if (is_known && process->threads.contains(task.tid)) {
    name_thread(*process, task.tid, name);
  }
}

void ProcessTree::on_mapping(const KernelRecord& record) {
  Process* process = request_.takes_samples ? running_process(record) : nullptr;
  if (process == nullptr) return;
  const auto body = first_value<MappingBody>(record.body);
  const std::string path = record.body.c_str() + sizeof body;
  process->code.mappings.add({body.start, body.start + body.size, body.offset,
                              files_.find(path, body.inode, body.generation, record.time)});
}

void ProcessTree::read_mappings(Process& process, int64_t time) {
  process.checked_at = spool::read_clock();
  const auto maps = try_read_file(fmt::format("/proc/{}/maps", process.seen.pid));
  for (const Mapping& mapping : files_.parse_maps(maps.value_or(""), time)) {
    if (process.code.mappings.find(mapping.start) == nullptr) process.code.mappings.add(mapping);
  }
}

void ProcessTree::on_sample(const KernelRecord& record) {
  Process* process = running_process(record);
  if (process == nullptr) return;
  if (process->checked_at < last_loss_at_) read_mappings(*process, record.time);
  out_.events.push_back({record.time, Kind::kSample, process->seen.number, record.tid, record.cpu,
                         unwinder_.add_sample(record, request_.unwinding, process->code)});
}

void ProcessTree::on_switch(const KernelRecord& record, Kind kind) {
  if (const Process* process = running_process(record))
    change_state(record, *process, record.tid, kind);
}

void ProcessTree::on_loss(const KernelRecord& record) {
  last_loss_at_ = spool::read_clock();
  out_.events.push_back(
      {record.time, Kind::kLost, 0, 0, record.cpu, first_value<uint64_t>(record.body)});
  // The thread that was on this CPU may have left it unseen.
  CpuEvent& last = last_switches_[record.cpu];
  if (last.kind != Kind::kRuns) return;
  last.kind = Kind::kUntraced;
  last.time = record.time;
  out_.events.push_back(last);
}

}  // namespace gpuprof::record::sampling
