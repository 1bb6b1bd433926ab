#include "model/event_table.h"

namespace gpuprof {

void EventTable::add_columns() {
  while (columns_.size() < kind_->fields.size() + extra_fields_.size()) {
    const Field& added = field(columns_.size());
    columns_.push_back({PackedInts(added.blank), PackedInts(added.is_blank_null ? 1 : 0)});
  }
}

void EventTable::add_extra_fields(std::span<const Field> fields) {
  for (const Field& added : fields) {
    if (find_column(extra_fields_, added) == extra_fields_.size())
      extra_fields_.emplace_back(added).name = extra_names_.emplace_front(added.name);
  }
  if (size_ > 0) add_columns();
}

void EventTable::add(const void* event) {
  const std::span<const Field> fields = kind_->fields;
  add_columns();
  for (size_t i = 0; i < fields.size(); ++i) add_value(i, fields[i], event);
  end_row(event);
}

void EventTable::append(const Batch& batch) {
  if (batch.size == 0) return;
  const size_t declared = kind_->fields.size();
  add_extra_fields(batch.extra_fields);
  add_columns();
  for (size_t from = 0; from < batch.columns.size(); ++from) {
    if (!batch.wants(from)) continue;
    const Field& added = batch.field(from);
    const size_t to = from < declared ? from : declared + find_column(extra_fields_, added);

    const auto& [values, nulls] = batch.columns[from];
    if (added.role == Role::kStart)
      span_.start = std::min(span_.start, Nanos(std::ranges::min(values)));
    if (added.role == Role::kEnd) span_.end = std::max(span_.end, Nanos(std::ranges::max(values)));
    // Most of NVTX's columns are never used.
    const bool keeps_nulls = batch.keeps_nulls(from) && !nulls.empty();
    const auto is_all = [](const auto& items, auto item) {
      return items[0] == item && std::equal(items.begin() + 1, items.end(), items.begin());
    };
    if (is_all(values, added.blank) && (!keeps_nulls || is_all(nulls, added.is_blank_null ? 1 : 0)))
      continue;
    columns_[to].values.pad_to(size_);
    columns_[to].values.append(values);
    if (!keeps_nulls) continue;
    columns_[to].nulls.pad_to(size_);
    columns_[to].nulls.append(std::vector<int64_t>(nulls.begin(), nulls.end()));
  }
  size_ += batch.size;
}

void EventTable::shift(Nanos by) {
  for (size_t column = 0; column < columns_.size(); ++column) {
    // A moment that was not measured stays zero.
    if (!field(column).is_time() || (field(column).role == Role::kTime && is_unused(column)))
      continue;
    columns_[column].values.pad_to(size_);
    columns_[column].values.add_to_all(by.count());
  }
  if (!span_.is_nothing()) source_span = span_ = {span_.start + by, span_.end + by};
}

template <class RowAt>
void EventTable::scan_rows(Columns columns, size_t count, RowAt row_at,
                           const BatchVisitor& visit) const {
  Batch batch{kind_, extra_fields_, columns, 0, std::vector<Batch::Column>(columns_.size())};
  for (size_t first = 0; first < count; first += PackedInts::kBlockSize) {
    batch.size = std::min(PackedInts::kBlockSize, count - first);
    for (size_t column = 0; column < columns_.size(); ++column) {
      if (!batch.wants(column)) continue;
      auto& [values, nulls] = batch.columns[column];
      values.resize(batch.size);
      nulls.resize(batch.keeps_nulls(column) ? batch.size : 0);
      for (size_t i = 0; i < values.size(); ++i) values[i] = get(column, row_at(first + i));
      for (size_t i = 0; i < nulls.size(); ++i)
        nulls[i] = is_null(column, row_at(first + i)) ? 1 : 0;
    }
    visit(batch);
  }
}

void EventTable::scan(Columns columns, const BatchVisitor& visit) const {
  scan_rows(columns, size_, std::identity(), visit);
}

void EventTable::scan(Columns columns, std::span<const uint32_t> rows,
                      const BatchVisitor& visit) const {
  scan_rows(
      columns, rows.size(), [rows](size_t i) { return rows[i]; }, visit);
}

}  // namespace gpuprof
