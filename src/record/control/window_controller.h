#pragma once

#include <functional>
#include <map>
#include <vector>

#include "record/control/control.h"
#include "record/control/options.h"
#include "record/drain/recorder.h"

namespace gpuprof::record {

/// Opens and closes capture windows by the clock and on request, and has each one written when its
/// last records are in.
class WindowController {
 public:
  WindowController(const CaptureOptions& options, spool::Header& header, Recorder& recorder)
      : options_(options), header_(header), recorder_(recorder) {}

  /// Drains the spool and does what is due. Returns the size of what was read.
  size_t step(bool look_for_deaths);

  /// For start, stop and snapshot.
  void serve(const ControlRequest& request, ControlClient client);

  /// Closes and writes all that is left.
  /// `deliver_the_rest` runs once the last window has closed, so that its time is not in it.
  void finish_all(const std::function<void()>& deliver_the_rest);

  /// When step() next has something to do by the clock.
  spool::Timestamp next_deadline() const;

  /// The last planned trace has been written, and the target is not needed any more.
  bool wants_shutdown() const { return wants_shutdown_ && closing_.empty(); }

  std::string_view state() const;
  const std::vector<std::string>& traces() const { return traces_; }

  /// Why no window ever opened.
  std::string explain_no_trace() const;

 private:
  /// A closed window that waits for CUPTI's buffers.
  struct Closing {
    uint32_t flush_request = 0;
    spool::Timestamp give_up_at = 0;
    spool::Timestamp end;
  };

  void run_timers();
  void notice_closed_windows();
  void finish(uint32_t window, const std::vector<int32_t>& unflushed);
  void start(const std::optional<OutputTarget>& target);
  uint32_t stop(const std::optional<OutputTarget>& target);
  uint32_t take_snapshot(spool::Timestamp end, const std::optional<OutputTarget>& target);

  const CaptureOptions& options_;
  spool::Header& header_;
  Recorder& recorder_;
  bool starts_by_itself_ =
      options_.trigger == spool::Trigger::kNone && !options_.start_later && !options_.flight_span;
  bool wants_shutdown_ = false;
  std::map<uint32_t, Closing> closing_;
  std::map<uint32_t, ControlClient> clients_;
  std::map<uint32_t, std::vector<Diagnostic>> notes_;
  std::vector<std::string> traces_;
};

}  // namespace gpuprof::record
