#pragma once

#include <map>
#include <unordered_map>

#include "record/sampling/unwinder.h"

namespace gpuprof::record::sampling {

/// Follows the target's processes, threads and code through the kernel's records.
class ProcessTree {
 public:
  explicit ProcessTree(const Request& request) : request_(request) {}

  /// Records must come in order of time, since a sample needs the mappings of its moment.
  void add(const KernelRecord& record);

  /// What has been seen since the last call.
  Observations take() { return std::exchange(out_, {}); }

 private:
  struct Process {
    SeenProcess seen;
    ProcessCode code;
    std::map<int32_t, TaskName> threads;
    bool is_forked = false;
    /// When /proc was last read in place of records that may have been lost.
    int64_t checked_at = 0;
  };

  void on_fork(const KernelRecord& record);
  void on_exit(const KernelRecord& record);
  void on_name(const KernelRecord& record);
  void on_mapping(const KernelRecord& record);
  void on_sample(const KernelRecord& record);
  void on_switch(const KernelRecord& record, CpuEvent::Kind kind);
  void on_loss(const KernelRecord& record);

  Process& start_process(const KernelRecord& record, int32_t pid, int32_t parent_pid,
                         const TaskName& name);
  void end_process(const KernelRecord& record, int32_t pid);
  void name_thread(Process& process, int32_t tid, const TaskName& name);
  void change_state(const KernelRecord& record, const Process& process, int32_t tid,
                    CpuEvent::Kind kind);
  /// The process that was running, with its thread. Null if that is not known.
  Process* running_process(const KernelRecord& record);
  void read_mappings(Process& process, int64_t time);

  const Request& request_;
  Observations out_;
  Unwinder unwinder_{request_.debug_folders, out_.stacks};
  /// By pid.
  std::unordered_map<int32_t, Process> processes_;
  MappedFiles files_;
  /// By CPU.
  std::unordered_map<uint32_t, CpuEvent> last_switches_;
  uint32_t last_number_ = 0;
  int64_t last_loss_at_ = 0;
};

}  // namespace gpuprof::record::sampling
