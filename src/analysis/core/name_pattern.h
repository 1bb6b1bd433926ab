#pragma once

#include <fnmatch.h>

#include <string>
#include <string_view>

namespace gpuprof::analysis {

/// True if the name is the pattern, or matches it with * and ?.
inline bool matches_glob(const std::string& pattern, std::string_view name) {
  return pattern == name || (pattern.find_first_of("*?") != std::string::npos &&
                             fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0);
}

}  // namespace gpuprof::analysis
