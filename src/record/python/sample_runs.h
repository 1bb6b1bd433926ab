#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "events/python.h"
#include "inject/spool/clock.h"

namespace gpuprof::record {

/// Samples of one thread in a row, with the same stack and state.
struct SampleRun {
  /// The process's serial, and the tid.
  using Thread = std::pair<uint32_t, int32_t>;

  Thread thread;
  PythonState state = PythonState::kUnknown;
  /// As text.
  std::shared_ptr<const std::string> stack;
  spool::Timestamp start = 0;
  spool::Timestamp end = 0;
};

/// Turns samples into the times that they stand for. Where two in a row differ, the change is put
/// halfway between them.
class SampleRuns {
 public:
  /// A run is handed over in pieces of about this length while it lasts.
  static constexpr int64_t kLongestPiece = 500 * spool::kMillisecond;

  /// Takes the samples of all of a process's threads. One that has none ends its run. No sample
  /// stands for a moment further from it than `reach`, as when the sampler was kept waiting.
  void add(uint32_t process, spool::Timestamp time, int64_t reach, std::vector<SampleRun>& samples);

  /// Hands over what lies before `until`. Without `cuts_all`, young runs are left to grow.
  std::vector<SampleRun> take(spool::Timestamp until, bool cuts_all);

 private:
  /// By process, for those that have open runs.
  std::map<uint32_t, spool::Timestamp> last_times_;
  std::map<SampleRun::Thread, SampleRun> open_;
  std::vector<SampleRun> closed_;
};

}  // namespace gpuprof::record
