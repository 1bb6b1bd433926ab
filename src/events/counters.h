#pragma once

// Values that are sampled over time, of a GPU or of a process.

#include <bit>
#include <limits>

#include "events/kind.h"

namespace gpuprof {

struct CounterSample {
  Interval time;
  StringId name{};
  /// One of these two.
  ProcessId process{};
  GpuId gpu{};
  double value = 0;
  /// What GPU_METRICS has in place of the GPU and the name.
  int64_t type = metrics_type(0);
  int64_t metric = 0;

  /// The low byte is the GPU's number.
  static constexpr int64_t metrics_type(uint32_t gpu) { return int64_t{0x1'0001} << 32 | gpu; }
  static constexpr int64_t kGpuMask = 0xFF;
};

inline constexpr std::array kGpuSampleFields = {
    start_column("rawTimestamp").as(Role::kTime).by_default(0).or_else("timestamp").only_stored(),
    start_column("timestamp"),
    kNoEnd,
    column(&CounterSample::type, "typeId").only_stored(),
    column(&CounterSample::metric, "metricId").only_stored(),
    column(&CounterSample::value, "value")
        .stored_as(Storage::kIntegerOrReal)
        .by_default(std::bit_cast<int64_t>(std::numeric_limits<double>::quiet_NaN())),
    column(&CounterSample::name),
    column(&CounterSample::gpu),
};

inline constexpr Kind kGpuSample{.name = "gpu_samples",
                                 .table = "GPU_METRICS",
                                 .fields = kGpuSampleFields,
                                 .shape = Shape::kCounter,
                                 .view = R"sql(
SELECT timestamp AS time, typeId & 255 AS device, metricName AS name, value
FROM GPU_METRICS JOIN TARGET_INFO_GPU_METRICS USING (typeId, metricId))sql"};

inline constexpr std::array kCounterFields = {
    start_column("timestamp"), kNoEnd, column(&CounterSample::process, "globalPid"),
    column(&CounterSample::name, "nameId"), column(&CounterSample::value, "value").nullable()};

inline constexpr Kind kProcessCounter{"counters", "GPUPROF_COUNTERS", kCounterFields,
                                      Shape::kCounter};

}  // namespace gpuprof
