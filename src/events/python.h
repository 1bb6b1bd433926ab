#pragma once

// Where Python's threads were: samples, the stacks of calls, and the frames of both.

#include "events/cpu.h"

namespace gpuprof {

// The domains and ranges that gpuprof adds to a Python program. Those of the GIL are nsys's.
inline constexpr std::string_view kGilDomain = "GIL Trace";
inline constexpr std::string_view kHoldingGil = "Holding GIL";
inline constexpr std::string_view kWaitingForGil = "Waiting for GIL";
inline constexpr std::string_view kPythonDomain = "Python";
inline constexpr std::string_view kGarbageCollection = "Garbage collection";

enum class PythonState : uint8_t {
  kUnknown,
  /// It holds the GIL.
  kRunning,
  /// It runs native code that has released the GIL.
  kNative,
  /// It has released the GIL and sleeps or waits.
  kBlocked,
  kWaitingForGil,
};
inline constexpr size_t kPythonStateCount = 5;

inline constexpr auto kPythonStateValues = std::to_array<EnumValue>({
    {"Unknown", "Unknown"},
    {"Running", "Running"},
    {"Native", "Native code"},
    {"Blocked", "Blocked"},
    {"WaitingForGil", "Waiting for GIL"},
});
inline constexpr EnumTable kPythonStates{"GPUPROF_ENUM_PYTHON_STATE", "", kPythonStateValues};

/// The time that samples in a row stand for, if they have the same stack and state. Those of one
/// thread do not overlap.
struct PythonSample {
  Interval time;
  ThreadId thread{};
  /// The innermost frame, as "load (data.py:12)".
  StringId name{};
  StackId stack = kNone<StackId>;
  PythonState state = PythonState::kUnknown;
  CallchainId callchain{};
};

inline constexpr std::array kPythonSampleFields = {
    start_column(),
    end_column(),
    column(&PythonSample::thread, "globalTid"),
    column(&PythonSample::name, "nameId"),
    column(&PythonSample::state, "state").labelled(kPythonStates).shown("state"),
    column(&PythonSample::callchain, "callchainId"),
};

inline constexpr Kind kPythonSample{
    .name = "python_samples",
    .table = "GPUPROF_PYTHON_SAMPLES",
    .fields = kPythonSampleFields,
    .shape = Shape::kState,
    .window = WindowPolicy::kClip,
    .frames = "python_frames",
    .noun = {"Python sample"},
    .track = {"python_sample", "Python sample", "Python samples", "range", " Python samples"},
    .view = R"sql(
SELECT s.start AS start, s.end AS end, s.end - s.start AS duration, n.value AS name,
  e.label AS state, s.callchainId AS stack, s.globalTid >> 24 & 16777215 AS pid,
  s.globalTid & 16777215 AS tid, s.globalTid >> 24 << 24 AS process
FROM GPUPROF_PYTHON_SAMPLES s LEFT JOIN StringIds n ON n.id = s.nameId
  LEFT JOIN GPUPROF_ENUM_PYTHON_STATE e ON e.id = s.state)sql"};

/// A CUDA or OS call, with the Python stack that made it.
struct PythonBacktrace {
  Interval time;
  ThreadId thread{};
  /// The call's.
  StringId name{};
  StackId stack = kNone<StackId>;
  CallchainId callchain{};
};

inline constexpr std::array kPythonBacktraceFields = {
    start_column(),
    end_column(),
    column(&PythonBacktrace::thread, "globalTid"),
    column(&PythonBacktrace::name, "nameId"),
    column(&PythonBacktrace::callchain, "callchainId"),
};

inline constexpr Kind kPythonBacktrace{.name = "python_backtraces",
                                       .table = "GPUPROF_PYTHON_BACKTRACES",
                                       .fields = kPythonBacktraceFields,
                                       .shape = Shape::kOnThread,
                                       .window = WindowPolicy::kClip,
                                       .frames = "python_frames",
                                       .noun = {"Python backtrace"},
                                       .view = R"sql(
SELECT b.start AS start, b.end AS end, b.end - b.start AS duration, n.value AS name,
  b.callchainId AS stack, b.globalTid >> 24 & 16777215 AS pid, b.globalTid & 16777215 AS tid,
  b.globalTid >> 24 << 24 AS process
FROM GPUPROF_PYTHON_BACKTRACES b LEFT JOIN StringIds n ON n.id = b.nameId)sql"};

/// Its rows are StackFrames, whose module is the source file. Equal stacks share their rows.
inline constexpr std::array kPythonFrameFields = {
    column(&StackFrame::callchain, "id"),
    column(&StackFrame::function, "function"),
    column(&StackFrame::module, "file"),
    column(&StackFrame::line, "line").null_if(0),
    kDepthColumn,
};

inline constexpr Kind kPythonFrame{.name = "python_frames",
                                   .table = "GPUPROF_PYTHON_FRAMES",
                                   .fields = kPythonFrameFields,
                                   .shape = Shape::kFrame,
                                   .view = R"sql(
SELECT c.id AS stack, c.stackDepth AS depth, f.value AS function, m.value AS file, c.line AS line
FROM GPUPROF_PYTHON_FRAMES c LEFT JOIN StringIds f ON f.id = c.function
  LEFT JOIN StringIds m ON m.id = c.file)sql"};

}  // namespace gpuprof
