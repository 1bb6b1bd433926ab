#pragma once

#include <optional>
#include <string>

#include "base/system/file.h"
#include "inject/spool/layout.h"
#include "model/trace.h"

namespace gpuprof::record {

/// What stays the same for a whole run. It is the note that recovery starts from.
struct RunPlan {
  /// The absolute path of the output, without ".sqlite".
  std::string stem;
  bool overwrite = false;
  /// The first trace is NAME.1.sqlite, not NAME.sqlite.
  bool numbers_outputs = false;
  std::string spool_path;
  spool::Timestamp launched_at = 0;
  /// Zero without a flight recorder.
  int64_t flight_span = 0;
  uint64_t flight_size = 0;
  /// CUDA was asked for.
  bool traces_cuda = false;
  /// The command, host, rank, environment and settings.
  Recording recording;
  /// The first process, which may never use NVTX or CUDA itself.
  spool::ProcessIdentity target = {};
  /// Searched for the debug files of call stacks.
  std::vector<std::string> debug_folders = {};

  void serialize(auto& archive) {
    archive(stem, spool_path, overwrite, numbers_outputs, traces_cuda, target, launched_at,
            flight_span, flight_size, debug_folders, recording.command, recording.host,
            recording.rank, recording.environment, recording.settings, recording.diagnostics);
  }
};

/// NAME.sqlite.partial, beside the output: the traces being written, and what `gpuprof recover`
/// needs to finish them. Holding it is also the claim on the name.
class WorkFolder {
 public:
  static constexpr std::string_view kSuffix = ".sqlite.partial";
  static std::string path_for(const std::string& stem) { return stem + std::string(kSuffix); }

  /// Nothing if it exists.
  static std::optional<WorkFolder> create(const std::string& stem);

  /// Takes over what a run left behind. Throws if that run's gpuprof is still alive.
  explicit WorkFolder(std::string path);

  const std::string& path() const { return path_; }

  void write_plan(const RunPlan& plan) const;
  RunPlan read_plan() const;

  /// Two files take turns, so that one is whole whenever we are killed.
  void write_checkpoint(std::string_view state);
  std::optional<std::string> read_checkpoint() const;

  /// That of all its files. Any thread may ask.
  uint64_t size() const;

  void remove();

  /// Also removes the spool that it names.
  void discard();

 private:
  std::string path_;
  File lock_;
  std::array<File, 2> checkpoints_;
  uint64_t checkpoint_count_ = 0;
};

}  // namespace gpuprof::record
