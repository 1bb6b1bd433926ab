#pragma once

#include "cli/flags/trace_input.h"
#include "output/timeline/formats.h"
#include "output/verdicts/diagnosis_report.h"

namespace gpuprof::cli {

/// A job's comparison of its ranks, with the diagnosis of a typical one, which is read again.
class JobDiagnosis : Pinned {
 public:
  /// Both must outlive this.
  JobDiagnosis(const TraceInput& input, const output::WholeJob& whole);

  const output::DiagnosisReport& report() const { return report_; }

  /// With the timelines of a typical rank and the outliers, which are read again.
  void write_page(Sink& sink) const;

 private:
  Trace load(const std::string& path, uint64_t place, const Parts& parts) const;

  const TraceInput& input_;
  const output::WholeJob& whole_;
  const Trace trace_ =
      load(whole_.typical_file().path, whole_.typical_file().place, analysis::kDiagnosisParts);
  const Analysis analysis_{trace_, input_.region_options().folded()};
  const output::DiagnosisReport report_{analysis_, &whole_};
};

/// False, with nothing done, unless the input is a job.
bool write_page_of_job(TraceInput& input, const std::function<Sink&()>& sink);

}  // namespace gpuprof::cli
