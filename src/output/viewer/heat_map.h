#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/ranks/job.h"

namespace gpuprof::output {

/// The places of the ranks whose timelines a job's page holds: a typical one, then the outliers.
std::vector<uint32_t> ranks_for_page(const analysis::ranks::Job& job);

/// The HeatMap of web/data/contents.js, or null if the job has no steps. `trace` is what the page
/// has timelines of.
nlohmann::ordered_json heat_map_json(const analysis::ranks::Job& job, const Trace& trace);

/// What turns a time in the summary of a rank into one in `trace`, if that holds its file.
std::optional<Nanos> shift_into(const Trace& trace, const analysis::ranks::RankSummary& rank);

}  // namespace gpuprof::output
