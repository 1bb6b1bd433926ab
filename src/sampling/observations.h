#pragma once

// What the sampler reports. Times are on CLOCK_MONOTONIC.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "trace/call_stacks.h"

namespace gpuprof::sampling {

inline constexpr int64_t kStillAlive = INT64_MAX;

/// The kernel's name for a thread. It ends in NUL.
using TaskName = std::array<char, 16>;

/// From a fork or exec to the next exec or the end.
struct SeenProcess {
  /// Counts from 1. Unlike a pid, it never repeats.
  uint32_t number = 0;
  int32_t pid = 0;
  int64_t parent_pid = 0;
  int64_t start = 0;
  int64_t end = kStillAlive;
  TaskName name{};
};

struct SeenThread {
  uint32_t process = 0;
  int32_t tid = 0;
  int64_t start = 0;
  int64_t end = kStillAlive;
  TaskName name{};
};

struct SeenFrame {
  std::string function;
  std::string module;
  uint64_t address = 0;
  /// FrameFlag bits.
  uint32_t flags = 0;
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
  /// Numbered from zero, over the whole run.
  std::vector<SeenFrame> frames;
  std::vector<CpuEvent> events;
  /// The frames of the samples, one sample after another, innermost first.
  std::vector<uint32_t> stacks;
  /// Nothing earlier is still to come.
  int64_t complete_until = 0;
};

}  // namespace gpuprof::sampling
