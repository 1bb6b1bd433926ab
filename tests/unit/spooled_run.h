#pragma once

#include <sqlite3.h>

#include "inject/spool/writer.h"
#include "record/drain/recorder.h"
#include "record/recovery/spool_file.h"
#include "storage/sqlite/database.h"

namespace gpuprof {

using TextRows = std::vector<std::string>;

/// Each row of the answer, with its cells joined by spaces.
inline TextRows ask(const std::string& path, const std::string& sql) {
  const storage::Database database = storage::Database::open_for_reading(path);
  TextRows rows;
  for (storage::Statement statement = database.prepare(sql); statement.step();) {
    std::string& row = rows.emplace_back();
    for (int i = 0; i < statement.column_count(); ++i) {
      row += i == 0 ? "" : " ";
      row += statement.type(i) == SQLITE_NULL ? "NULL" : statement.text(i);
    }
  }
  return rows;
}

/// A spool with one process and one thread in it, and a recorder that drains it.
class SpooledRun {
 public:
  static constexpr int32_t kPid = 5;
  static constexpr int32_t kTid = 7;

  /// Times are in nanoseconds from the start of the run.
  Nanos at(int64_t time) const { return Nanos(origin_ + time); }

  /// Opens a window, or closes the open one.
  void add_edge(int64_t time) {
    spool::WindowEdges& edges = file_.header().edges;
    edges.times.at(edges.claimed++) = at(time).count();
    ++edges.published;
  }

  StringId define(std::string_view text, spool::RecordType type = spool::RecordType::kString) {
    definitions.write(type, spool::NameRecord{{}, ++last_string_, 0, 0}, text);
    return id_at<StringId>(last_string_);
  }

  void add_nvtx(spool::RecordType type, int64_t time, std::string_view name = {}) {
    events.write(type, spool::NvtxRecord{{}, 0, 0, at(time).count(), 0, 0}, name);
  }

  /// Forgets all but the last checkpoint, as the death of gpuprof would.
  void kill_and_recover() {
    recorder.emplace(folder_, plan(), file_.spool());
    recorder->resume();
  }

  /// The path of the trace of a closed window.
  std::string finish(uint32_t window = 1) {
    recorder->drain(false);
    return recorder->finish(window).path;
  }

  ScratchFolder scratch;

 private:
  static constexpr uint32_t kChunks = 16;

  record::RunPlan plan() const {
    record::RunPlan plan;
    plan.stem = scratch / "trace";
    plan.spool_path = file_.path();
    return plan;
  }

  record::SpoolFile file_{scratch / ".", uint64_t{kChunks} * spool::kChunkSize, {}};
  spool::Timestamp origin_ = spool::read_clock();
  uint32_t last_string_ = 100'000;
  std::array<std::atomic<bool>, kChunks> is_paged_in_{};
  spool::Producer producer_{
      file_.spool(), file_.path().c_str(), {.pid = kPid}, is_paged_in_.data()};
  record::WorkFolder folder_ = *record::WorkFolder::create(scratch / "trace");

 public:
  spool::StreamWriter definitions{producer_, spool::kDefinitionStream, 0, spool::Priority::kHigh};
  spool::StreamWriter events{producer_, producer_.new_stream(), kTid};
  std::optional<record::Recorder> recorder{std::in_place, folder_, plan(), file_.spool()};
};

}  // namespace gpuprof
