#pragma once

#include "base/json/json.h"
#include "output/verdicts/diagnosis_report.h"

namespace gpuprof::output {

// What a diagnosis says of a renderer. All but the JSON need its frames.

std::string frame_verdict(const analysis::Diagnosis& diagnosis);
std::string frame_outlook(const Trace& trace, const analysis::FrameAccount& account);
std::vector<std::pair<std::string_view, std::string>> frame_overview(
    const analysis::FrameAccount& account);

/// Null without frames.
Json frames_json(const Trace& trace, const std::optional<analysis::FrameAccount>& account);

/// For the viewer's strip: every frame of the main surface.
Json frame_strip_json(const std::optional<analysis::FrameAccount>& account);

}  // namespace gpuprof::output
