#pragma once

#include "machine/selftest/checks.h"

namespace gpuprof::machine::selftest {

/// The most processes other than the workload that are known to have used its GPU.
std::optional<int64_t> count_other_users(const Trace& trace, const NvmlBaseline& baseline);

Check check_gpu_samples(const Trace& trace, const NvmlBaseline& baseline);
Check check_gpu_sharing(const Trace& trace, const NvmlBaseline& baseline);

}  // namespace gpuprof::machine::selftest
