#pragma once

#include <string>

#include "analysis/core/stretches.h"
#include "analysis/python/source_files.h"
#include "model/trace.h"

namespace gpuprof::analysis {

/// Its texts belong to a PythonStacks.
struct PythonFrame {
  std::string_view function;
  /// Empty for a built-in function.
  std::string_view file;
  /// Zero if it is not known.
  uint32_t line = 0;
  /// Otherwise the line is where the function starts, which is all that PyTorch's profiler says.
  bool is_exact = false;

  /// "train.py:88"
  std::string place() const;
  /// "log (train.py:88)"
  std::string text() const;
};

/// The part of a row of samples that counts for `time`, which may be nothing. A row reaches half
/// way to the next sample, so at its ends the thread may have been elsewhere. Only its middle is
/// sure, and that stands for the whole. Otherwise a short range would get the lines on either side
/// of it.
Interval sampled_part(Interval row, Interval time);

/// Where each thread's Python code was, from gpuprof's or nsys's samples, or from the calls that
/// PyTorch's profiler traced. The trace should have kPythonStacks and kRangeDetails.
class PythonStacks {
 public:
  struct Activity {
    StackId stack;
    PythonState state;
  };
  /// What follows from a whole stack.
  struct Traits {
    /// The innermost frame that is the program's own, or failing that the nearest to it. What
    /// started a thread or a worker process does not count.
    FrameId own = kNone<FrameId>;
    Authorship authorship = Authorship::kProfiler;
    /// The innermost frame of a package that `own` has called, or kNone.
    FrameId in_package = kNone<FrameId>;
    /// It runs within a thread or a process that the standard library started.
    bool is_in_worker = false;
    bool is_importing = false;
    /// It is in a server's loop, outside any handler.
    bool awaits_clients = false;
    uint32_t depth = 0;
    /// Its innermost Python function is one that waits for others.
    bool coordinates = false;
  };

  explicit PythonStacks(const Trace& trace);

  /// True if any thread has a timeline.
  bool has_time() const { return has_time_; }
  bool empty() const { return stacks_.size() == 0; }
  const std::vector<Stretch<Activity>>& of(ThreadId thread) const { return timelines_[thread]; }
  /// Calls `visit(part, activity)` for the thread's time that counts for `time`. See
  /// sampled_part().
  void for_each_in(ThreadId thread, Interval time, auto visit) const {
    for (const auto& [whole, activity] : during(timelines_[thread], time)) {
      const Interval part = is_sampled_ ? sampled_part(whole, time) : whole.clipped_to(time);
      if (part.start < part.end) visit(part, activity);
    }
  }
  /// The stack that made a call, or kNone. Samples tell only of a call that is long enough.
  StackId of_call(ThreadId thread, Interval call) const;

  /// A library's helper, such as a pool's thread or a loader's worker, with nothing to do.
  bool is_idle(Activity activity) const;

  const CallStacks& stacks() const { return stacks_; }
  const Traits& traits(StackId stack) const { return traits_[stack]; }
  PythonFrame frame(FrameId id) const;

 private:
  StackId push(StackId caller, FrameId id);
  FrameId add_frame(const PythonFrame& frame);
  void add_samples(const Trace& trace);
  void add_calls(const Trace& trace);
  void add_operator_stacks(const Trace& trace);

  StringPool names_;
  CallStacks stacks_;
  IdVector<StackId, Traits> traits_;
  IdVector<ThreadId, std::vector<Stretch<Activity>>> timelines_;
  IdVector<ThreadId, std::vector<Stretch<StackId>>> backtraces_;
  bool has_time_ = false;
  bool is_sampled_ = false;
};

}  // namespace gpuprof::analysis
