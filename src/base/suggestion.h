#pragma once

#include <string>
#include <vector>

namespace gpuprof {

/// "; did you mean 'x'?" for the candidate nearest to `typed`, or nothing if none is near.
std::string suggestion(std::string_view typed, const std::vector<std::string>& candidates);

}  // namespace gpuprof
