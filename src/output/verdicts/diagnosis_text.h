#pragma once

#include "output/verdicts/diagnosis_report.h"

namespace gpuprof::output {

/// For people: in a terminal, or as Markdown.
void write_diagnosis_text(const DiagnosisReport& report, const FormatOptions& options, Sink& sink);

}  // namespace gpuprof::output
