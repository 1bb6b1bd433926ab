#pragma once

#include "analysis/replay/what_if.h"
#include "output/tables/format.h"

namespace gpuprof::output {

void write_what_if(const std::vector<analysis::replay::SpeedUp>& speed_ups,
                   const analysis::replay::WhatIf& result, const FormatOptions& options,
                   Sink& sink);

}  // namespace gpuprof::output
