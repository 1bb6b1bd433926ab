#pragma once

#include "model/trace.h"
#include "storage/trace_file/batch_scan.h"
#include "storage/trace_file/global_id.h"
#include "storage/trace_file/string_table.h"

namespace gpuprof::storage {

/// Works out the members of ranges and marks that no one column of NVTX_EVENTS holds.
class NvtxColumns {
 public:
  NvtxColumns(const SqliteFile& file, BatchScanner& scanner, const StringTable& file_strings,
              StringPool& strings)
      : file_(file), scanner_(scanner), file_strings_(file_strings), strings_(strings) {}

  /// `wanted`, and the columns that those are made from.
  static Columns sources(Columns wanted);

  /// While the batch has the file's ids: ends, flags, domains and categories.
  void resolve_names(FileBatch& batch);
  /// Once its strings are the pool's: names and payloads.
  void resolve_texts(Batch& batch);

  /// What nvtxNameOsThread said.
  const std::map<GlobalId, StringId>& thread_names() { return names().threads; }

 private:
  struct Names {
    /// By process, domain and category. A domain's own has the category -1.
    DenseMap<std::array<int64_t, 3>, StringId> of_scopes;
    std::map<GlobalId, StringId> threads;
  };

  const Names& names();
  const DenseMap<int64_t, uint8_t>& partial_ranges();
  int64_t last_time();
  StringId with_pool_references(StringId json);

  const SqliteFile& file_;
  BatchScanner& scanner_;
  const StringTable& file_strings_;
  StringPool& strings_;
  // Each takes a scan, which most traces never need.
  std::optional<Names> names_;
  std::optional<DenseMap<int64_t, uint8_t>> partial_ranges_;
  std::optional<int64_t> last_time_;
  DenseMap<StringId, StringId> payloads_;
};

}  // namespace gpuprof::storage
