#pragma once

#include <string_view>
#include <vector>

#include "analysis/core/ordering.h"
#include "analysis/core/statistics.h"
#include "base/dense_index.h"
#include "output/tables/table.h"

namespace gpuprof::output {

/// Appends Avg, Med, Min, Max and StdDev, each after `prefix`.
void add_spread_columns(std::vector<Column>& columns, std::string_view prefix, ColumnType type,
                        int first_drop_rank = 0);
void add_spread(Row& row, const analysis::Summary& summary);

template <class Key>
struct Group {
  Key key;
  analysis::Summary summary;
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
  std::vector<Group<Key>> summarize() && {
    std::vector<Group<Key>> groups;
    groups.reserve(size());
    for (const analysis::Summary& summary : samples_.summaries(size()))
      groups.push_back({keys_[groups.size()], summary});
    return groups;
  }

  /// Largest total first.
  std::vector<Group<Key>> ranked() && {
    std::vector<Group<Key>> groups = std::move(*this).summarize();
    std::stable_sort(groups.begin(), groups.end(), [](const auto& a, const auto& b) {
      return a.summary.total > b.summary.total;
    });
    return groups;
  }

 private:
  DenseIndex<Key> keys_;
  analysis::Samples samples_;
};

/// The table that nsys's summaries share: share of time, total, count, spread, and then the
/// `key_columns`, which `add_key(key, row)` fills.
template <class Key, class AddKey>
Table time_summary_table(Grouped<Key> times, std::string count_name,
                         const std::vector<Column>& key_columns, AddKey add_key) {
  std::vector<Column> columns = {{"Time (%)", ColumnType::kPercent},
                                 {"Total Time", ColumnType::kDuration},
                                 {std::move(count_name), ColumnType::kCount}};
  add_spread_columns(columns, "", ColumnType::kDuration);
  columns.insert(columns.end(), key_columns.begin(), key_columns.end());
  std::vector<Group<Key>> groups = std::move(times).ranked();
  double whole = 0;
  for (const Group<Key>& group : groups) whole += static_cast<double>(group.summary.total);
  return make_table(std::move(columns), std::move(groups),
                    [whole, add_key](const Group<Key>& group, Row& row) {
                      const analysis::Summary& summary = group.summary;
                      row.add(whole == 0 ? 0 : 100 * static_cast<double>(summary.total) / whole,
                              summary.total, summary.count);
                      add_spread(row, summary);
                      add_key(group.key, row);
                    });
}

}  // namespace gpuprof::output
