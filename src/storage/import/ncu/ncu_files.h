#pragma once

// Nsight Compute's reports and their CSV. They hold counters, and no timeline.

#include <string>
#include <string_view>
#include <vector>

#include "model/kernel_counters.h"

namespace gpuprof::storage {

/// From a file's first bytes.
bool is_ncu_report(std::string_view head);
bool is_ncu_csv(std::string_view head);
/// True for either. False if it cannot be read.
bool holds_counters(const std::string& path);

/// Reads either. It gives at least one launch, or throws.
std::vector<KernelCounters> read_counters(const std::string& path);

/// Has the user's ncu print a report's raw page. The format of reports changes with each release.
std::string export_ncu_report(const std::string& path);

/// The raw page or the details page, among any other output. `path` is for messages.
std::vector<KernelCounters> parse_ncu_csv(std::string_view text, const std::string& path);

/// ncu's own errors among its output, in one line. Empty if there are none.
std::string ncu_errors(std::string_view output);

inline constexpr std::string_view kNcuInstallAdvice =
    "install Nsight Compute, which is free and comes with the CUDA Toolkit, and put ncu on PATH "
    "(it is often in /usr/local/cuda/bin)";
inline constexpr std::string_view kNcuPermissionAdvice =
    "this user may not read the GPU's counters (ERR_NVGPUCTRPERM); run as root, start a container "
    "with --cap-add=SYS_ADMIN, or have an administrator put 'options nvidia "
    "NVreg_RestrictProfilingToAdminUsers=0' in /etc/modprobe.d/nvidia-profiling.conf and reboot";

}  // namespace gpuprof::storage
