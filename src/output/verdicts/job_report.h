#pragma once

// What a diagnosis says of the ranks of a job.

#include <nlohmann/json_fwd.hpp>

#include "output/job/job_summary.h"

namespace gpuprof::output {

/// Lines on the ranks, their outliers and their clocks: each a label and a text.
std::vector<std::pair<std::string_view, std::string>> job_overview(const analysis::ranks::Job& job);

/// The places of the ranks that are clearly slower than a typical one, slowest first.
std::vector<uint32_t> slow_ranks(const analysis::ranks::Job& job);

nlohmann::ordered_json job_json(const analysis::ranks::Job& job);
/// Adds to the JSON of the `straggler` finding.
void add_straggler_json(nlohmann::ordered_json& json, const analysis::ranks::Job& job,
                        std::string_view form);
/// Says that time in communication may be a wait for ranks that are missing. Empty if none is.
std::string doubt_of_communication(const analysis::ranks::Job& job);
/// Those of all files, in order of rank, with their starts on one wall clock.
nlohmann::ordered_json gpus_json(const WholeJob& whole);

}  // namespace gpuprof::output
