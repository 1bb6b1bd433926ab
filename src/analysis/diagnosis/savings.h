#pragma once

#include "analysis/diagnosis/diagnosis.h"

namespace gpuprof::analysis {

/// Works out what each finding's remedy saves, ranks them by that, and tries the first few
/// together.
void price_findings(const replay::Schedule& schedule, Diagnosis& diagnosis);

}  // namespace gpuprof::analysis
