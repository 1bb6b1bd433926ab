#pragma once

#include <optional>

#include "record/drain/spool_reader.h"
#include "record/launch/target.h"

namespace gpuprof::record {

/// Makes gpuprof stand in for the target towards whoever started it: signals pass down to the
/// target, and its stops pass up.
class JobControl {
 public:
  JobControl(SignalRelay& signals, Target& target);

  /// Passes on the signals that have come.
  void relay_signals();

  /// Returns when the target runs again, if a shell should see it stopped.
  void stop_with_target(const spool::Reader& spool);

  /// A signal that asks to quit came after the first process had ended.
  bool is_told_to_quit() const { return is_told_to_quit_; }

  /// One came at any time.
  bool has_met_quit_signal() const { return has_met_quit_signal_; }

  /// Ctrl-C ended the target. A shell then ends its script only if its child died of SIGINT too.
  bool was_interrupted() const { return has_seen_interrupt_ && target_.fatal_signal() == SIGINT; }

 private:
  void relay(const SignalRelay::Arrival& arrival);

  SignalRelay& signals_;
  Target& target_;
  /// Elsewhere nobody waits for a stop, and gpuprof goes on serving its timers and clients.
  bool has_terminal_;
  bool is_asked_to_stop_ = false;
  bool is_told_to_quit_ = false;
  bool has_met_quit_signal_ = false;
  bool has_seen_interrupt_ = false;
  std::optional<spool::Timestamp> stopped_since_;
};

}  // namespace gpuprof::record
