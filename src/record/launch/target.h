#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/secrets/secrets.h"
#include "record/launch/signal_relay.h"

namespace gpuprof::record {

/// An error with an exit status of its own.
class StatusError : public Error {
 public:
  StatusError(int status, const std::string& message) : Error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

inline constexpr int kOwnFailureStatus = 125;

Environment current_environment();

/// The profiled program and all its descendants. It stays in our process group and session, so it
/// keeps its terminal.
class Target : Pinned {
 public:
  /// Forks, so that the pid is known, but runs nothing until start().
  Target(const std::vector<std::string>& command, const Environment& environment,
         const SignalRelay& signals);
  ~Target();

  pid_t pid() const { return pid_; }

  /// Throws a StatusError of 126 or 127 if the program cannot run.
  void start();

  /// Collects the processes that have ended, and notes stops. True if any had ended.
  bool reap();

  /// Set once the first process has ended: its exit status, or 128 and its signal.
  std::optional<int> status() const { return status_; }
  /// The signal that ended the first process, or that has it stopped now. Otherwise zero.
  int fatal_signal() const { return fatal_signal_; }
  int stop_signal() const { return stop_signal_; }
  bool has_descendants() const;

  /// Those that are alive.
  std::vector<pid_t> processes() const;

 private:
  std::string program_;
  pid_t pid_ = 0;
  pid_t witness_;
  /// Children that we had from the start, such as the tee in `gpuprof ... > >(tee log)`.
  std::set<pid_t> inherited_;
  File go_;
  File failure_;
  std::optional<int> status_;
  int fatal_signal_ = 0;
  int stop_signal_ = 0;
  bool has_children_ = true;
};

/// Those past standard error that we were started with, but for folders, which a path may lead
/// through. All that gpuprof opens itself is close-on-exec.
std::vector<int> inherited_descriptors();

/// Gives up what the target has inherited, so that the other end of a pipe sees it close them.
/// Standard error stays.
void release_inherited_descriptors(bool keeps_stdout);

}  // namespace gpuprof::record
