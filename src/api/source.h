#pragma once

#include "cli/flags/job_diagnosis.h"
#include "output/data/data_tables.h"

namespace gpuprof::api {

using cli::Words;

/// What a GpuprofTrace stands for. It takes the command line's flags and uses its code, so both
/// give the same answers. Threads may share it.
class Source : public std::enable_shared_from_this<Source>, Pinned {
 public:
  enum class Reading : uint8_t { kTraces, kSummaries };

  Source(const Words& words, Reading reading);

  /// Reads it now unless it is a job, so that a bad file fails at once.
  void open() const;
  void open_summary(std::string_view summary);
  std::string summarize(const std::string& path, uint64_t place) const;

  /// They refer to this object.
  std::vector<output::NamedTable> reports(const Words& names) const;
  ColumnTable table(std::string_view name) const;
  std::string analyze(output::Format format) const;
  std::string html() const;
  std::string diff_from(const Source& before, output::Format format) const;
  std::vector<std::string> take_warnings() const { return input_.take_warnings(); }

 private:
  struct Loaded {
    explicit Loaded(cli::TraceInput& input);

    Trace trace;
    analysis::Analysis analysis;
    analysis::Analysis folded;
  };

  const Loaded& loaded() const;
  const output::WholeJob& whole_job() const;
  const cli::JobDiagnosis& job_diagnosis() const;
  analysis::Digest digest(const std::string& step = "") const;

  /// Its paths are settled by the constructor. After that it changes only under its own lock.
  mutable cli::TraceInput input_;
  output::JobRequest request_{.compares_ranks = true, .lists_gpus = true};
  bool has_files_;
  bool is_job_ = true;
  Lazy<std::unique_ptr<Loaded>> loaded_;
  Lazy<output::WholeJob> whole_job_;
  Lazy<std::unique_ptr<cli::JobDiagnosis>> job_diagnosis_;
  Lazy<std::unique_ptr<output::DiagnosisReport>> diagnosis_;
};

}  // namespace gpuprof::api
