#pragma once

// What the pids that NVML lists mean on this machine. They are the host's, so in a container they
// name no process or an unrelated one. Under gVisor they are all 1.

#include <string_view>

namespace gpuprof::machine {

/// True if NVML's pid means the same here.
bool is_local_pid(unsigned pid);

/// NVML looks a pid's name up in our /proc, whichever namespace the pid is from. True if it found
/// `name` so, and nothing shows that this process is the one on the GPU.
bool names_unrelated_process(unsigned pid, std::string_view name);

}  // namespace gpuprof::machine
