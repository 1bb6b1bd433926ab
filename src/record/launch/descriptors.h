#pragma once

#include <vector>

namespace gpuprof::record {

/// Those past standard error that we were started with, but for folders, which a path may lead
/// through. All that gpuprof opens itself is close-on-exec.
std::vector<int> inherited_descriptors();

/// Gives up what the target has inherited, so that the other end of a pipe sees it close them.
/// Standard error stays.
void release_inherited_descriptors(bool keeps_stdout);

}  // namespace gpuprof::record
