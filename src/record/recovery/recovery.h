#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/control/outcome.h"

namespace gpuprof::record {

/// Finishes the traces of a run whose gpuprof was killed. `given` is its -o name, its trace's name
/// or its work folder.
std::vector<Outcome> recover(const std::string& given, bool overwrite);

/// Advice for a command that was asked for `path`, if a run to that name has not finished.
std::optional<std::string> recovery_advice(const std::string& path);

/// The -o names of the unfinished runs in a folder.
std::vector<std::string> unfinished_runs(const std::string& folder);

}  // namespace gpuprof::record
