#include "output/job/report_summary.h"

#include "analysis/selection/selection.h"
#include "output/reports/registry.h"

namespace gpuprof::output {
namespace {

bool is_region_tree(const ReportRequest& request) { return request.report->name == "regions"; }

/// A summary's columns say by their names what they hold.
void add_statistic(Row& row, const Column& column, const analysis::Distribution& values,
                   const analysis::Summary& summary, double whole) {
  const std::string& name = column.name;
  if (column.type == kCount) return row.add(summary.count);
  if (column.type == kPercent)
    return row.add(whole == 0 ? 0 : 100 * static_cast<double>(summary.total) / whole);
  if (name.starts_with("Total")) return row.add(summary.total);
  if (name == "Avg") return row.add(summary.mean);
  if (name == "Med") return row.add(summary.median);
  if (name == "Min") return row.add(summary.min);
  if (name == "Max") return row.add(summary.max);
  if (name == "StdDev") return row.add(summary.deviation);
  row.add(values.quantile(std::stod(name.substr(1)) / 100));
}

}  // namespace

bool ReportSummary::supports(const ReportRequest& request, bool is_per_rank) {
  // A row for each event has times, which are on the clock of the merged files.
  if (is_per_rank) return !request.report->name.ends_with("_trace");
  return request.report->is_summary ||
         (is_region_tree(request) && request.options.regions.top_kernels == 0);
}

ReportSummary::ReportSummary(const Analysis& analysis, ReportRequest request, bool is_per_rank,
                             uint64_t file) {
  if (is_per_rank) {
    const RankSplit ranks(analysis);
    add_rows(ranks.run(request), file);
  } else if (is_region_tree(request)) {
    add_regions(analysis);
  } else {
    request.options.keeps_values = true;
    add_groups(request.run(analysis));
  }
}

void ReportSummary::add_groups(const Table& table) {
  columns_ = table.columns;
  table.for_each_row(0, table.row_count, [&](size_t index, const Row& row) {
    std::vector<std::string> key;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (is_text(columns_[i].type)) key.emplace_back(std::get<std::string_view>(row[i]));
    }
    analysis::Distribution& values = groups_[key];
    for (const int64_t value : table.values(index)) values.add(value);
  });
}

void ReportSummary::add_rows(const Table& table, uint64_t file) {
  columns_ = table.columns;
  note_ = table.note;
  table.for_each_row(
      0, table.row_count, [&, &rows = rows_[file]](size_t /*index*/, const Row& row) {
        for (std::vector<StoredCell>& cells = rows.emplace_back();
             cells.size() < columns_.size();) {
          const Cell& cell = row[cells.size()];
          StoredCell& stored = cells.emplace_back(StoredCell{static_cast<uint8_t>(cell.index())});
          if (const auto* whole = std::get_if<int64_t>(&cell)) stored.bits = *whole;
          if (const auto* real = std::get_if<double>(&cell))
            stored.bits = std::bit_cast<int64_t>(*real);
          if (const auto* text = std::get_if<std::string_view>(&cell)) stored.text = *text;
        }
      });
}

void ReportSummary::add_regions(const Analysis& analysis) {
  const analysis::RegionTree& tree = analysis.regions();
  regions_ = mapped(tree.regions, [&](const analysis::Region& region) {
    return StoredRegion{index_of(region.parent),
                        std::string(tree.names[region.name]),
                        std::string(analysis.trace().strings[region.domain]),
                        region.instances,
                        region.count() - region.instances,
                        region.cpu_time,
                        region.self,
                        region.total};
  });
}

void ReportSummary::merge_regions(const std::vector<StoredRegion>& others) {
  const auto key_of = [](const StoredRegion& region) {
    return std::tuple(region.parent, region.name, region.domain);
  };
  for (size_t i = region_places_.size(); i < regions_.size(); ++i)
    region_places_[key_of(regions_[i])] = i;
  std::vector<uint32_t> places;
  for (StoredRegion region : others) {
    if (!places.empty()) region.parent = places.at(region.parent);
    const auto [entry, is_new] = region_places_.try_emplace(key_of(region), regions_.size());
    places.push_back(entry->second);
    if (is_new) {
      regions_.push_back(std::move(region));
      continue;
    }
    StoredRegion& sum = regions_[entry->second];
    sum.instances += region.instances;
    sum.replays += region.replays;
    add_to(sum.cpu_time, region.cpu_time);
    sum.self += region.self;
    sum.total += region.total;
  }
}

void ReportSummary::merge(ReportSummary other) {
  if (columns_.empty()) columns_ = other.columns_;
  for (size_t i = 0; i < std::min(columns_.size(), other.columns_.size()); ++i) {
    if (other.columns_[i].audience == Audience::kAll) columns_[i].audience = Audience::kAll;
  }
  note_ = std::max(note_, other.note_);
  for (const auto& [key, values] : other.groups_) groups_[key].merge(values);
  rows_.merge(other.rows_);
  merge_regions(other.regions_);
}

Table ReportSummary::table_of_sums() const {
  auto rows =
      mapped(groups_, [](const auto& group) { return std::pair(&group, group.second.summary()); });
  sort_largest_first(rows, [](const auto& row) { return row.second.total; });
  double whole = 0;
  for (const auto& [group, summary] : rows) whole += static_cast<double>(summary.total);
  Table table = make_table(columns_, std::move(rows), [this, whole](const auto& item, Row& row) {
    const auto& [key, values] = *item.first;
    size_t texts = 0;
    for (const Column& column : columns_)
      is_text(column.type) ? row.add(key.at(texts++))
                           : add_statistic(row, column, values, item.second, whole);
  });
  if (table.row_count > 0) table.note = "Over a job, medians and percentiles are within 1%.";
  return table;
}

Table ReportSummary::table_of_ranks() const {
  std::vector<const std::vector<StoredCell>*> rows;
  for (const auto& [file, own] : rows_)
    append(rows, mapped(own, [](const auto& row) { return &row; }));
  sort_by(rows, [](const auto* row) {
    return row->front().type == 0 ? analysis::kNoRank : row->front().bits;
  });
  Table table = make_table(columns_, std::move(rows), [](const auto* cells, Row& row) {
    for (const StoredCell& cell : *cells) {
      cell.type == 0   ? row.add(kMissing)
      : cell.type == 1 ? row.add(cell.bits)
      : cell.type == 2 ? row.add(std::bit_cast<double>(cell.bits))
                       : row.add(cell.text);
    }
  });
  table.keep_all_rows = true;
  if (table.row_count == 0) table.note = note_;
  return table;
}

Table ReportSummary::table_of_regions(const RegionView& view) const {
  const auto made = std::make_shared<std::pair<Trace, analysis::RegionTree>>();
  auto& [trace, tree] = *made;
  for (const StoredRegion& region : regions_) {
    const auto parent = id_at<analysis::RegionId>(region.parent);
    const bool is_root = tree.regions.empty();
    const analysis::RegionId id = tree.regions.add(
        {parent, tree.names.intern(region.name), trace.strings.intern(region.domain),
         is_root ? -1 : tree.regions[parent].depth + 1, region.instances, region.replays, 0,
         region.cpu_time, region.self, region.total});
    if (!is_root) tree.regions[parent].children.push_back(id);
  }
  for (analysis::Region& region : tree.regions) {
    sort_by(region.children, [this](analysis::RegionId id) {
      const StoredRegion& child = regions_[index_of(id)];
      return std::tuple(-child.total.time, -child.cpu_time, std::string_view(child.name),
                        std::string_view(child.domain));
    });
  }
  Table table = reports::regions_table(trace, tree, view);
  table.fill = [made, fill = std::move(table.fill)](size_t index, Row& row) { fill(index, row); };
  return table;
}

Table ReportSummary::table(const ReportRequest& request, bool is_per_rank) const {
  if (is_per_rank) return table_of_ranks();
  return is_region_tree(request) ? table_of_regions(request.options.regions) : table_of_sums();
}

}  // namespace gpuprof::output
