#pragma once

// What the sampler is asked for, and what it reports. Times are on CLOCK_MONOTONIC.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text/units.h"

namespace gpuprof::record::sampling {

inline constexpr int64_t kEndOfTime = INT64_MAX;

/// The kernel's name for a thread. It ends in NUL.
using TaskName = std::array<char, 16>;

/// From a fork or exec to the next exec or the end.
struct SeenProcess {
  /// Counts from 1. Unlike a pid, it never repeats.
  uint32_t number = 0;
  /// If it began with a fork and ended with an exec, what it became. Otherwise zero.
  uint32_t exec_successor = 0;
  int32_t pid = 0;
  int32_t parent_pid = 0;
  int64_t start = 0;
  int64_t end = kEndOfTime;
  TaskName name{};
};

struct SeenThread {
  uint32_t process = 0;
  int32_t tid = 0;
  TaskName name{};
};

struct SeenFrame {
  std::string function;
  std::string module;
  /// Within the module, as addr2line takes it. For generated code, in the process.
  uint64_t address = 0;
  /// FrameFlag bits.
  uint32_t flags = 0;

  void serialize(auto& archive) { archive(function, module, flags, address); }
};

struct SeenStacks {
  /// Those that are new. They are numbered from zero, over the whole run.
  std::vector<SeenFrame> frames;
  /// The numbers of the frames, one stack after another, innermost first.
  std::vector<uint32_t> entries;
};

struct CpuEvent {
  enum class Kind : uint32_t {
    kSample,
    kRuns,
    kPreempted,
    kBlocked,
    kExits,
    /// Its next switch may have been lost.
    kUntraced,
    // These belong to no thread.
    kLost,
    kThrottled,
  };

  int64_t time = 0;
  Kind kind = Kind::kSample;
  uint32_t process = 0;
  int32_t tid = 0;
  uint32_t cpu = 0;
  /// A sample's frames, or the records that were lost.
  uint64_t count = 0;
};

struct Observations {
  /// Each comes again whenever it changes.
  std::vector<SeenProcess> processes;
  std::vector<SeenThread> threads;
  std::vector<CpuEvent> events;
  /// Those of the samples among the events.
  SeenStacks stacks;
  /// Nothing earlier is still to come.
  int64_t complete_until = 0;
};

enum class Unwinding : uint8_t { kDwarf, kFramePointers, kNone };
/// As --backtrace takes them.
inline constexpr std::array kUnwindingNames = {"dwarf", "fp", "none"};

/// What to ask of the kernel.
struct Request {
  bool takes_samples = false;
  bool takes_switches = false;
  Unwinding unwinding = Unwinding::kDwarf;
  /// Of a thread's CPU time. In a virtual machine, one timer interrupt can take 20 us.
  Nanos interval = std::chrono::milliseconds(2);
  /// Searched for debug files, before the system's folder.
  std::vector<std::string> debug_folders;
};

}  // namespace gpuprof::record::sampling
