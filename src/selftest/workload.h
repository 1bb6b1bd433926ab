#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/units.h"

/// A known workload, written against the driver API and PTX so that it needs no toolkit.
namespace gpuprof::selftest {

inline constexpr unsigned kBlocks = 256;
inline constexpr unsigned kThreadsPerBlock = 128;
inline constexpr size_t kBytes = size_t{kBlocks} * kThreadsPerBlock * sizeof(uint32_t);
inline constexpr int kAddLaunches = 100;
inline constexpr int kGraphNodes = 3;
inline constexpr int kGraphLaunches = 2;
inline constexpr int kTimedLaunches = 4;

/// The first GPU's name. Throws if there is no driver or no GPU.
std::string find_gpu();

/// Runs it, and writes how long CUDA events say that each timed launch took.
void run_workload(const std::string& timings_path);
std::vector<Nanos> read_timings(const std::string& path);

}  // namespace gpuprof::selftest
