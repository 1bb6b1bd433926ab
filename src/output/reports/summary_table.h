#pragma once

#include <string_view>
#include <vector>

#include "analysis/core/statistics.h"
#include "analysis/selection/selection.h"
#include "output/reports/report.h"

namespace gpuprof::output {

/// Appends Avg, Med, Min, Max and StdDev, each after `prefix`.
void add_spread_columns(std::vector<Column>& columns, std::string_view prefix, ColumnType type,
                        int first_drop_rank = 0);
void add_spread(Row& row, const analysis::Summary& summary);

template <class Key>
struct Group {
  Key key;
  analysis::Summary summary;
  /// Empty unless they were kept.
  std::vector<int64_t> values = {};
};

/// Values grouped by a key.
template <class Key>
class Grouped {
 public:
  /// Returns the number of the key's group.
  uint32_t add(const Key& key, int64_t value) {
    const uint32_t group = keys_.insert(key);
    samples_.add(group, value);
    return group;
  }
  uint32_t add(const Key& key, Nanos value) { return add(key, value.count()); }

  size_t size() const { return keys_.size(); }

  /// In the order of the groups' numbers.
  std::vector<Group<Key>> summarize(bool keeps_values = false) && {
    std::vector<Group<Key>> groups;
    for (std::vector<int64_t>& values : samples_.by_group()) {
      groups.push_back({keys_[groups.size()], analysis::summarize(values)});
      if (keeps_values) groups.back().values = std::move(values);
    }
    samples_ = {};
    return groups;
  }

  /// Largest total first.
  std::vector<Group<Key>> ranked(bool keeps_values = false) && {
    std::vector<Group<Key>> groups = std::move(*this).summarize(keeps_values);
    sort_largest_first(groups, [](const Group<Key>& group) { return group.summary.total; });
    return groups;
  }

 private:
  DenseIndex<Key> keys_;
  analysis::Samples samples_;
};

/// A row for each group, whose `values` the table gives out.
template <class Item>
Table table_of_groups(const std::vector<Column>& columns, std::vector<Item> groups, auto fill) {
  const auto shared = std::make_shared<const std::vector<Item>>(std::move(groups));
  return {.columns = columns,
          .row_count = shared->size(),
          .fill = [shared, fill](size_t index, Row& row) { fill((*shared)[index], row); },
          .values = [shared](size_t index) { return std::span((*shared)[index].values); }};
}

/// Share of time, total, count and spread, and then the `key_columns`.
std::vector<Column> time_summary_columns(std::string count_name,
                                         const std::vector<Column>& key_columns);

/// The table that nsys's summaries share. `add_key(key, row)` fills the `key_columns`.
template <class Key>
Table time_summary_table(Grouped<Key> times, const ReportOptions& options, std::string count_name,
                         const std::vector<Column>& key_columns, auto add_key) {
  std::vector<Group<Key>> groups = std::move(times).ranked(options.keeps_values);
  double whole = 0;
  for (const Group<Key>& group : groups) whole += static_cast<double>(group.summary.total);
  const auto fill = [whole, add_key](const Group<Key>& group, Row& row) {
    const analysis::Summary& summary = group.summary;
    row.add(whole == 0 ? 0 : 100 * static_cast<double>(summary.total) / whole, summary.total,
            summary.count);
    add_spread(row, summary);
    add_key(group.key, row);
  };
  return table_of_groups(time_summary_columns(std::move(count_name), key_columns),
                         std::move(groups), fill);
}

/// Calls `add(time, values...)` for each event of the kind, with its values of `fields`. The time
/// is what a summary counts of it.
template <class Add, class... Fields>
void for_each_time(Reader& reader, const Kind& kind, Add add, Fields... fields) {
  const Trace& trace = reader.trace();
  const size_t owner = trace.idle_times ? Trace::owner_field(kind) : Kind::kNoField;
  const Columns wanted = only(kind.find(Role::kStart), kind.find(Role::kEnd), owner, fields...);
  const auto in_idle_time = [&](int64_t id, Interval time) {
    return (*trace.idle_times)[trace.process_id(kind.fields[owner].role, id)]->within(time);
  };
  const auto add_rows = [&](Batch & batch, auto... columns) __attribute__((flatten)) {
    const auto time_of = batch.times();
    for (size_t row = 0; row < batch.size; ++row)
      add(owner == Kind::kNoField ? time_of(row).duration()
                                  : in_idle_time(batch[owner][row], time_of(row)),
          columns[row]...);
  };
  reader.scan(kind, wanted, kAllTime, [&](Batch& batch) { add_rows(batch, batch[fields]...); });
}

}  // namespace gpuprof::output
