#pragma once

// A job is read one file at a time. Each gives a small summary, and the summaries merge.

#include "analysis/ranks/job.h"
#include "output/job/report_summary.h"

namespace gpuprof::output {

/// What to keep of each file.
struct JobRequest {
  std::vector<ReportRequest> reports = {};
  bool is_per_rank = false;
  /// For a diagnosis, and for its JSON.
  bool compares_ranks = false;
  bool lists_gpus = false;

  bool is_supported() const;
  bool needs_ranks() const;
  Parts parts() const;
};

struct JobFile {
  uint64_t place = 0;
  std::string path = {};
  /// False if it cannot be read, or the selection has nothing of it.
  bool is_used = false;
  /// Zero is not known, in both.
  int64_t wall_clock_origin = 0;
  int64_t world_size = 0;
  std::vector<int64_t> ranks = {};
  std::vector<Diagnostic> notes = {};
  /// The `gpus` of its diagnosis, in JSON.
  std::string gpus = {};
  /// The values of the selection that match nothing in it, each with what to say if no file has it.
  std::map<std::string, std::string> unmatched = {};

  void serialize(auto& archive) {
    archive(place, path, is_used, wall_clock_origin, world_size, ranks, notes, gpus, unmatched);
  }
};

/// Of some of a job's files. Merging gives the same in any order and grouping.
struct JobSummary {
  std::vector<JobFile> files;
  std::vector<analysis::ranks::RankSummary> ranks;
  /// By their spelling.
  std::map<std::string, ReportSummary> reports;

  /// The trace is one file, and has the request's parts.
  static JobSummary of_file(const Trace& trace, const analysis::RegionOptions& options,
                            const JobRequest& request, JobFile file);
  static JobSummary of_bad_file(const std::string& path, uint64_t place,
                                const std::string& problem);

  void merge(JobSummary other);

  /// For another process that runs the same version of gpuprof.
  std::string pack() const;
  static JobSummary unpack(std::string_view bytes);
};

/// A job whose summaries have all been merged.
struct WholeJob {
  /// Throws if no file could be used. Ranks that a selection leaves out do not count as missing.
  WholeJob(JobSummary merged, const JobRequest& request, bool is_selection);

  /// It refers to this object.
  Table report(const ReportRequest& request) const;
  /// That of a typical rank.
  const JobFile& typical_file() const;

  /// Its files are in order, and its ranks have moved to `job`.
  JobSummary summary;
  bool is_per_rank;
  /// Null unless the request needs ranks.
  std::shared_ptr<const analysis::ranks::Job> job;
  /// What is missing or damaged.
  std::vector<Diagnostic> notes;
};

}  // namespace gpuprof::output
