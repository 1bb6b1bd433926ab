// What `nvidia-smi --query-gpu=... --format=csv -l N` prints.

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>
#include <map>

#include "base/text/text.h"
#include "model/identities.h"
#include "storage/import/importer.h"

namespace gpuprof::storage {
namespace {

constexpr auto kSmiMetrics = std::to_array<std::pair<std::string_view, Metric>>({
    {"utilization.gpu", Metric::kUtilization},
    {"utilization.memory", Metric::kMemoryUtilization},
    {"memory.used", Metric::kMemoryUsed},
    {"clocks.sm", Metric::kSmClock},
    {"clocks.current.sm", Metric::kSmClock},
    {"clocks.mem", Metric::kMemoryClock},
    {"clocks.current.memory", Metric::kMemoryClock},
    {"clocks.max.sm", Metric::kMaxSmClock},
    {"power.draw", Metric::kPower},
    {"temperature.gpu", Metric::kTemperature},
    {"clocks_event_reasons.active", Metric::kClockReasons},
    {"clocks_throttle_reasons.active", Metric::kClockReasons},
});

std::vector<std::string> smi_cells(std::string_view line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> cells = split(std::string(trim(line)) + ",", ',');
  for (std::string& cell : cells) {
    cell = std::string(trim(cell));
    if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"')
      cell = std::string(trim(cell.substr(1, cell.size() - 2)));
  }
  return cells;
}

std::string smi_field(const std::string& header) { return header.substr(0, header.find(" [")); }

bool is_smi_header(const std::vector<std::string>& cells) {
  return std::ranges::any_of(cells, [](const std::string& cell) {
    const std::string field = smi_field(cell);
    const size_t dot = field.find('.');
    return dot != std::string::npos &&
           is_one_of(field.substr(0, dot),
                     {"utilization", "memory", "clocks", "power", "temperature", "fan", "pcie",
                      "clocks_event_reasons", "clocks_throttle_reasons"});
  });
}

/// "2026/04/25 16:06:06.780", in local time, as nanoseconds since 1970.
std::optional<int64_t> parse_smi_time(const std::string& text) {
  tm parts{};
  const char* rest = strptime(text.c_str(), "%Y/%m/%d %H:%M:%S", &parts);
  if (rest == nullptr || parts.tm_year < 70 || parts.tm_year > 200) return std::nullopt;
  parts.tm_isdst = -1;
  double fraction = 0;
  if (*rest == '.')
    std::from_chars(rest, text.data() + text.size(), fraction, std::chars_format::fixed);
  return int64_t{mktime(&parts)} * 1'000'000'000 + std::llround(fraction * 1e9);
}

/// A value and the unit after it. Nothing for text and for the likes of [N/A].
std::optional<std::pair<double, std::string_view>> parse_smi_value(std::string_view text) {
  if (text == "Active" || text == "Not Active") return std::pair(text == "Active" ? 1.0 : 0.0, "");
  const bool is_hex = text.starts_with("0x");
  double value = 0;
  const auto [end, error] =
      std::from_chars(text.data() + (is_hex ? 2 : 0), text.data() + text.size(), value,
                      is_hex ? std::chars_format::hex : std::chars_format::fixed);
  const std::string_view unit = text.substr(end - text.data());
  if (error != std::errc() || !std::isfinite(value) || (!unit.empty() && unit.front() != ' '))
    return std::nullopt;
  return std::pair(value, trim(unit));
}

class SmiLogReader {
 public:
  SmiLogReader(Trace& trace, std::vector<std::string> header)
      : trace_(trace), header_(std::move(header)) {}

  /// False if it is no row of this log.
  bool add_row(const std::vector<std::string>& cells) {
    if (cells.size() != fields_.size()) return false;
    const auto cell = [&](std::initializer_list<std::string_view> names) {
      const auto found = std::ranges::find_first_of(fields_, names);
      return found == fields_.end() ? std::nullopt : std::optional(cells[found - fields_.begin()]);
    };
    const std::optional<std::string> stamp = cell({"timestamp"});
    const std::optional<int64_t> time = stamp ? parse_smi_time(*stamp) : std::nullopt;
    if (stamp && !time) return false;
    if (time && !origin) origin = time;

    const std::string uuid = cell({"uuid", "gpu_uuid"}).value_or("");
    const std::string key =
        cell({"index"}).value_or(uuid + cell({"pci.bus_id", "gpu_bus_id"}).value_or(""));
    const auto number =
        static_cast<uint32_t>(parse_integer(key).value_or(static_cast<int64_t>(gpus_.size())));
    auto& [id, rows] = gpus_.try_emplace(key, kNone<GpuId>, 0).first->second;
    if (id == kNone<GpuId>) {
      id = identities_.gpu(number);
      trace_.gpus[id].name = cell({"name", "gpu_name"}).value_or("");
      trace_.gpus[id].uuid = uuid.starts_with("GPU-") ? uuid.substr(4) : "";
      if (const auto driver = cell({"driver_version"}))
        trace_.recordings.front().settings["driver_version"] = *driver;
    }
    const Nanos at = time ? Nanos(*time - *origin) : std::chrono::seconds(rows);
    ++rows;
    for (size_t i = 0; i < cells.size(); ++i) add_value(id, i, cells[i], at);
    return true;
  }

  std::optional<int64_t> origin;

 private:
  void add_value(GpuId gpu, size_t column, std::string_view text, Nanos time) {
    const std::string& field = fields_[column];
    const bool is_identity =
        !contains(field, ".") || field.starts_with("pci.") || field.starts_with("inforom.");
    const auto value = is_identity ? std::nullopt : parse_smi_value(text);
    if (!value) return;
    const auto [series, is_new] = series_.try_emplace(column);
    if (is_new) {
      std::string name =
          value->second.empty() ? header_[column] : fmt::format("{} [{}]", field, value->second);
      for (const auto& [known, metric] : kSmiMetrics) {
        if (known == field) name = name_of(metric);
      }
      series->second = trace_.strings.intern(name);
    }
    const CounterSample sample{{time, time}, series->second, {}, gpu, value->first};
    trace_.table(kGpuSample).add(&sample);
  }

  Trace& trace_;
  Identities identities_{trace_};
  std::vector<std::string> header_;
  std::vector<std::string> fields_ = mapped(header_, smi_field);
  /// With the number of its rows so far.
  std::map<std::string, std::pair<GpuId, int64_t>> gpus_;
  /// The name of each column that has had a value.
  std::map<size_t, StringId> series_;
};

}  // namespace

bool is_smi_log(const InputFile& input) {
  const std::string first = input.head.substr(0, input.head.find_first_of("\r\n"));
  if (input.database != nullptr || !is_valid_utf8(first) || contains(first, "{")) return false;
  const std::vector<std::string> cells = smi_cells(first);
  return !input.options.smi_fields.empty() || is_smi_header(cells) ||
         std::ranges::any_of(cells, [](const std::string& cell) {
           return parse_smi_time(cell) || cell.ends_with(" %") || cell.ends_with(" MiB");
         });
}

Trace import_smi_log(const InputFile& input) {
  std::string text = File::open(input.path, O_RDONLY).read_to_end();
  std::ranges::replace(text, '\r', '\n');
  std::vector<std::string> lines = split(text, '\n');
  std::erase_if(lines, [](const std::string& line) { return trim(line).empty(); });
  const std::vector<std::string> first = smi_cells(lines.empty() ? "" : lines.front());
  const std::vector<std::string> header = is_smi_header(first) ? first : input.options.smi_fields;
  if (header.empty())
    fail(
        "{} looks like an nvidia-smi log without a header; name its fields, as in "
        "--query-gpu=timestamp,utilization.gpu",
        input.path);

  Trace trace;
  Recording& recording = trace.recordings.emplace_back();
  recording.format = "nvidia-smi";
  SmiLogReader reader(trace, header);
  uint64_t unread = 0;
  for (const std::string& line : lines) {
    const std::vector<std::string> cells = smi_cells(line);
    if (cells != header && !reader.add_row(cells)) ++unread;
  }
  if (trace.table(kGpuSample).size() == 0 && unread > 0)
    fail("no line of {} fits the {} {}; its first has {}", input.path,
         counted(header.size(), "field"), join(header, ","), counted(first.size(), "value"));
  if (unread > 0)
    recording.diagnostics.push_back(
        {Severity::kLoss, "bad-lines",
         fmt::format("{} of {} could not be read", counted(unread, "line"), input.path), unread});
  if (!reader.origin)
    recording.diagnostics.push_back(
        {Severity::kWarning, "no-wall-clock",
         input.path + " has no timestamp field, so its rows are laid out a second apart"});
  recording.wall_clock_origin = reader.origin;
  recording.span = trace.event_span();
  return trace;
}

}  // namespace gpuprof::storage
