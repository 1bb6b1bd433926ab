#pragma once

#include <string>

namespace gpuprof::record {

/// Where this user's sessions keep what other processes must find. It may not exist yet.
std::string session_folder();

/// False if the folder does not exist. Throws if others could write to it.
bool check_private(const std::string& folder);

}  // namespace gpuprof::record
