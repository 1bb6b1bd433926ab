#pragma once

// What events belong to: a recording, and its processes, threads, GPUs and streams.

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/containers/string_pool.h"
#include "base/error.h"
#include "events/ids.h"
#include "events/interval.h"
#include "model/device_metrics.h"

namespace gpuprof {

enum class Severity : uint8_t { kInfo, kWarning, kLoss };

/// Something that was dropped, cut off, repaired or could not be traced.
struct Diagnostic {
  Severity severity = Severity::kInfo;
  std::string code;
  std::string message;
  uint64_t count = 1;
  std::optional<int64_t> pid = std::nullopt;

  /// The message, after the process that it is about.
  std::string text() const;
  /// True for what a reader of results must be told. The rest was for whoever recorded.
  bool bears_on_results() const;
  void serialize(auto& archive) { archive(severity, code, message, count, pid); }
};

template <class... Args>
void add_note(std::vector<Diagnostic>& notes, Severity severity, const char* code,
              fmt::format_string<Args...> format, Args&&... args) {
  notes.push_back({severity, code, fmt::format(format, std::forward<Args>(args)...)});
}
template <class... Args>
void add_warning(std::vector<Diagnostic>& notes, const char* code,
                 fmt::format_string<Args...> format, Args&&... args) {
  add_note(notes, Severity::kWarning, code, format, std::forward<Args>(args)...);
}

/// One input file. A trace has several when the ranks of a job are merged.
struct Recording {
  std::string path;
  std::string format;
  std::string command;
  std::string host;
  std::optional<int64_t> rank;
  /// Its processes have its place among several files for their rank.
  bool is_rank_guessed = false;
  /// When time zero was, in nanoseconds since 1970.
  std::optional<int64_t> wall_clock_origin;
  /// What a merge has added to the file's times.
  Nanos shift{};
  /// From the start of recording to its end, if the file says.
  Interval span = Interval::nothing();
  std::map<std::string, std::string> environment;
  /// Capture options and software versions.
  std::map<std::string, std::string> settings;
  std::vector<Diagnostic> diagnostics;
  /// Each ordered pair of the machine's GPUs.
  std::vector<GpuLink> topology;

  /// Empty if it has none of that name.
  std::string setting(const std::string& name) const { return value_or(settings, name); }
  bool is_saved_selection() const { return !setting("selection").empty(); }
};

/// One program image: exec, pid reuse and merged hosts each give a new Process with the same pid.
/// What only gpuprof's own recordings say of a process.
struct ProcessDetails {
  std::optional<int64_t> parent_pid = std::nullopt;
  std::optional<Interval> life = std::nullopt;
  bool cut_off = false;
  std::string cupti_path = {};
  uint32_t cupti_version = 0;
};

struct Process {
  RecordingId recording{};
  /// -1 if the file does not say.
  int64_t pid = -1;
  StringId name{};
  std::optional<int64_t> rank = std::nullopt;
  ProcessDetails details = {};
};

struct Thread {
  ProcessId process{};
  int64_t tid = 0;
  StringId name{};
  std::optional<int64_t> priority = std::nullopt;
};

/// A physical device. Processes may know it under different numbers.
struct Gpu {
  RecordingId recording{};
  uint32_t number = 0;
  std::string name = {};
  std::string uuid = {};
  int64_t memory_bytes = 0;
  int64_t sm_count = 0;
  int64_t compute_major = 0;
  int64_t compute_minor = 0;
  /// The rest of its row of TARGET_INFO_GPU, by column.
  std::map<std::string, std::variant<int64_t, std::string>> properties = {};
};

struct Stream {
  ProcessId process{};
  GpuId gpu{};
  /// The process's own number for the GPU.
  uint32_t device = 0;
  uint32_t context = 0;
  uint32_t green_context = 0;
  uint32_t number = 0;
  StringId name{};
};

/// Readers keep times within this, so that no difference of two can overflow.
inline constexpr Nanos kTimeLimit{(int64_t{1} << 62) - 1};

inline bool is_plausible(Interval time) {
  return time.start > -kTimeLimit && time.start <= time.end && time.end < kTimeLimit;
}

/// Notes a fault that `count` things have, if any do. If they are 1% or more of `out_of`, it is a
/// loss, which fails a gate.
void note_fault(Recording& recording, const char* code, uint64_t count, uint64_t out_of,
                std::string message);

/// Notes how many events a reader left out for their times, if any.
void note_impossible_times(Recording& recording, uint64_t count);

}  // namespace gpuprof
