#pragma once

#include "analysis/diagnosis/diagnosis.h"

namespace gpuprof::analysis {

/// When any thread waits for a codec.
IntervalSet codec_time(const Trace& trace);

/// From the first picture that a codec is given to the last. Nothing if there are too few.
Interval codec_span(const Trace& trace);

/// NVML's load of an engine in percent: the mean of the busiest GPU's samples, if any is above
/// zero.
std::optional<double> codec_load(const Trace& trace, Metric metric, Interval time);

std::vector<std::string_view> codec_finding_ids();

/// Findings on a pipeline that waits for its decoder or its encoder, with their savings.
std::vector<Finding> find_codec_waits(const Analysis& analysis, const Diagnosis& diagnosis);

}  // namespace gpuprof::analysis
