#pragma once

#include <deque>
#include <string>
#include <vector>

#include "model/reader.h"
#include "storage/sqlite/page_writer.h"
#include "storage/trace_file/global_id.h"
#include "storage/trace_file/schema.h"

namespace gpuprof::storage {

/// An event as its table will hold it: a number and a flag for each field.
struct StoredRow {
  /// `event` is the kind's struct, whose threads are tids of `process`, and whose streams are
  /// CUPTI's numbers.
  StoredRow(const Kind& kind, const void* event, GlobalId process);

  void set(size_t field, int64_t value) {
    values.at(field) = value;
    nulls.at(field) = false;
  }

  const Kind& kind;
  std::array<int64_t, kMostFields> values;
  std::array<bool, kMostFields> nulls;
  /// Texts that are in no pool, by field. They take the place of its value.
  std::array<std::pair<size_t, std::string_view>, 2> texts = {
      {{Kind::kNoField, {}}, {Kind::kNoField, {}}}};
};

/// Streams rows into a new trace file, in constant memory. Text that is not UTF-8 is repaired,
/// because nsys and Python stop at it.
class TraceWriter : Pinned {
 public:
  /// Rows refer to `strings`, which may grow meanwhile.
  /// The file gets no table and no view for `absent`, which has a table of its own and no rows.
  TraceWriter(const File& file, const StringPool& strings, ExtraFields extra = {},
              const Kind* absent = nullptr);

  void add(const StoredRow& row);
  /// One row of a batch that has all columns, with the file's ids in them.
  void add(const Batch& batch, size_t row);
  /// Notes the RangeFlag bits of the range that was added last, if it has any.
  void flag_last_range(uint8_t flags);
  /// A whole push/pop range that has only a name, which most are, in a fraction of the time. False
  /// if the name is not UTF-8, and so the range was not added.
  bool add_plain_range(Interval time, GlobalId thread, uint32_t domain, std::string_view text);
  int64_t row_count(const Kind& kind) const { return of_kinds_[kind]->last_row_id(); }

  void add_process(GlobalId id, std::string_view name, std::optional<int64_t> rank,
                   const ProcessDetails& details);
  void add_thread(GlobalId thread, StringId name, std::optional<int64_t> priority);
  /// A thread of a process that has this rank in MPI_COMM_WORLD.
  void add_mpi_rank(GlobalId thread, int64_t rank) { table("MPI_RANKS").append(thread, rank); }
  void add(const Gpu& gpu);
  /// The GPU that a process knows as `device`.
  void add_device(GlobalId process, uint32_t device, uint32_t gpu);
  void add_stream_name(GlobalId process, uint32_t device, uint32_t context, uint32_t stream,
                       std::string_view name);
  void add_metric_name(int64_t type, int64_t metric, std::string_view name);

  /// Only now does the file become a database. `kept` can leave strings out.
  void finish(const Recording& recording, const std::vector<bool>* kept = nullptr);

  /// Another process can read this back over the same file, and go on from that point.
  void serialize(Archive& archive);

 private:
  TableAppender& table(std::string_view name) { return tables_.find(name)->second; }
  StoredValue text_value(std::string_view text);
  StoredValue value_of(const Field& field, int64_t value, bool is_null);
  void append_values(TableAppender& table, bool has_key = false);
  void write_recording(const Recording& recording);
  void write_enums();

  const StringPool& strings_;
  ExtraFields extra_;
  PageWriter pages_;
  std::map<std::string, TableAppender, std::less<>> tables_;
  PerKind<TableAppender*> of_kinds_{};

  // Of the row in hand.
  std::vector<StoredValue> values_;
  std::deque<std::string> repaired_texts_;
  int64_t key_ = 0;
};

/// Writes every event of the reader, with every column, as a trace of ours. The file must be
/// empty. A trace in memory must have been read with kAsStored. It finishes the reader.
void save_trace(Reader& reader, const File& file);

}  // namespace gpuprof::storage
