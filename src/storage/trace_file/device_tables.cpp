#include "storage/trace_file/device_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace gpuprof::storage {
namespace {

void read_allocations(const SqliteFile& file, StoredIdentities& identities, Trace& trace,
                      uint64_t& bad_rows) {
  TableScan scan(file, "CUDA_GPU_MEMORY_USAGE_EVENTS");
  const Field start = scan.required("start");
  const Field process = scan["globalPid"];
  const Field device = scan["deviceId"];
  const Field address = scan["address"];
  const Field bytes = scan["bytes"];
  const Field kind = scan["memKind"];
  const Field operation = scan["memoryOperationType"];
  const Field name = scan["name"];
  const Field correlation = scan["correlationId"];
  while (scan.next()) {
    const Interval time{Nanos(start.integer()), Nanos(start.integer())};
    if (!is_plausible(time)) {
      ++bad_rows;
      continue;
    }
    const GlobalId owner{process.integer()};
    const MemoryKind memory = to_memory_kind(kind.integer(-1));
    trace.memory_events.push_back(
        {time, static_cast<Correlation>(correlation.integer()), identities.process_of(owner),
         memory <= MemoryKind::kPinned ? kNone<GpuId> : identities.gpu_of(owner, device.u32()),
         static_cast<uint64_t>(address.integer()), plausible_bytes(bytes.integer()),
         trace.strings.intern(name.text()), memory, operation.integer() == 1});
  }
}

void read_faults(const SqliteFile& file, bool on_gpu, StoredIdentities& identities, Trace& trace,
                 uint64_t& bad_rows) {
  TableScan scan(file, on_gpu ? "CUDA_UM_GPU_PAGE_FAULT_EVENTS" : "CUDA_UM_CPU_PAGE_FAULT_EVENTS");
  const Field start = scan.required("start");
  const Field end = scan["end"];
  const Field process = scan["globalPid"];
  const Field device = scan["deviceId"];
  const Field address = scan["address"];
  const Field count = scan["numberOfPageFaults"];
  const Field access = scan["faultAccessType"];
  while (scan.next()) {
    const Interval time{Nanos(start.integer()), Nanos(end.integer(start.integer()))};
    if (!is_plausible(time)) {
      ++bad_rows;
      continue;
    }
    const GlobalId owner{process.integer()};
    trace.page_faults.push_back({time, identities.process_of(owner),
                                 on_gpu ? identities.gpu_of(owner, device.u32()) : kNone<GpuId>,
                                 static_cast<uint64_t>(address.integer()),
                                 std::max<int64_t>(count.integer(1), 0), access.u32()});
  }
}

}  // namespace

void read_gpu_metrics(const SqliteFile& file, StoredIdentities& identities, Trace& trace) {
  DenseMap<std::array<int64_t, 2>, GpuMetric> metrics;
  TableScan names(file, "TARGET_INFO_GPU_METRICS");
  const Field named_type = names["typeId"];
  const Field named_metric = names["metricId"];
  const Field name = names["metricName"];
  while (names.next())
    metrics[{named_type.integer(), named_metric.integer()}].name =
        trace.strings.intern(name.text());

  TableScan scan(file, "GPU_METRICS");
  const Field timestamp = scan.required("timestamp");
  const Field type = scan["typeId"];
  const Field id = scan["metricId"];
  const Field value = scan["value"];
  uint64_t bad_rows = 0;
  while (scan.next()) {
    const Nanos time(timestamp.integer());
    if (!is_plausible({time, time})) {
      ++bad_rows;
    } else if (!value.is_null() && std::isfinite(value.real())) {
      metrics[{type.integer(), id.integer()}].samples.push_back({time, value.real()});
    }
  }
  note_impossible_times(trace.recordings.front(), bad_rows);

  for (size_t i = 0; i < metrics.size(); ++i) {
    GpuMetric& metric = metrics.value(i);
    if (metric.samples.empty()) continue;
    metric.gpu = identities.gpu(gpu_of_metrics(metrics.key(i)[0]));
    if (metric.name == StringId{})
      metric.name = trace.strings.intern(fmt::format("Metric {}", metrics.key(i)[1]));
    const auto by_time = [](const auto& a, const auto& b) { return a.time < b.time; };
    if (!std::is_sorted(metric.samples.begin(), metric.samples.end(), by_time))
      std::stable_sort(metric.samples.begin(), metric.samples.end(), by_time);
    trace.gpu_metrics.push_back(std::move(metric));
  }
}

void read_memory_tables(const SqliteFile& file, StoredIdentities& identities, Trace& trace) {
  uint64_t bad_rows = 0;
  read_allocations(file, identities, trace, bad_rows);
  for (const bool on_gpu : {false, true}) read_faults(file, on_gpu, identities, trace, bad_rows);
  note_impossible_times(trace.recordings.front(), bad_rows);
}

}  // namespace gpuprof::storage
