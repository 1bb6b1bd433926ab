#include "base/text/text.h"
#include "model/secrets/secrets.h"
#include "storage/trace_file/file_reader.h"
#include "storage/trace_file/schema.h"

namespace gpuprof::storage {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

Pairs read_pairs(const SqliteFile& file, std::string_view table) {
  TableScan scan(file, table);
  const auto [name, value] = scan.columns("name", "value");
  Pairs pairs;
  while (scan.next()) pairs.emplace_back(name.text(), value.text());
  return pairs;
}

void read_topology(const SqliteFile& file, std::vector<GpuLink>& links) {
  TableScan scan(file, "GPUPROF_TOPOLOGY");
  const auto at = scan.columns("fromIndex", "toIndex", "fromUuid", "toUuid", "connection",
                               "p2pRead", "p2pWrite");
  while (scan.next())
    links.push_back({at[0].u32(), at[1].u32(), at[2].string(), at[3].string(), at[4].string(),
                     at[5].string(), at[6].string()});
}

void read_own_metadata(const SqliteFile& file, Recording& recording) {
  recording.format = "gpuprof";
  for (const auto& [name, value] : read_pairs(file, "GPUPROF_META")) {
    if (name == "format_version") {
      if (parse_integer(value).value_or(INT64_MAX) > kFormatVersion) {
        fail("{} has format version {}, and this gpuprof reads up to {}; upgrade gpuprof",
             file.path(), value, kFormatVersion);
      }
    } else if (name == "command") {
      // An earlier release may have missed a secret.
      const std::vector<std::string> words = split_shell_words(value);
      recording.command = blank_secrets(words) == words ? value : redacted_command(words, {});
    } else if (name == "host") {
      recording.host = value;
    } else if (name == "rank") {
      recording.rank = parse_integer(value);
    } else {
      recording.settings[name] = value;
    }
  }
  const Pairs variables = read_pairs(file, "GPUPROF_ENVIRONMENT");
  recording.environment = allowed_variables({variables.begin(), variables.end()});

  read_topology(file, recording.topology);

  TableScan scan(file, "GPUPROF_DIAGNOSTICS");
  const auto [severity, code, count, pid, message] =
      scan.columns("severity", "code", "count", "pid", "message");
  while (scan.next()) {
    const size_t level = position_in(kSeverityNames, severity.text()) % kSeverityNames.size();
    recording.diagnostics.push_back({id_at<Severity>(level), code.string(), message.string(),
                                     static_cast<uint64_t>(count.integer()), pid.optional()});
  }
}

/// Takes NAME=value or NAME="value".
void add_variable(Environment& environment, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) return;
  std::string_view value = assignment.substr(equals + 1);
  if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"'))
    value = value.substr(1, value.size() - 2);
  environment[std::string(assignment.substr(0, equals))] = value;
}

void read_nsys_metadata(const SqliteFile& file, Recording& recording) {
  recording.format = "Nsight Systems";
  for (const char* table : {"META_DATA_EXPORT", "EXPORT_META_DATA"}) {
    for (const auto& [name, value] : read_pairs(file, table)) {
      if (name == "EXPORT_PRODUCT_VERSION") recording.settings["nsys_version"] = value;
    }
  }
  Environment environment;
  for (const auto& [name, value] : read_pairs(file, "TARGET_INFO_SYSTEM_ENV")) {
    if (name == "Hostname") recording.host = value;
    if (name == "NvDriverVersion" && value != "0") recording.settings["driver_version"] = value;
    if (name == "CudaDriverVersion") recording.settings["cuda_driver_version"] = value;
    if (name != "DeviceEnvironment") continue;
    for (const std::string& assignment : split(value, ';')) add_variable(environment, assignment);
  }
  std::vector<std::string> arguments;
  for (const auto& [name, value] : read_pairs(file, "META_DATA_CAPTURE")) {
    if (name == "PROCESS_0:COMMAND" || name.starts_with("PROCESS_0:ARGUMENT"))
      arguments.push_back(value);
    if (name == "PROCESS_0:ENVIRONMENT_VARIABLE") add_variable(environment, value);
  }
  recording.command = redacted_command(arguments, environment);
  recording.environment = allowed_variables(environment);
  recording.rank = rank_from(environment);

  constexpr int kWarning = 2;
  constexpr int kError = 3;
  TableScan scan(file, "DIAGNOSTIC_EVENT");
  const auto [severity, text] = scan.columns("severity", "text");
  while (scan.next()) {
    if (severity.integer() == kWarning || severity.integer() == kError) {
      // Its other warnings are mostly routine, such as that events "might" be missing.
      const bool is_loss =
          contains_any(to_lower(text.text()), {"dropped", "were lost", "discarded"});
      recording.diagnostics.push_back({is_loss ? Severity::kLoss : Severity::kInfo, "nsys",
                                       blank_secrets({std::string(trim(text.text()))}).front()});
    }
  }
}

}  // namespace

Recording read_recording(const SqliteFile& file) {
  Recording recording;
  recording.path = file.path();
  const bool is_ours = file.has_table("GPUPROF_META");
  is_ours ? read_own_metadata(file, recording) : read_nsys_metadata(file, recording);

  TableScan clock(file, "TARGET_INFO_SESSION_START_TIME");
  const ColumnCursor origin = clock["utcEpochNs"];
  if (clock.next()) recording.wall_clock_origin = origin.optional();

  TableScan details(file, "ANALYSIS_DETAILS");
  const auto [duration, start_time] = details.columns("duration", "startTime");
  if (details.next()) {
    // nsys gives startTime on another clock than its events.
    const Nanos start(is_ours ? start_time.integer() : 0);
    const Nanos length(duration.integer());
    if (is_plausible({start, start}) && is_plausible({{}, length}))
      recording.span = {start, start + length};
  }
  return recording;
}

}  // namespace gpuprof::storage
