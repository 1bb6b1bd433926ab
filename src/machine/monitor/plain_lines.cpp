#include "machine/monitor/plain_lines.h"

#include "base/json_writer.h"
#include "machine/monitor/gauges.h"

namespace gpuprof::machine {
namespace {

constexpr auto kJsonMetrics = std::to_array<std::pair<Metric, std::string_view>>({
    {Metric::kUtilization, "utilization_percent"},
    {Metric::kMemoryUtilization, "memory_utilization_percent"},
    {Metric::kMemoryUsed, "memory_used_mib"},
    {Metric::kSmClock, "sm_clock_mhz"},
    {Metric::kMemoryClock, "memory_clock_mhz"},
    {Metric::kMaxSmClock, "max_sm_clock_mhz"},
    {Metric::kPower, "power_w"},
    {Metric::kTemperature, "temperature_c"},
    {Metric::kClockReasons, "clock_event_reasons"},
    {Metric::kSmActive, "sm_active_percent"},
    {Metric::kSmOccupancy, "sm_occupancy_percent"},
    {Metric::kTensorActive, "tensor_active_percent"},
    {Metric::kDramActive, "dram_active_percent"},
    {Metric::kPcieTx, "pcie_tx_mib_per_s"},
    {Metric::kPcieRx, "pcie_rx_mib_per_s"},
    {Metric::kNvlinkTx, "nvlink_tx_mib_per_s"},
    {Metric::kNvlinkRx, "nvlink_rx_mib_per_s"},
});

std::optional<std::string_view> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

void write_process(JsonWriter& json, const NamedProcess& process) {
  json.member("pid", process.pid);
  json.member("name", process.name);
  json.member("type", process_kind(process));
  json.member("memory_used_mib", mebibytes_of(process));
  json.member("sm_percent", process.sm);
  json.member("memory_utilization_percent", process.memory);
  json.member("encoder_percent", process.encoder);
  json.member("decoder_percent", process.decoder);
}

void write_gpu(JsonWriter& json, const WatchedGpu& gpu, WallTime time) {
  const GpuReading& now = gpu.now();
  json.member("time_ms", time.time_since_epoch() / std::chrono::milliseconds(1));
  json.member("gpu", gpu.device().index);
  json.member("name", unless_empty(gpu.device().name));
  json.member("uuid", unless_empty(gpu.device().uuid));
  json.member("error", unless_empty(now.failure));
  const auto bytes = gpu.memory_bytes();
  json.member("memory_total_mib", bytes ? std::optional(whole_mebibytes(*bytes)) : std::nullopt);
  json.member("power_limit_w", gpu.power_limit_watts());
  for (const auto& [metric, key] : kJsonMetrics) json.member(key, now.metrics[metric]);
  json.key("processes");
  if (!now.processes) return json.value(std::nullopt);
  json.objects(*now.processes, [&](const NamedProcess& process) { write_process(json, process); });
}

}  // namespace

std::string plain_lines(const WatchedGpus& gpus, WallTime time) {
  std::string text;
  for (const WatchedGpu& gpu : gpus) {
    const GpuReading& now = gpu.now();
    const std::string lead =
        fmt::format("{}  GPU {}", local_time_ms(time, "%F %T"), gpu.device().index);
    text += lead;
    if (now.failure.empty()) {
      for (const Gauge& gauge : gauges_of(gpu))
        text += fmt::format("  {} {}", gauge.short_label, gauge.value);
    } else {
      text += "  " + printable(now.failure);
    }
    text += '\n';
    if (!now.processes) continue;
    for (const NamedProcess& process : *now.processes) {
      text += fmt::format("{}  pid {}  memory {}  sm {}  enc {}  dec {}  {}\n", lead, process.pid,
                          memory_text(mebibytes_of(process)), percent_text(process.sm),
                          percent_text(process.encoder), percent_text(process.decoder),
                          printable(process.name.value_or("-")));
    }
  }
  return text;
}

std::string json_lines(const WatchedGpus& gpus, WallTime time) {
  std::string text;
  for (const WatchedGpu& gpu : gpus) {
    JsonWriter json(text);
    json.object([&] { write_gpu(json, gpu, time); });
    text += '\n';
  }
  return text;
}

}  // namespace gpuprof::machine
