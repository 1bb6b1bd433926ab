#pragma once

// Every count that the collector keeps, put into words. A new tally does not compile without them.

#include <array>
#include <string_view>
#include <vector>

#include "record/control/outcome.h"
#include "record/drain/catalog.h"

namespace gpuprof::record {

using Tallies = std::array<uint64_t, spool::kTallyCount>;

/// What one process lost. `before` is what it had lost when the window opened.
void explain_process_losses(const ProcessFacts& process, const Tallies& before,
                            const EventCounts& counts, bool cut_off, std::vector<Diagnostic>& out);

/// What was lost since the launch outside any recorded process.
void explain_session_losses(const spool::Header& header, std::vector<Diagnostic>& out);

/// "none lost" only if nothing leaves that in doubt; else "may be incomplete" or "incomplete".
std::string_view completeness(const std::vector<Diagnostic>& diagnostics);

}  // namespace gpuprof::record
