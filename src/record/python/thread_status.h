#pragma once

#include <optional>

#include "base/system/file.h"

namespace gpuprof::record {

/// Asks the kernel what a thread is doing.
class ThreadStatus {
 public:
  struct Answer {
    /// It has a CPU, or waits for one.
    bool runs;
    /// The last that it had.
    int cpu;
  };

  ThreadStatus(int32_t pid, int32_t tid);

  /// Nothing if the thread has gone.
  std::optional<Answer> read();

 private:
  std::string path_;
  File file_;
};

}  // namespace gpuprof::record
