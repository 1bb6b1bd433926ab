#pragma once

#include <fnmatch.h>

#include <string>
#include <string_view>
#include <vector>

#include "model/names/signatures.h"

namespace gpuprof {

/// Drops the ", seq = N" and ", op_id = N" with which PyTorch makes every range's name unique.
std::string fold_pytorch_ids(std::string_view name);

/// "step 12" gives "step #". Digits that are part of a word, as in "conv2d", stay.
std::string fold_numbers(std::string_view name);

/// Both of those.
inline std::string fold_name(std::string_view name) { return fold_numbers(fold_pytorch_ids(name)); }

/// In lower case: "--db.accessToken2" gives "db", "access" and "token".
std::vector<std::string> words_of_name(std::string_view name);

/// True for the kernels of NCCL, RCCL, MSCCL, NVSHMEM and DeepEP, and for those named after a
/// collective, as vLLM's and SGLang's are. Analyses ask TraceFacts::communicates().
bool is_communication_kernel(std::string_view name);

/// True if the name is the pattern, or matches it with * and ?.
inline bool matches_glob(const std::string& pattern, std::string_view name) {
  return pattern == name || (pattern.find_first_of("*?") != std::string::npos &&
                             fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0);
}

/// As `--kernel` takes a pattern: any part of the name, or with * and ? all of it or its base.
bool matches_kernel(const std::string& pattern, std::string_view name);

}  // namespace gpuprof
