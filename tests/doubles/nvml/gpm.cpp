// GPU performance monitoring. The key "gpm" says if a GPU has it, and "gpm_ID" is a metric.

#include <chrono>
#include <set>

#include "machine.h"

using namespace nvml_double;

struct nvmlGpmSample_st {  // NOLINT(readability-identifier-naming)
  nvmlDevice_t device = nullptr;
  std::chrono::steady_clock::time_point time;
};

namespace {

std::set<nvmlGpmSample_t>& live_samples() {
  static auto* const samples = new std::set<nvmlGpmSample_t>;
  return *samples;
}

bool has_gpm(const Section& gpu) { return gpu.has("gpm") && gpu.number("gpm") != 0; }

}  // namespace

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t* support) {
  return call(device, [&](const Section& gpu) {
    require(support != nullptr);
    require(support->version == NVML_GPM_SUPPORT_VERSION, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    support->isSupportedDevice = has_gpm(gpu) ? 1 : 0;
  });
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
  return call([&] {
    require(sample != nullptr);
    *sample = *live_samples().insert(new nvmlGpmSample_st).first;
  });
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  return call([&] {
    require(live_samples().erase(sample) == 1);
    delete sample;
  });
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
  return call(device, [&](const Section& gpu) {
    require(live_samples().contains(sample));
    require(has_gpm(gpu), NVML_ERROR_NOT_SUPPORTED);
    *sample = {device, std::chrono::steady_clock::now()};
  });
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* request) {
  return call([&] {
    require(request != nullptr);
    require(request->version == NVML_GPM_METRICS_GET_VERSION, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    require(request->numMetrics <= NVML_GPM_METRIC_MAX);
    require(live_samples().contains(request->sample1) && live_samples().contains(request->sample2));
    require(request->sample1->device == request->sample2->device);
    require(request->sample2->time - request->sample1->time > std::chrono::milliseconds(100));
    const Section gpu = section_of(request->sample1->device);
    for (unsigned i = 0; i < request->numMetrics; ++i) {
      nvmlGpmMetric_t& metric = request->metrics[i];
      metric.nvmlReturn =
          call([&] { store(&metric.value, gpu.number("gpm_" + std::to_string(metric.metricId))); });
    }
  });
}
