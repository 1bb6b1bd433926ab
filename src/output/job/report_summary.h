#pragma once

#include <map>

#include "analysis/core/distribution.h"
#include "output/reports/report.h"

namespace gpuprof::output {

/// What some files of a job give a report. Merging gives the same in any order and grouping.
class ReportSummary {
 public:
  /// False for the reports that need all files in memory at once.
  static bool supports(const ReportRequest& request, bool is_per_rank);

  ReportSummary() = default;
  /// `file` is its place among those of the job.
  ReportSummary(const Analysis& analysis, ReportRequest request, bool is_per_rank, uint64_t file);

  void merge(ReportSummary other);

  /// It refers to this object.
  Table table(const ReportRequest& request, bool is_per_rank) const;

  void serialize(auto& archive) { archive(columns_, note_, groups_, rows_, regions_); }

 private:
  struct StoredCell {
    /// As Cell::index().
    uint8_t type = 0;
    int64_t bits = 0;
    std::string text = {};

    void serialize(auto& archive) { archive(type, bits, text); }
  };
  struct StoredRegion {
    uint32_t parent = 0;
    std::string name = {};
    std::string domain = {};
    int64_t instances = 0;
    int64_t replays = 0;
    Nanos cpu_time{};
    analysis::GpuWork self = {};
    analysis::GpuWork total = {};

    void serialize(auto& archive) {
      archive(parent, name, domain, instances, replays, cpu_time, self, total);
    }
  };

  void add_groups(const Table& table);
  void add_rows(const Table& table, uint64_t file);
  void add_regions(const Analysis& analysis);
  void merge_regions(const std::vector<StoredRegion>& others);
  Table table_of_sums() const;
  Table table_of_ranks() const;
  Table table_of_regions(const RegionView& view) const;

  std::vector<Column> columns_;
  std::string note_;
  /// One of these three is used. A summary's rows, by their texts.
  std::map<std::vector<std::string>, analysis::Distribution> groups_;
  /// With --per-rank, each file's rows.
  std::map<uint64_t, std::vector<std::vector<StoredCell>>> rows_;
  /// A parent comes before its children.
  std::vector<StoredRegion> regions_;
  /// Finds those by parent, name and domain, once there has been a merge.
  std::map<std::tuple<uint32_t, std::string, std::string>, uint32_t> region_places_;
};

}  // namespace gpuprof::output
