// The raw page has a row for each launch, under a row of units. The details page has a row for each
// metric of each launch.

#include <cmath>

#include "base/text/text.h"
#include "storage/import/ncu/ncu_files.h"
#include "storage/import/smi/smi_text.h"

namespace gpuprof::storage {
namespace {

constexpr std::string_view kRawPageCommand =
    "ncu --import REPORT.ncu-rep --csv --page raw > FILE.csv";

/// A report has thousands of metrics, and analysis/kernels/ reads some of these.
bool is_kept_metric(std::string_view name) {
  if (contains_any(name, {".min", ".max"})) return false;
  for (const std::string_view prefix :
       {"launch__", "device__attribute_", "gpu__time_duration", "gpu__compute_memory_throughput",
        "gpu__dram_throughput", "dram__bytes", "dram__cycles_elapsed", "sm__throughput",
        "sm__cycles_elapsed", "smsp__cycles_elapsed", "sm__sass_thread_inst_executed_op_",
        "smsp__sass_thread_inst_executed_op_", "sm__ops_path_tensor_", "sm__pipe_tensor_cycles",
        "sm__warps_active", "sm__maximum_warps", "smsp__average_warps_issue_stalled_",
        "memory_l"}) {
    if (name.starts_with(prefix)) return true;
  }
  return false;
}

/// The details page has labels in place of names, unless the metrics were asked for by name.
std::string metric_of_label(const std::string& label, std::string_view unit) {
  static const std::map<std::string, std::string> kNames = {
      {"duration", "gpu__time_duration.sum"},
      {"compute (sm) throughput", "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
      {"compute (sm) [%]", "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
      {"memory [%]", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"},
      {"dram throughput", "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"},
      {"block size", "launch__block_size"},
      {"grid size", "launch__grid_size"},
      {"registers per thread", "launch__registers_per_thread"},
      {"static shared memory per block", "launch__shared_mem_per_block_static"},
      {"dynamic shared memory per block", "launch__shared_mem_per_block_dynamic"},
      {"# sms", "launch__sm_count"},
      {"theoretical occupancy", "sm__maximum_warps_per_active_cycle_pct"},
      {"achieved occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"}};
  if (label != "memory throughput") return value_or(kNames, label, label);
  return unit == "%" ? kNames.at("memory [%]") : "dram__bytes.sum.per_second";
}

/// Zero if it is no unit of time.
double seconds_in_unit(std::string_view unit) {
  static const std::map<std::string_view, double> kUnits = {
      {"ns", 1e-9}, {"nsecond", 1e-9}, {"us", 1e-6}, {"usecond", 1e-6},
      {"ms", 1e-3}, {"msecond", 1e-3}, {"s", 1},     {"second", 1}};
  return value_or(kUnits, unit);
}

/// "Gbyte/s" gives 1e9, and so do "Ghz" and "cycle/nsecond".
double scale_of_unit(std::string_view unit) {
  if (const size_t slash = unit.find('/'); slash != std::string_view::npos)
    return scale_of_unit(unit.substr(0, slash)) / scale_of_unit(unit.substr(slash + 1));
  if (seconds_in_unit(unit) != 0) return seconds_in_unit(unit);
  const bool has_prefix = unit.size() > 1 && is_one_of(to_lower(unit.substr(1)), {"byte", "hz"});
  const size_t power = has_prefix ? std::string_view("KMGTP").find(unit[0]) + 1 : 0;
  return std::pow(1000.0, static_cast<double>(power));
}

/// Nothing for the likes of "n/a". A spreadsheet writes large numbers as 1.56E+12.
std::optional<double> parse_metric(std::string text, char decimal_mark) {
  // Some locales part thousands with spaces or apostrophes.
  std::erase_if(text, [](char c) { return c == ' ' || c == '\'' || (c & 0x80) != 0; });
  text.resize(std::min(text.find('('), text.size()));
  const size_t e = std::min(text.find_first_of("eE"), text.size());
  const auto number = smi::parse_quantity(std::string_view(text).substr(0, e), decimal_mark);
  const auto power = e < text.size() ? parse_integer(text.substr(e + (text[e + 1] == '+' ? 2 : 1)))
                                     : std::optional<int64_t>(0);
  if (!number || !power || number->value < 0) return std::nullopt;
  const double value = number->value * std::pow(10.0, static_cast<double>(*power));
  return value < 1e30 ? std::optional(value) : std::nullopt;
}

class NcuCsvParser {
 public:
  explicit NcuCsvParser(const std::string& path) : path_(path) {}

  std::vector<KernelCounters> parse(std::string_view text) {
    for (size_t at = 0; at < text.size();) {
      const size_t end = std::min(text.find_first_of("\r\n", at), text.size());
      ++line_number_;
      read_line(text.substr(at, end - at));
      at = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
    }
    if (launches_.empty()) refuse(text);
    std::vector<KernelCounters> all;
    for (Launch& launch : launches_) all.push_back(finish(launch));
    if (std::ranges::all_of(all, [](auto& one) { return one.metrics.empty(); }))
      fail("{} has none of the metrics that gpuprof reads; collect them with ncu --set full",
           path_);
    return all;
  }

 private:
  /// It stays text until the whole file has shown which mark is the decimal one.
  struct Value {
    std::string metric;
    std::string unit;
    std::string text;
  };
  struct Launch {
    KernelCounters counters;
    std::vector<Value> values = {};
  };

  void read_line(std::string_view line) {
    if (line.starts_with("==") ||
        (contains_any(line, {"Kernel Name", "kernel name", "KERNEL NAME"}) && read_header(line)) ||
        header_.empty())
      return;
    cells_ = smi::split_line(line, separator_);
    const bool is_raw = !holds(header_, "metric name");
    if (!parse_metric(cell("id"), '.') || cell("kernel name").empty()) {
      const auto is_unit = [](const std::string& text) {
        return seconds_in_unit(text) != 0 ||
               is_one_of(text, {"%", "block", "inst", "byte", "register/thread"});
      };
      if (is_raw && units_.empty() && std::ranges::any_of(cells_, is_unit)) units_ = cells_;
      return;
    }
    // Only the details page's advice, which has no metric, can span lines.
    if (!is_raw && cell("metric name").empty()) return;
    const size_t needed = is_raw ? header_.size() : position_in(header_, "metric value") + 1;
    if (cells_.size() < needed || std::ranges::count(line, '"') % 2 != 0)
      fail("{} is cut off in line {}; save it again with {}", path_, line_number_, kRawPageCommand);
    if (is_raw && cells_.size() > needed && !cells_.back().empty())
      fail("{} has more cells in line {} than in its header; save it again with {}", path_,
           line_number_, kRawPageCommand);
    is_raw ? read_raw_row() : read_details_row();
  }

  /// Files that were joined have several.
  bool read_header(std::string_view line) {
    const char separator = smi::separator_of(line);
    smi::Cells names = smi::split_line(to_lower(line), separator);
    if (!holds(names, "kernel name") || !holds(names, "id")) return false;
    header_ = std::move(names);
    separator_ = separator;
    kept_.clear();
    for (size_t i = 0; i < header_.size(); ++i) {
      if (is_kept_metric(header_[i])) kept_.push_back(i);
    }
    units_.clear();
    launch_numbers_.clear();
    return true;
  }

  std::string cell(std::string_view column) const {
    const size_t at = position_in(header_, column);
    return at < std::min(header_.size(), cells_.size()) ? cells_[at] : "";
  }

  void add_launch() {
    KernelCounters counters{.file = path_, .name = cell("kernel name"), .gpu = {}, .metrics = {}};
    counters.gpu.name = cell("device__attribute_display_name");
    // A spreadsheet makes 8 of 8.0, and may write 8,6.
    const int64_t capability =
        std::lround(10 * std::min(parse_metric(cell("cc"), '.').value_or(0), 100.0));
    counters.gpu.compute_major = capability / 10;
    counters.gpu.compute_minor = capability % 10;
    launches_.push_back({std::move(counters)});
  }

  void add_value(Launch& launch, Value value) {
    if (value.metric == "gpu__time_duration.sum" && seconds_in_unit(value.unit) == 0)
      fail("{} does not give the unit of the duration in line {}; save it again with {}", path_,
           line_number_, kRawPageCommand);
    if (const char mark = smi::decimal_mark_in(value.text, value.unit); mark != 0)
      comma_votes_ += mark == ',' ? 1 : -1;
    launch.values.push_back(std::move(value));
  }

  void read_raw_row() {
    add_launch();
    units_.resize(header_.size());
    for (const size_t i : kept_) add_value(launches_.back(), {header_[i], units_[i], cells_[i]});
  }

  void read_details_row() {
    const auto [entry, is_new] = launch_numbers_.try_emplace(
        cell("id") + " " + cell("process id") + " " + cell("kernel name"), launches_.size());
    if (is_new) add_launch();
    Launch& launch = launches_[entry->second];
    const std::string unit = cell("metric unit");
    const std::string metric = metric_of_label(to_lower(cell("metric name")), unit);
    if (metric == "device__attribute_display_name") launch.counters.gpu.name = cell("metric value");
    if (is_kept_metric(metric)) add_value(launch, {metric, unit, cell("metric value")});
  }

  KernelCounters finish(Launch& launch) const {
    KernelCounters counters = std::move(launch.counters);
    for (const Value& value : std::exchange(launch.values, {})) {
      const std::optional<double> number = parse_metric(value.text, comma_votes_ > 0 ? ',' : '.');
      if (!number) continue;
      double scaled = *number * scale_of_unit(value.unit);
      // 4,096 bytes are printed as 4.10 Kbyte, which would take one more unit of shared memory.
      if (value.unit == "Kbyte/block" && std::abs(std::remainder(scaled, 10)) < 1e-6)
        scaled = std::round(scaled / 16) * 16;
      const bool is_count =
          value.metric == "launch__grid_size" || value.metric.starts_with("device__attribute_max");
      if (is_count && scaled != std::floor(scaled))
        fail(
            "{} has {} for {}, and so mixes decimal marks with separators of thousands; save it "
            "again with {}",
            path_, value.text, value.metric, kRawPageCommand);
      counters.metrics[value.metric] = scaled;
    }
    describe_gpu(counters);
    return counters;
  }

  static void describe_gpu(KernelCounters& counters) {
    const auto attribute = [&](const std::string& name) {
      return counters.whole("device__attribute_" + name);
    };
    Gpu& gpu = counters.gpu;
    if (attribute("compute_capability_major") != 0) {
      gpu.compute_major = attribute("compute_capability_major");
      gpu.compute_minor = attribute("compute_capability_minor");
    }
    // A launch in a green context has fewer SMs than its GPU.
    gpu.sm_count = counters.whole("launch__sm_count");
    if (gpu.sm_count == 0) gpu.sm_count = attribute("multiprocessor_count");
    gpu.properties = {{"maxWarpsPerSm", attribute("max_warps_per_multiprocessor")},
                      {"maxBlocksPerSm", attribute("max_blocks_per_multiprocessor")},
                      {"maxRegistersPerSm", attribute("max_registers_per_multiprocessor")},
                      {"maxShmemPerSm", attribute("max_shared_memory_per_multiprocessor")}};
  }

  [[noreturn]] void refuse(std::string_view text) const {
    if (const std::string errors = ncu_errors(text); !errors.empty())
      fail("{} has no counters, since ncu failed: {}", path_, errors);
    if (!header_.empty() || contains(text, "No kernels were profiled"))
      fail("{} has no kernel's counters; check ncu's --kernel-name and --launch-skip", path_);
    fail("{} is not a report of Nsight Compute, nor the CSV of its raw or details page; use {}",
         path_, kRawPageCommand);
  }

  const std::string& path_;
  size_t line_number_ = 0;
  char separator_ = ',';
  int64_t comma_votes_ = 0;
  smi::Cells header_, units_, cells_;
  std::vector<size_t> kept_;
  std::map<std::string, size_t> launch_numbers_;
  std::vector<Launch> launches_;
};

}  // namespace

std::vector<KernelCounters> parse_ncu_csv(std::string_view text, const std::string& path) {
  return NcuCsvParser(path).parse(text);
}

}  // namespace gpuprof::storage
