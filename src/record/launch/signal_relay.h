#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <vector>

#include "base/system/file.h"

namespace gpuprof::record {

/// Takes the signals that would end or stop gpuprof, so that it outlives the target and writes the
/// trace.
///
/// A signal sent to gpuprof alone must be passed on. One sent to the whole process group, as by
/// Ctrl-C, mpirun or timeout, has reached the target already, and a second would cut its clean-up
/// short. The two look the same, so an idle child in the group serves as a witness.
class SignalRelay : Pinned {
 public:
  struct Arrival {
    int signal;
    pid_t sender;
    bool reached_group;
    /// False for those that programs use for their own ends, and for those that are ignored, as
    /// under nohup.
    bool asks_to_quit;
    /// What sigqueue() sent with it.
    std::optional<sigval> value;
  };

  SignalRelay();
  ~SignalRelay();

  /// The mask that gpuprof started with, for the target.
  const sigset_t& original_mask() const { return original_mask_; }

  /// Readable when a signal has come or a child has ended.
  int descriptor() const { return signals_.descriptor(); }
  pid_t witness() const { return witness_; }

  std::vector<Arrival> take();

  /// Stops gpuprof with `signal`, until it is continued or `along_with`, unless zero, runs again.
  void stop_self(int signal, pid_t along_with) const;

 private:
  bool witness_has(int signal) const;

  sigset_t original_mask_{};
  File signals_;
  File channel_;
  pid_t witness_ = -1;
};

}  // namespace gpuprof::record
