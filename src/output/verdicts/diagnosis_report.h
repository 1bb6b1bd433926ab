#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "analysis/ncu/hot_kernels.h"
#include "output/tables/format.h"

namespace gpuprof::output {

using analysis::Analysis;

/// All that `gpuprof analyze` says, ready for any format.
struct DiagnosisReport {
  explicit DiagnosisReport(const Analysis& shared);

  /// A sentence or two on where the time went.
  std::string verdict() const;
  double cost_percent(const analysis::Finding& finding) const {
    return analysis::percent(finding.cost.count(), diagnosis.span().count());
  }
  /// A row for each finding.
  Table findings_table() const;
  nlohmann::ordered_json json() const;

  struct IdlePlace {
    analysis::RegionId region;
    Nanos time;
  };
  /// The regions with the most of a GPU's idle time. None lies within another that launches
  /// nothing.
  std::vector<IdlePlace> idle_places(const analysis::GpuAccount& gpu) const;

  const Analysis& analysis;
  const analysis::Diagnosis diagnosis;
  const std::vector<analysis::HotKernel> hot_kernels;
  const std::vector<Diagnostic> health = analysis.health();
};

void write_diagnosis(const DiagnosisReport& report, const FormatOptions& options, Sink& sink);
/// The formats for people: a terminal, or Markdown.
void write_diagnosis_text(const DiagnosisReport& report, const FormatOptions& options, Sink& sink);

}  // namespace gpuprof::output
