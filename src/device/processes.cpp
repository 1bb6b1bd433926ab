#include "device/processes.h"

#include <algorithm>

namespace gpuprof {
namespace {

/// `fill(&count, items)` lists what can grow between the call that sizes it and the next.
template <class Item, class Fill>
nvmlReturn_t fill_growing(std::vector<Item>& items, Fill fill) {
  constexpr int kMostTries = 8;
  constexpr unsigned kSlack = 16;
  nvmlReturn_t result = NVML_ERROR_INSUFFICIENT_SIZE;
  unsigned count = 0;
  // The header promises no error for a buffer of samples that is too small, so the size comes
  // first.
  fill(&count, nullptr);
  for (int tries = 0; tries < kMostTries && result == NVML_ERROR_INSUFFICIENT_SIZE; ++tries) {
    count = 2 * count + kSlack;
    items.resize(count);
    result = fill(&count, items.data());
  }
  items.resize(result == NVML_SUCCESS ? std::min<size_t>(count, items.size()) : 0);
  return result;
}

}  // namespace

std::optional<std::vector<GpuProcess>> ProcessWatcher::look() {
  std::vector<GpuProcess> processes;
  for (const bool is_compute : {true, false}) {
    std::vector<nvmlProcessInfo_t> listed;
    const nvmlReturn_t result =
        fill_growing(listed, [&](unsigned* count, nvmlProcessInfo_t* items) {
          return is_compute ? GPUPROF_NVML(nvml_, nvmlDeviceGetComputeRunningProcesses_v3, device_,
                                           count, items)
                            : GPUPROF_NVML(nvml_, nvmlDeviceGetGraphicsRunningProcesses_v3, device_,
                                           count, items);
        });
    if (is_compute && result != NVML_SUCCESS) return std::nullopt;
    for (const nvmlProcessInfo_t& info : listed) {
      auto known = std::find_if(processes.begin(), processes.end(),
                                [&](const GpuProcess& process) { return process.pid == info.pid; });
      GpuProcess& process =
          known != processes.end() ? *known : processes.emplace_back(GpuProcess{info.pid});
      (is_compute ? process.is_compute : process.is_graphics) = true;
      if (info.usedGpuMemory != static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE))
        process.memory_bytes = info.usedGpuMemory;
    }
  }
  add_usage(processes);
  return processes;
}

void ProcessWatcher::add_usage(std::vector<GpuProcess>& processes) {
  std::vector<nvmlProcessUtilizationSample_t> samples;
  const nvmlReturn_t result =
      fill_growing(samples, [&](unsigned* count, nvmlProcessUtilizationSample_t* items) {
        return GPUPROF_NVML(nvml_, nvmlDeviceGetProcessUtilization, device_, items, count,
                            last_sample_);
      });
  has_usage_ = result == NVML_SUCCESS || result == NVML_ERROR_NOT_FOUND;
  std::stable_sort(samples.begin(), samples.end(),
                   [](const auto& a, const auto& b) { return a.timeStamp < b.timeStamp; });
  for (const nvmlProcessUtilizationSample_t& sample : samples) {
    last_sample_ = std::max(last_sample_, sample.timeStamp);
    for (GpuProcess& process : processes) {
      if (process.pid != sample.pid) continue;
      process.sm = sample.smUtil;
      process.memory = sample.memUtil;
      process.encoder = sample.encUtil;
      process.decoder = sample.decUtil;
    }
  }
}

}  // namespace gpuprof
