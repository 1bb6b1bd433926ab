#pragma once

#include <csignal>
#include <utility>
#include <vector>

#include "base/system/file.h"
#include "machine/nvml/sampler.h"

namespace gpuprof::machine {

/// Waits for the next sample, and meanwhile for signals and keys. There is one at a time.
class Pacer : Pinned {
 public:
  enum class Event : uint8_t { kDue, kStop, kSuspend, kRedraw, kInput };

  /// Only a view that owns the terminal gets kSuspend and kRedraw.
  Pacer(Metronome::Clock::duration interval, bool owns_terminal);
  ~Pacer();

  /// `input` is a descriptor to watch, or -1.
  Event wait(int input);

 private:
  Metronome metronome_;
  /// Kept while other events come, so that they cannot put a sample off.
  std::optional<Metronome::Clock::time_point> due_;
  Pipe signals_ = make_pipe();
  std::vector<std::pair<int, struct sigaction>> replaced_;
};

}  // namespace gpuprof::machine
