#include "storage/trace_file/metrics_log.h"

#include <cmath>
#include <cstdio>

#include "base/system/output.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::storage {
namespace {

const std::string& write_without_samples(const std::string& path, bool overwrite,
                                         const Recording& recording, const std::vector<Gpu>& gpus) {
  OutputFile output(path, overwrite);
  if (output.is_stream())
    fail("{} is not a file; a trace cannot be written to a pipe or a device", path);
  const StringPool no_strings;
  TraceWriter writer(output.file(), no_strings);
  for (const Gpu& gpu : gpus) {
    writer.add(gpu);
    for (uint32_t metric = 0; metric < kMetricNames.size(); ++metric)
      writer.add_metric_name(CounterSample::metrics_type(gpu.number), metric, kMetricNames[metric]);
  }
  writer.finish(recording);
  // The log of an earlier run that was killed would be applied to this one.
  for (const char* suffix : {"-wal", "-shm"}) std::remove((path + suffix).c_str());
  output.file().sync();
  output.commit();
  return path;
}

}  // namespace

// Unlike a journal, a write-ahead log that a kill leaves behind needs no writer to repair it.
MetricsLog::MetricsLog(const std::string& path, bool overwrite, const Recording& recording,
                       const std::vector<Gpu>& gpus)
    : database_(
          Database::open_for_writing(write_without_samples(path, overwrite, recording, gpus))) {
  for (const Gpu& gpu : gpus) gpu_numbers_.push_back(gpu.number);
  database_.execute(
      "PRAGMA busy_timeout = 200; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL");
}

MetricsLog::~MetricsLog() {
  try {
    database_.execute("PRAGMA journal_mode = DELETE");
  } catch (const Error&) {
    // Someone is reading it, and it is whole as it is.
  }
}

void MetricsLog::add(Nanos time, const std::vector<MetricValues>& samples) {
  std::string sql = "BEGIN;";
  for (size_t gpu = 0; gpu < samples.size(); ++gpu) {
    for (size_t metric = 0; metric < kMetricNames.size(); ++metric) {
      const std::optional<double>& value = samples[gpu].values.at(metric);
      if (value && std::isfinite(*value))
        sql +=
            fmt::format("INSERT INTO GPU_METRICS VALUES ({0}, {0}, {1}, {2}, {3});", time.count(),
                        CounterSample::metrics_type(gpu_numbers_.at(gpu)), metric, *value);
    }
  }
  // Emptying the log each time leaves the main file whole by itself, too.
  database_.execute(
      sql +
      fmt::format(
          "DELETE FROM ANALYSIS_DETAILS; INSERT INTO ANALYSIS_DETAILS VALUES ({0}, {1}, 0, {1});"
          "COMMIT; PRAGMA wal_checkpoint(TRUNCATE)",
          static_cast<int64_t>(global_pid(0, 0)), time.count()));
}

}  // namespace gpuprof::storage
