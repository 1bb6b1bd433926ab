#include "sampling/process_tree.h"

#include <linux/perf_event.h>
#include <unistd.h>

#include <cinttypes>

#include "base/bytes.h"
#include "base/text.h"
#include "spool/clock.h"
#include "spool/process_status.h"

namespace gpuprof::sampling {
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

int64_t read_parent(int32_t pid) {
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
                                                 int64_t parent_pid, const TaskName& name) {
  end_process(record, pid);
  Process& process = processes_[pid];
  process.seen = {++last_number_, pid, parent_pid, record.time, kStillAlive, name};
  process.code = {pid, {}, std::make_shared<JitNames>(pid, record.time, nullptr)};
  process.checked_at = record.time;
  out_.processes.push_back(process.seen);
  start_thread(process, pid, record.time, name);
  return process;
}

void ProcessTree::end_process(const KernelRecord& record, int32_t pid) {
  auto node = processes_.extract(pid);
  if (node.empty()) return;
  for (auto& [tid, thread] : node.mapped().threads) end_thread(record, thread);
  node.mapped().seen.end = record.time;
  out_.processes.push_back(node.mapped().seen);
}

SeenThread& ProcessTree::start_thread(Process& process, int32_t tid, int64_t time,
                                      const TaskName& name) {
  return process.threads[tid] = out_.threads.emplace_back(
             SeenThread{process.seen.number, tid, time, kStillAlive, name});
}

void ProcessTree::end_thread(const KernelRecord& record, SeenThread& thread) {
  thread.end = record.time;
  out_.threads.push_back(thread);
  // Its events are gone before it leaves the CPU for the last time.
  if (request_.takes_switches) {
    out_.events.push_back(last_switches_[record.cpu] = {record.time, Kind::kExits, thread.process,
                                                        thread.tid, record.cpu});
  }
}

ProcessTree::Process* ProcessTree::running_process(const KernelRecord& record) {
  if (record.pid <= 0 || record.tid <= 0) return nullptr;
  const auto found = processes_.find(record.pid);
  if (found != processes_.end() && found->second.threads.contains(record.tid))
    return &found->second;
  // With nothing lost, this is a thread in the last moments of its exit.
  if (last_loss_at_ == 0) return nullptr;
  Process* process = found != processes_.end() ? &found->second : nullptr;
  if (process == nullptr) {
    process = &start_process(record, record.pid, read_parent(record.pid),
                             read_task_name(record.pid, record.pid));
    process->checked_at = 0;
  }
  start_thread(*process, record.tid, record.time, read_task_name(record.pid, record.tid));
  return process;
}

void ProcessTree::on_fork(const KernelRecord& record) {
  const auto task = ByteReader(record.body).get<TaskBody>();
  Process* parent = running_process(record);
  if (parent == nullptr) return;
  const TaskName name = parent->threads[record.tid].name;
  if (task.pid == record.pid) {
    start_thread(*parent, task.tid, record.time, name);
    return;
  }
  Process& child = start_process(record, task.pid, record.pid, name);
  child.code = {task.pid, parent->code.mappings,
                std::make_shared<JitNames>(task.pid, record.time, parent->code.jit_names)};
  child.checked_at = std::min(parent->checked_at, record.time);
}

void ProcessTree::on_exit(const KernelRecord& record) {
  const auto task = ByteReader(record.body).get<TaskBody>();
  const auto process = processes_.find(task.pid);
  if (process == processes_.end()) return;
  if (auto thread = process->second.threads.extract(task.tid)) end_thread(record, thread.mapped());
  if (process->second.threads.empty()) end_process(record, task.pid);
}

void ProcessTree::on_name(const KernelRecord& record) {
  const auto task = ByteReader(record.body).get<NameBody>();
  const TaskName name = task_name(std::string_view(record.body).substr(sizeof task));
  const auto process = processes_.find(task.pid);
  const bool is_known = process != processes_.end();
  if ((record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    const int64_t parent = is_known            ? process->second.seen.parent_pid
                           : last_number_ == 0 ? getpid()
                                               : read_parent(task.pid);
    start_process(record, task.pid, parent, name);
    // It is on the CPU already, so no switch will say so.
    if (request_.takes_switches) on_switch(record, Kind::kRuns);
  } else if (is_known && process->second.threads.contains(task.tid)) {
    SeenThread& thread = process->second.threads[task.tid];
    thread.name = name;
    out_.threads.push_back(thread);
  }
}

MappedFile* ProcessTree::file_for(const std::string& path, uint64_t inode, uint64_t generation,
                                  int64_t time) {
  const bool is_generated = !path.starts_with('/') || path.starts_with("//") ||
                            path.starts_with("/memfd:") || path.starts_with("/dev/zero") ||
                            path.starts_with("/anon_hugepage");
  if (is_generated && path != "[vdso]") return nullptr;
  return &files_.try_emplace({path, inode, generation}, path, inode, time).first->second;
}

void ProcessTree::on_mapping(const KernelRecord& record) {
  Process* process = request_.takes_samples ? running_process(record) : nullptr;
  if (process == nullptr) return;
  const auto body = ByteReader(record.body).get<MappingBody>();
  const std::string path = record.body.c_str() + sizeof body;
  process->code.mappings.add({body.start, body.start + body.size, body.offset,
                              file_for(path, body.inode, body.generation, record.time)});
}

void ProcessTree::read_mappings(Process& process, int64_t time) {
  process.checked_at = spool::read_clock();
  const auto maps = try_read_file(fmt::format("/proc/{}/maps", process.seen.pid));
  for (const std::string& line : split(maps.value_or(""), '\n')) {
    Mapping mapping;
    char executable = 0;
    uint64_t inode = 0;
    int path_at = 0;
    if (std::sscanf(
            line.c_str(), "%" SCNx64 "-%" SCNx64 " %*2c%c%*c %" SCNx64 " %*s %" SCNu64 " %n",
            &mapping.start, &mapping.end, &executable, &mapping.offset, &inode, &path_at) != 5 ||
        executable != 'x' || process.code.mappings.find(mapping.start) != nullptr)
      continue;
    mapping.file = file_for(line.substr(path_at), inode, 0, time);
    process.code.mappings.add(mapping);
  }
}

void ProcessTree::on_sample(const KernelRecord& record) {
  Process* process = running_process(record);
  if (process == nullptr) return;
  if (process->checked_at < last_loss_at_) read_mappings(*process, record.time);
  out_.events.push_back({record.time, Kind::kSample, process->seen.number, record.tid, record.cpu,
                         unwinder_.add_stack(record, process->code)});
}

void ProcessTree::on_switch(const KernelRecord& record, Kind kind) {
  if (const Process* process = running_process(record)) {
    out_.events.push_back(last_switches_[record.cpu] = {record.time, kind, process->seen.number,
                                                        record.tid, record.cpu});
  }
}

void ProcessTree::on_loss(const KernelRecord& record) {
  last_loss_at_ = spool::read_clock();
  out_.events.push_back(
      {record.time, Kind::kLost, 0, 0, record.cpu, ByteReader(record.body).get<uint64_t>()});
  CpuEvent& last = last_switches_[record.cpu];
  if (last.kind != Kind::kRuns && last.kind != Kind::kPreempted && last.kind != Kind::kBlocked)
    return;
  last.kind = Kind::kUntraced;
  out_.events.push_back(last);
}

}  // namespace gpuprof::sampling
