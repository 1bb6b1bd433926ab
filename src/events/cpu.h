#pragma once

// CPU samples, context switches, and the frames of call stacks.

#include "events/cuda_enums.h"
#include "events/kind.h"

namespace gpuprof {

/// ENUM_SAMPLING_THREAD_STATE
enum class SchedulerState : int8_t {
  /// Stored as NULL: nothing is known from here on, as when records were lost.
  kUntraced = -1,
  kUnknown = 0,
  kRunning = 1,
  kInterruptible = 2,
  kUninterruptible = 3,
  kStopped = 4,
  kTerminated = 5,
  kUnscheduled = 6,
  kWaiting = 7,
  kOsRuntime = 8,
};

inline constexpr auto kSchedulerStateValues = std::to_array<EnumValue>({
    {"Unknown", "Unknown"},
    {"Running", "Running"},
    {"Interruptible", "Interruptible"},
    {"Uninterruptible", "Uninterruptible"},
    {"Stopped", "Stopped"},
    {"Terminated", "Terminated"},
    {"Unscheduled", "Unscheduled"},
    {"Waiting", "Waiting"},
    {"OSRuntime", "OSRuntime"},
});
inline constexpr EnumTable kSchedulerStates{"ENUM_SAMPLING_THREAD_STATE", "",
                                            kSchedulerStateValues};

/// A whole call stack in a Trace's tree of them, or kNone for one with no frames.
enum class StackId : uint32_t {};

/// Where a running thread was at one instant.
struct CpuSample {
  Interval time;
  ThreadId thread{};
  StackId stack = kNone<StackId>;
  uint32_t cpu = 0;
  CallchainId callchain{};
};

inline constexpr std::array kCpuSampleFields = {
    column(&CpuSample::callchain, "id").primary_key(),
    start_column(),
    kNoEnd,
    column(&CpuSample::cpu, "cpu").nullable(),
    spare("threadState").labelled(kSchedulerStates).always(SchedulerState::kRunning),
    column(&CpuSample::thread, "globalTid").nullable(),
    spare("cpuCycles").required().always(1),
};

/// nsys's rows with no cycles are the stacks of threads that were leaving their CPU.
inline constexpr Kind kCpuSample{.name = "cpu_samples",
                                 .table = "COMPOSITE_EVENTS",
                                 .fields = kCpuSampleFields,
                                 .shape = Shape::kOnThread,
                                 .rows = {"cpuCycles", [](int64_t cycles) { return cycles != 0; }},
                                 .frames = "cpu_frames",
                                 .noun = {"CPU sample"},
                                 .view = R"sql(
SELECT id, start AS time, cpu, globalTid >> 24 & 16777215 AS pid, globalTid & 16777215 AS tid,
  globalTid >> 24 << 24 AS process
FROM COMPOSITE_EVENTS WHERE cpuCycles <> 0)sql"};

/// In a Trace it lasts until the thread's next switch, or has no length if that is not known.
struct ContextSwitch {
  Interval time;
  ThreadId thread{};
  uint32_t cpu = 0;
  uint8_t gets_cpu = 0;
  SchedulerState state = SchedulerState::kUntraced;

  bool is_traced() const {
    return gets_cpu != 0 ||
           (state != SchedulerState::kUntraced && state != SchedulerState::kTerminated);
  }
};

inline constexpr std::array kContextSwitchFields = {
    start_column(),
    kNoEnd,
    column(&ContextSwitch::cpu, "cpu"),
    column(&ContextSwitch::gets_cpu, "isSchedIn"),
    column(&ContextSwitch::thread, "globalTid").nullable(),
    column(&ContextSwitch::state, "threadState").null_if(-1),
    spare("threadBlock"),
};

inline constexpr Kind kContextSwitch{
    .name = "context_switches",
    .table = "SCHED_EVENTS",
    .fields = kContextSwitchFields,
    .shape = Shape::kState,
    .window = WindowPolicy::kClip,
    .noun = {"context switch", "context switches"},
    .track = {"thread_state", "Thread state", "State", "state", " state"},
    .view = R"sql(
SELECT start AS time, cpu,
  CASE WHEN isSchedIn THEN 'Running' WHEN threadState IN (1, 6) THEN 'Preempted'
    WHEN threadState IN (2, 3, 4, 7, 8) THEN 'Blocked' WHEN threadState = 5 THEN 'Exited'
    WHEN threadState IS NOT NULL THEN 'Off CPU' END AS state,
  globalTid >> 24 & 16777215 AS pid, globalTid & 16777215 AS tid, globalTid >> 24 << 24 AS process
FROM SCHED_EVENTS)sql"};

struct StackFrame {
  CallchainId callchain{};
  StringId function{};
  /// The path of the program or library.
  StringId module{};
  /// The instruction's, or zero if it is not known.
  uint64_t address = 0;
  /// Zero is innermost.
  uint32_t depth = 0;
  /// Of a Python frame, or zero.
  uint32_t line = 0;
  uint8_t in_kernel = 0;
  /// No name was found, and `function` is usually the address in hexadecimal.
  uint8_t is_unresolved = 0;
  /// Not code but a remark from the unwinder, such as "[Max depth]".
  uint8_t is_artificial = 0;
};

inline constexpr std::array kFrameFields = {column(&StackFrame::callchain, "id"),
                                            column(&StackFrame::function, "symbol"),
                                            column(&StackFrame::module, "module")};
inline constexpr Field kUnresolvedColumn =
    column(&StackFrame::is_unresolved, "unresolved").nullable();
inline constexpr Field kAddressColumn =
    column(&StackFrame::address, "originalIP").null_if(0).only_stored();
inline constexpr Field kDepthColumn = column(&StackFrame::depth, "stackDepth");

inline constexpr auto kCudaFrameFields =
    extended(kFrameFields, kUnresolvedColumn, kAddressColumn, kDepthColumn);
inline constexpr auto kSampleFrameFields =
    extended(kFrameFields, column(&StackFrame::in_kernel, "kernelMode").nullable(),
             spare("thumbCode").always(0), kUnresolvedColumn,
             column(&StackFrame::is_artificial, "specialEntry").nullable(), kAddressColumn,
             spare("unwindMethod"), kDepthColumn);

inline constexpr Kind kCudaFrame{"cuda_frames", "CUDA_CALLCHAINS", kCudaFrameFields, Shape::kFrame};
inline constexpr Kind kOsFrame{"os_frames", "OSRT_CALLCHAINS", kSampleFrameFields, Shape::kFrame};
inline constexpr Kind kSampleFrame{.name = "cpu_frames",
                                   .table = "SAMPLING_CALLCHAINS",
                                   .fields = kSampleFrameFields,
                                   .shape = Shape::kFrame,
                                   .view = R"sql(
SELECT c.id AS sample, c.stackDepth AS depth, f.value AS function, m.value AS module,
  coalesce(c.unresolved, 0) AS unresolved, coalesce(c.kernelMode, 0) AS in_kernel
FROM SAMPLING_CALLCHAINS c LEFT JOIN StringIds f ON f.id = c.symbol
  LEFT JOIN StringIds m ON m.id = c.module)sql"};

}  // namespace gpuprof
