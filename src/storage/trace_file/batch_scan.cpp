#include "storage/trace_file/batch_scan.h"

#include <atomic>

#include "base/system/parallel.h"
#include "base/text/text.h"
#include "model/reader.h"
#include "storage/sqlite/table_scan.h"
#include "storage/trace_file/global_id.h"

namespace gpuprof::storage {
namespace {

/// Small enough that a batch stays in a core's cache.
constexpr size_t kBytesInRun = size_t{256} << 10;
constexpr size_t kRowsThroughSql = 4096;

/// Fills batches from one table, on one core.
class BatchDecoder {
 public:
  BatchDecoder(const SqliteFile& file, const TableLayout& layout, const Batch& shape)
      : scan_(file, layout), kind_(*shape.kind), batch_{shape, {}, {}} {
    batch_.columns.resize(kind_.fields.size() + shape.extra_fields.size());
    Columns needed = shape.wanted | only(kind_.find(Role::kStart), kind_.find(Role::kEnd), tested_);
    for (size_t i = 0; i < kind_.fields.size(); ++i)
      needed |= (needed >> i & 1) != 0 ? only(kind_.find(kind_.fields[i].substitute)) : 0;
    for (size_t i = 0; i < batch_.columns.size(); ++i) {
      const Field& field = batch_.field(i);
      if ((needed >> std::min(i, kMostFields) & 1) == 0) continue;
      read_.push_back(i);
      if (field.name.empty()) continue;
      const bool is_required = field.role == Role::kStart || field.name == "eventType" ||
                               (field.role == Role::kEnd && !field.is_nullable);
      const bool is_owner = field.role == Role::kThread || field.role == Role::kProcess;
      const int64_t blank = is_owner            ? static_cast<int64_t>(kUnknownProcess)
                            : field.is_string() ? -1
                                                : field.blank;
      (field.storage == Storage::kInteger ? integers_ : others_)
          .push_back({is_required ? scan_.required(field.name) : scan_[field.name], i, blank});
    }
  }

  TableScan& scan() { return scan_; }
  FileBatch& batch() { return batch_; }

  /// False if there were no more rows.
  [[gnu::flatten]] bool decode(size_t most_rows) {
    batch_.texts.clear();
    batch_.text_ends.assign(1, 0);
    batch_.has_other_rows = false;
    batch_.counts = {};
    size_t row = 0;
    size_t room = 0;
    bool has_rows = false;
    while (row < most_rows && scan_.next()) {
      has_rows = true;
      if (row == room)
        resize(room = std::max({2 * room, usual_size_ + usual_size_ / 8, size_t{64}}));
      for (const Source& source : integers_) {
        source.values[row] = source.cursor.integer(source.blank);
        if (source.cursor.is_no_number()) [[unlikely]]
          ++batch_.counts.wrong_cells;
        source.nulls[row] = static_cast<uint8_t>(source.cursor.is_null());
      }
      if (tested_ != Kind::kNoField && !kind_.rows.accepts(batch_[tested_][row])) {
        batch_.has_other_rows = true;
        continue;
      }
      for (const Source& source : others_) read_other(source, row);
      if (row_ids_ != nullptr) row_ids_[row] = scan_.row_id();
      ++row;
    }
    resize(usual_size_ = row);
    complete();
    return has_rows;
  }

 private:
  struct Source {
    ColumnCursor cursor;
    size_t column;
    int64_t blank;
    int64_t* values = nullptr;
    uint8_t* nulls = nullptr;
  };

  [[gnu::noinline]] void resize(size_t size) {
    batch_.size = size;
    for (const size_t i : read_) batch_.columns[i].values.resize(size);
    for (std::vector<Source>* sources : {&integers_, &others_}) {
      for (Source& source : *sources) {
        auto& [values, nulls] = batch_.columns[source.column];
        nulls.resize(size);
        source.values = values.data();
        source.nulls = nulls.data();
      }
    }
    row_ids_ = batch_[Role::kRow].data();
  }

  void read_other(const Source& source, size_t row) {
    const ColumnCursor& cursor = source.cursor;
    source.nulls[row] = static_cast<uint8_t>(cursor.is_null());
    if (cursor.is_null()) {
      source.values[row] = source.blank;
    } else if (batch_.field(source.column).is_real()) {
      source.values[row] = std::bit_cast<int64_t>(cursor.real());
      if (cursor.is_no_number()) ++batch_.counts.wrong_cells;
    } else {
      source.values[row] = std::ssize(batch_.text_ends) - 1;
      cursor.is_text() ? batch_.texts += cursor.text() : batch_.texts += cursor.string();
      batch_.text_ends.push_back(batch_.texts.size());
    }
  }

  [[gnu::noinline]] void complete() {
    for (const size_t i : read_) {
      const Field& field = batch_.field(i);
      auto& [values, nulls] = batch_.columns[i];
      if (field.name.empty() && field.role == Role::kEnd)
        std::ranges::copy(batch_[Role::kStart], values.begin());
      const std::span substitutes =
          field.substitute.empty() ? std::span<int64_t>() : batch_[kind_.find(field.substitute)];
      for (size_t row = 0; row < substitutes.size(); ++row)
        values[row] = nulls[row] != 0 ? substitutes[row] : values[row];
    }
    batch_.counts.rows = batch_.size;
    if (kind_.has(Role::kStart) && &kind_ != &kNvtxName)
      batch_.filter([time_of = batch_.times()](size_t row) { return is_plausible(time_of(row)); });
    batch_.counts.bad_rows = batch_.counts.rows - batch_.size;
  }

  TableScan scan_;
  const Kind& kind_;
  FileBatch batch_;
  size_t tested_ = kind_.find(kind_.rows.column);
  std::vector<size_t> read_;
  std::vector<Source> integers_;
  std::vector<Source> others_;
  int64_t* row_ids_ = nullptr;
  size_t usual_size_ = 0;
};

std::vector<std::string_view> tables_of(const Kind& kind) {
  std::vector<std::string_view> names = {kind.table};
  append(names, kind.other_tables);
  return names;
}

/// A column that gpuprof does not know. nsys says in a comment which of them refer to strings.
Field describe_column(const TableLayout& layout, size_t column) {
  const auto& [name, type] = layout.declared[column];
  std::string_view line = layout.sql;
  line.remove_prefix(
      std::min({line.find(" " + name + " "), line.find(quote_identifier(name)), line.size()}));
  line = line.substr(0, std::min(line.find('\n'), line.find(", \"")));
  if (contains(type, "int"))
    return spare(name, contains(line, "REFERENCES StringIds") ? Role::kString : Role::kValue);
  return contains_any(type, {"real", "floa", "doub"}) ? spare(name).stored_as(Storage::kReal)
                                                      : spare(name).binary();
}

}  // namespace

BatchScanner::Table& BatchScanner::table(std::string_view name) {
  const auto [entry, is_new] = tables_.try_emplace(name);
  Table& found = entry->second;
  if (is_new) found.layout = file_.layout(name);
  if (is_new && found.layout && found.layout->root_page != 0)
    found.leaves = PageReader(file_, *found.layout).find_leaves();
  return found;
}

std::span<const Field> BatchScanner::extra_fields(const Kind& kind) {
  const auto [entry, is_new] = extra_fields_.try_emplace(kind.table);
  std::vector<Field>& extra = entry->second;
  for (const std::string_view name : is_new ? tables_of(kind) : std::vector<std::string_view>()) {
    const std::optional<TableLayout>& layout = table(name).layout;
    for (size_t i = 0; layout && i < layout->columns.size(); ++i) {
      const auto is_same = [&](const Field& field) {
        return to_lower(field.name) == layout->columns[i];
      };
      if (std::ranges::none_of(kind.fields, is_same) && std::ranges::none_of(extra, is_same))
        extra.push_back(describe_column(*layout, i));
    }
  }
  return extra;
}

void BatchScanner::scan(const Kind& kind, Columns columns, Interval time, const Visitor& visit) {
  const auto extra = columns == kStoredColumns ? extra_fields(kind) : std::span<const Field>();
  const Batch shape{&kind, extra, columns, 0, {}};
  ScanCounts counts;
  for (const std::string_view name : tables_of(kind)) {
    if (table(name).layout) counts += scan_table(table(name), shape, time, visit);
  }
  ScanCounts& most = counts_[kind];
  most = {std::max(most.rows, counts.rows), std::max(most.bad_rows, counts.bad_rows),
          std::max(most.wrong_cells, counts.wrong_cells)};
}

ScanCounts BatchScanner::scan_table(Table& table, const Batch& shape, Interval time,
                                    const Visitor& visit) {
  ScanCounts counts;
  if (table.leaves.empty()) {
    BatchDecoder decoder(file_, *table.layout, shape);
    for (bool has_more = true; has_more;) {
      decoder.decode(kRowsThroughSql);
      has_more = decoder.batch().counts.rows == kRowsThroughSql;
      counts += decoder.batch().counts;
      if (decoder.batch().size > 0) visit(decoder.batch());
    }
    return counts;
  }
  const size_t run_size = std::max<size_t>(kBytesInRun / file_.page_size(), 1);
  const size_t run_count = (table.leaves.size() + run_size - 1) / run_size;
  std::vector<Interval> spans =
      table.spans.try_emplace(shape.kind, run_count, kAllTime).first->second;
  std::vector<Interval> others(run_count, kAllTime);
  std::vector<size_t> runs;
  for (size_t run = 0; run < run_count; ++run) {
    if (spans[run] == kAllTime || (!spans[run].is_nothing() && spans[run].touches(time)))
      runs.push_back(run);
  }
  Turns turns;
  std::atomic<size_t> next = 0;
  parallel_for(std::min(core_count(), runs.size()), [&](size_t /*core*/) {
    BatchDecoder decoder(file_, *table.layout, shape);
    FileBatch& batch = decoder.batch();
    for (size_t turn = next++; turn < runs.size(); turn = next++) {
      const size_t run = runs[turn];
      const auto decode = [&] {
        const std::span leaves = std::span(table.leaves).subspan(run * run_size);
        decoder.scan().seek(leaves.first(std::min(run_size, leaves.size())));
        decoder.decode(SIZE_MAX);
      };
      turns.take(turn, decode, [&] {
        counts += batch.counts;
        if (!batch.has_other_rows) others[run] = Interval::nothing();
        spans[run] = batch.size == 0 ? Interval::nothing() : visit(batch);
      });
    }
  });
  table.spans[shape.kind] = spans;
  for (const Kind* sibling : kKinds) {
    if (sibling->table == shape.kind->table) table.spans.try_emplace(sibling, others);
  }
  return counts;
}

}  // namespace gpuprof::storage
