#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/units.h"

namespace gpuprof::record::sampling {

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
