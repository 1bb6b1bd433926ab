#pragma once

#include <string>
#include <vector>

namespace gpuprof::cli {

/// Both are empty if no candidate exists.
struct CuptiProbe {
  std::string path;
  std::string failure;
};

/// The first of the candidates that loads. CUPTI can crash, so only a child process touches it.
CuptiProbe probe_cupti(const std::vector<std::string>& candidates);

}  // namespace gpuprof::cli
