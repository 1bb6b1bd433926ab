// Samples one counter, with a timestamp callback registered. Prints the samples' times beside the
// host's clocks, and the SM clock before, during and after.

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include <string>

#include "support/activity.h"

using namespace probe;

namespace {

const char* metric = "sm__cycles_active.avg";

/// For the calls that fail where counters are forbidden, in use, or absent as under gVisor.
void need(CUptiResult result, const char* call) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  cuptiGetResultString(result, &name);
  cannot_run((std::string("it needs the GPU's counters, and ") + call + " gives " + name).c_str());
}

void say_sm_megahertz(const char* key) {
  constexpr int64_t kLength = 100 * kMillisecond;
  static int64_t* cycles = nullptr;
  if (cycles == nullptr) CHECK(cudaMallocHost(reinterpret_cast<void**>(&cycles), sizeof *cycles));
  // The first lets the clock rise from idle.
  for (int i = 0; i < 2; ++i) launch_spin(kLength, nullptr, cycles);
  CHECK(cudaDeviceSynchronize());
  say(key, *cycles * 1000 / kLength);
}

std::vector<uint8_t> available_counters() {
  CUpti_PmSampling_GetCounterAvailability_Params query{
      CUpti_PmSampling_GetCounterAvailability_Params_STRUCT_SIZE};
  need(cuptiPmSamplingGetCounterAvailability(&query), "cuptiPmSamplingGetCounterAvailability");
  std::vector<uint8_t> image(query.counterAvailabilityImageSize);
  query.pCounterAvailabilityImage = image.data();
  need(cuptiPmSamplingGetCounterAvailability(&query), "cuptiPmSamplingGetCounterAvailability");
  return image;
}

std::vector<uint8_t> configuration(const char* chip, const uint8_t* counters) {
  CUpti_Profiler_Host_Initialize_Params host{
      .structSize = CUpti_Profiler_Host_Initialize_Params_STRUCT_SIZE,
      .profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING,
      .pChipName = chip,
      .pCounterAvailabilityImage = counters};
  CHECK(cuptiProfilerHostInitialize(&host));
  CUpti_Profiler_Host_ConfigAddMetrics_Params add{
      .structSize = CUpti_Profiler_Host_ConfigAddMetrics_Params_STRUCT_SIZE,
      .pHostObject = host.pHostObject,
      .ppMetricNames = &metric,
      .numMetrics = 1};
  CHECK(cuptiProfilerHostConfigAddMetrics(&add));
  CUpti_Profiler_Host_GetConfigImageSize_Params size{
      .structSize = CUpti_Profiler_Host_GetConfigImageSize_Params_STRUCT_SIZE,
      .pHostObject = host.pHostObject};
  CHECK(cuptiProfilerHostGetConfigImageSize(&size));
  std::vector<uint8_t> image(size.configImageSize);
  CUpti_Profiler_Host_GetConfigImage_Params get{
      .structSize = CUpti_Profiler_Host_GetConfigImage_Params_STRUCT_SIZE,
      .pHostObject = host.pHostObject,
      .configImageSize = image.size(),
      .pConfigImage = image.data()};
  CHECK(cuptiProfilerHostGetConfigImage(&get));
  return image;
}

CUpti_PmSampling_Object* enable_sampler() {
  CUpti_Profiler_Initialize_Params profiler{CUpti_Profiler_Initialize_Params_STRUCT_SIZE};
  need(cuptiProfilerInitialize(&profiler), "cuptiProfilerInitialize");
  CUpti_Device_GetChipName_Params chip{CUpti_Device_GetChipName_Params_STRUCT_SIZE};
  need(cuptiDeviceGetChipName(&chip), "cuptiDeviceGetChipName");
  // Static, since CUPTI does not say that it copies them.
  static const std::vector<uint8_t> kCounters = available_counters();
  static const std::vector<uint8_t> kImage = configuration(chip.pChipName, kCounters.data());
  CUpti_PmSampling_Enable_Params enable{CUpti_PmSampling_Enable_Params_STRUCT_SIZE};
  need(cuptiPmSamplingEnable(&enable), "cuptiPmSamplingEnable");
  // Every GPU can count cycles; this is about 1 ms.
  CUpti_PmSampling_SetConfig_Params config{
      .structSize = CUpti_PmSampling_SetConfig_Params_STRUCT_SIZE,
      .pPmSamplingObject = enable.pPmSamplingObject,
      .configSize = kImage.size(),
      .pConfig = kImage.data(),
      .hardwareBufferSize = 128 << 20,
      .samplingInterval = 1 << 21,
      .triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL};
  CHECK(cuptiPmSamplingSetConfig(&config));
  return enable.pPmSamplingObject;
}

std::vector<uint8_t> room_for_samples(CUpti_PmSampling_Object* sampler) {
  CUpti_PmSampling_GetCounterDataSize_Params size{
      .structSize = CUpti_PmSampling_GetCounterDataSize_Params_STRUCT_SIZE,
      .pPmSamplingObject = sampler,
      .pMetricNames = &metric,
      .numMetrics = 1,
      .maxSamples = 2000};
  CHECK(cuptiPmSamplingGetCounterDataSize(&size));
  std::vector<uint8_t> image(size.counterDataSize);
  CUpti_PmSampling_CounterDataImage_Initialize_Params initialize{
      .structSize = CUpti_PmSampling_CounterDataImage_Initialize_Params_STRUCT_SIZE,
      .pPmSamplingObject = sampler,
      .counterDataSize = image.size(),
      .pCounterData = image.data()};
  CHECK(cuptiPmSamplingCounterDataImageInitialize(&initialize));
  return image;
}

void say_samples(CUpti_PmSampling_Object* sampler, std::vector<uint8_t>& image) {
  CUpti_PmSampling_DecodeData_Params decode{
      .structSize = CUpti_PmSampling_DecodeData_Params_STRUCT_SIZE,
      .pPmSamplingObject = sampler,
      .pCounterDataImage = image.data(),
      .counterDataImageSize = image.size()};
  CHECK(cuptiPmSamplingDecodeData(&decode));
  CUpti_PmSampling_GetCounterDataInfo_Params info{
      .structSize = CUpti_PmSampling_GetCounterDataInfo_Params_STRUCT_SIZE,
      .pCounterDataImage = image.data(),
      .counterDataImageSize = image.size()};
  CHECK(cuptiPmSamplingGetCounterDataInfo(&info));
  say("samples", static_cast<int64_t>(info.numCompletedSamples));
  // The first sample's times are not to be trusted.
  if (info.numCompletedSamples < 2) return;
  CUpti_PmSampling_CounterData_GetSampleInfo_Params sample{
      .structSize = CUpti_PmSampling_CounterData_GetSampleInfo_Params_STRUCT_SIZE,
      .pPmSamplingObject = sampler,
      .pCounterDataImage = image.data(),
      .counterDataImageSize = image.size(),
      .sampleIndex = 1};
  CHECK(cuptiPmSamplingCounterDataGetSampleInfo(&sample));
  say("second_sample", static_cast<int64_t>(sample.startTimestamp));
}

}  // namespace

int main() {
  subscribe();
  // A day ahead, so that it is told from any clock that CUPTI could read itself.
  static constexpr int64_t kDay = 86'400'000 * kMillisecond;
  CHECK(cuptiActivityRegisterTimestampCallback([] { return static_cast<uint64_t>(now() + kDay); }));
  start_cuda();
  say_sm_megahertz("megahertz_before");

  CUpti_PmSampling_Object* sampler = enable_sampler();
  std::vector<uint8_t> image = room_for_samples(sampler);
  CUpti_PmSampling_Start_Params start{CUpti_PmSampling_Start_Params_STRUCT_SIZE, nullptr, sampler};
  CHECK(cuptiPmSamplingStart(&start));
  say("callback", now() + kDay);
  say("CLOCK_MONOTONIC", now());
  say("CLOCK_REALTIME", now(CLOCK_REALTIME));
  say_sm_megahertz("megahertz_during");
  CUpti_PmSampling_Stop_Params stop{CUpti_PmSampling_Stop_Params_STRUCT_SIZE, nullptr, sampler};
  CHECK(cuptiPmSamplingStop(&stop));
  say_samples(sampler, image);
  CUpti_PmSampling_Disable_Params disable{CUpti_PmSampling_Disable_Params_STRUCT_SIZE, nullptr,
                                          sampler};
  CHECK(cuptiPmSamplingDisable(&disable));
  say_sm_megahertz("megahertz_after");
}
