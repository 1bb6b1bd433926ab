#pragma once

#include "model/health/damage_signs.h"
#include "model/reader.h"
#include "storage/trace_file/nvtx_columns.h"
#include "storage/trace_file/stored_identities.h"

namespace gpuprof::storage {

/// True for our traces and Nsight Systems' exports.
bool has_trace_schema(const SqliteFile& file);

/// Scans one of those. A kind that has been loaded into the trace is read from there.
class FileReader final : public Reader {
 public:
  /// Fills the empty `trace` with the file's metadata.
  FileReader(const SqliteFile& file, Trace& trace);

  void scan(const Kind& kind, Columns columns, Interval time, const BatchVisitor& visit) override;
  std::span<const Field> extra_fields(const Kind& kind) override {
    return scanner_.extra_fields(kind);
  }
  void finish() override;
  bool met_signs_of_damage() const override { return signs_.are_any(); }

 private:
  void scan_file(const Kind& kind, Columns columns, Interval time, const BatchVisitor& visit);
  void scan_switches(Columns columns, const BatchVisitor& visit);
  void resolve_strings(FileBatch& batch, Role role);
  StringId stand_in(const Kind& kind, size_t column, int64_t id);
  void resolve_names(Batch& batch);
  void resolve_metrics(Batch& batch);
  bool counts_callchains_from_zero();
  void note_damage();

  struct Unresolved {
    uint64_t in_this_scan = 0;
    uint64_t most = 0;
  };

  const SqliteFile& file_;
  Trace& trace_;
  StringTable strings_;
  StoredIdentities identities_{file_, trace_};
  BatchScanner scanner_{file_};
  NvtxColumns nvtx_{file_, scanner_, strings_, trace_.strings};
  DamageSigns signs_;
  bool has_read_ranges_ = false;
  bool is_finished_ = false;
  PerKind<DenseMap<int64_t, StringId>> names_;
  /// By kind and column.
  std::map<std::pair<const Kind*, size_t>, Unresolved> unresolved_;
  /// By typeId and metricId.
  DenseMap<std::array<int64_t, 2>, StringId> metric_names_;
  std::optional<bool> counts_callchains_from_zero_;
};

/// The command, host, clock, settings and diagnostics of a trace file. Throws if its format is
/// newer than this build's.
Recording read_recording(const SqliteFile& file);

}  // namespace gpuprof::storage
