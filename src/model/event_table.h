#pragma once

#include <forward_list>
#include <functional>

#include "base/containers/packed.h"
#include "model/batch.h"

namespace gpuprof {

using BatchVisitor = std::function<void(Batch& batch)>;

/// The rows of one kind in memory, packed by column. A column that was not read takes no room.
class EventTable {
 public:
  explicit EventTable(const Kind& kind) : kind_(&kind) {}

  const Kind& kind() const { return *kind_; }
  size_t size() const { return size_; }
  std::span<const Field> extra_fields() const { return extra_fields_; }
  /// From the first start to the last end.
  Interval span() const { return span_; }

  [[gnu::always_inline]] int64_t get(size_t column, size_t row) const {
    return columns_[column].values[row];
  }
  template <class T>
  T get(Role role, size_t row) const {
    return static_cast<T>(get(kind_->find(role), row));
  }
  Interval time(size_t row) const {
    return {get<Nanos>(Role::kStart, row), get<Nanos>(Role::kEnd, row)};
  }
  /// True if no row has a value there.
  bool is_unused(size_t column) const {
    return columns_[column].values.size() == 0 && columns_[column].nulls.size() == 0;
  }
  bool is_null(size_t column, size_t row) const {
    const Column& stored = columns_[column];
    if (row < stored.nulls.size()) return stored.nulls[row] != 0;
    return field(column).is_blank_null && stored.values[row] == field(column).blank;
  }

  /// `event` is the kind's struct.
  void add(const void* event);
  /// The same in half the time, for a table whose kind is known when compiling.
  template <const Kind& Descriptor, class Event>
  void add(const Event& event) {
    if (size_ == 0) add_columns();
    [&]<size_t... Column>(std::index_sequence<Column...> /*all*/) {
      (add_value(Column, Descriptor.fields[Column], &event), ...);
    }
    (std::make_index_sequence<Descriptor.fields.size()>());
    end_row(&event);
  }
  /// Takes the columns that the batch was asked for. Extra ones are matched by name.
  void append(const Batch& batch);

  /// Adds those that it lacks, so that even a table with no rows has them.
  void add_extra_fields(std::span<const Field> fields);

  /// Moves every event in time.
  void shift(Nanos by);

  void scan(Columns columns, const BatchVisitor& visit) const;
  /// The same for these rows alone.
  void scan(Columns columns, std::span<const uint32_t> rows, const BatchVisitor& visit) const;

  /// The span of the rows that the file has, whether or not they were selected.
  Interval source_span = Interval::nothing();

 private:
  struct Column {
    PackedInts values;
    PackedInts nulls;
  };

  const Field& field(size_t column) const {
    const size_t declared = kind_->fields.size();
    return column < declared ? kind_->fields[column] : extra_fields_[column - declared];
  }
  void add_columns();
  [[gnu::always_inline]] void add_value(size_t column, const Field& field, const void* event) {
    const int64_t value = get_member(event, field);
    if (value == field.blank) return;
    PackedInts& values = columns_[column].values;
    if (values.size() < size_) values.pad_to(size_);
    values.push_back(value);
  }
  void end_row(const void* event) {
    if (kind_->has(Role::kStart)) span_.include(*static_cast<const Interval*>(event));
    source_span = span_;
    ++size_;
  }
  template <class RowAt>
  void scan_rows(Columns columns, size_t count, RowAt row_at, const BatchVisitor& visit) const;

  const Kind* kind_;
  size_t size_ = 0;
  Interval span_ = Interval::nothing();
  std::vector<Field> extra_fields_;
  std::forward_list<std::string> extra_names_;
  /// Empty until there is a row.
  std::vector<Column> columns_;
};

/// A table's rows as structs, without the members that only saving needs.
template <class Event, const Kind& Descriptor, class Id = size_t>
class Events {
 public:
  static_assert(sizeof(Event) == Descriptor.size);
  explicit Events(const EventTable& table) : table_(&table) {}

  size_t size() const { return table_->size(); }
  bool empty() const { return size() == 0; }
  IdRange<Id> ids() const { return IdRange<Id>(size()); }

  /// Inline, so that the members that a caller ignores are not read.
  [[gnu::always_inline]] Event operator[](Id id) const {
    return get(static_cast<size_t>(id), std::make_index_sequence<Descriptor.fields.size()>());
  }
  ListIterator<Events, Event, Id> begin() const { return {this, 0}; }
  ListIterator<Events, Event, Id> end() const { return {this, size()}; }

 private:
  template <size_t Column>
  [[gnu::always_inline]] void fill(Event& event, size_t row) const {
    constexpr size_t kSize = Descriptor.fields[Column].size;
    constexpr size_t kOffset = Descriptor.fields[Column].offset;
    if constexpr (kSize != 0 && Descriptor.fields[Column].level != Level::kStored) {
      const int64_t value = table_->get(Column, row);
      std::memcpy(reinterpret_cast<char*>(&event) + kOffset, &value, kSize);
    }
  }
  template <size_t... Column>
  [[gnu::always_inline]] Event get(size_t row, std::index_sequence<Column...> /*all*/) const {
    Event event{};
    (fill<Column>(event, row), ...);
    return event;
  }

  const EventTable* table_;
};

}  // namespace gpuprof
