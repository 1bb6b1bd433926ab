// The flags of TraceInput, and how their values are read.

#include <charconv>
#include <cmath>

#include "base/text/text.h"
#include "cli/flags/trace_input.h"

namespace gpuprof::cli {
namespace {

Options::Setter adds_numbers(std::vector<int64_t>& numbers) {
  return [&numbers](const std::string& text) {
    for (const std::string& word : split(text + ",", ',')) {
      const std::optional<int64_t> number = parse_integer(word);
      if (!number) fail("'{}' is not a whole number", word);
      numbers.push_back(*number);
    }
  };
}

/// Names can hold commas, so these flags are repeated instead.
Options::Setter adds_name(std::vector<std::string>& names) {
  return [&names](const std::string& name) { names.push_back(name); };
}

analysis::Selection::WarmUp parse_warm_up(const std::string& text) {
  const size_t colon = text.rfind(':');
  const int64_t count = parse_integer(text.substr(colon + 1)).value_or(-1);
  if (count < 0) fail("'{}' has no count; write it like 'step *:3', or 3 with --region", text);
  return {colon == std::string::npos ? "" : text.substr(0, colon), static_cast<size_t>(count)};
}

std::optional<double> positive_number(std::string_view text) {
  double value = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  return end == text.data() + text.size() && value > 0 && std::isfinite(value)
             ? std::optional(value)
             : std::nullopt;
}

analysis::Selection::Slowest parse_slowest(const std::string& text) {
  if (parse_integer(text) > 0) return {*positive_number(text), false};
  if (text.ends_with('%')) {
    const std::optional<double> share = positive_number(text.substr(0, text.size() - 1));
    if (share && *share <= 100) return {*share, true};
  }
  fail("'{}' is neither a share, such as 1%, nor a count, such as 10", text);
}

Options::Setter sets_peak(double& peak, double unit) {
  return [&peak, unit](const std::string& text) {
    const std::optional<double> value = positive_number(text);
    if (!value) fail("'{}' is not a number above zero; write it with no unit", text);
    peak = *value * unit;
  };
}

/// As nsys takes it: "1s250ms", "-2e3" or "5usec". A bare number is nanoseconds.
Nanos parse_nsys_time(std::string_view text) {
  Nanos sum{};
  while (!text.empty()) {
    const bool is_negative = text.starts_with('-');
    if (is_negative || text.starts_with('+')) text.remove_prefix(1);
    double number = 0;
    const size_t digits =
        std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data();
    const size_t end =
        std::find_if_not(text.begin() + digits, text.end(), is_letter) - text.begin();
    std::string part(text.substr(0, digits == 0 ? text.size() : end));
    if (part.ends_with("sec")) part.resize(part.size() - 2);
    if (part.ends_with("hour")) part.resize(part.size() - 3);
    add_to(sum, (is_negative ? -1 : 1) * parse_duration(part, Nanos(1)));
    text.remove_prefix(end);
  }
  return sum;
}

}  // namespace

void TraceInput::declare(Options& options, const std::string& last_argument) {
  const bool has_last = !last_argument.empty();
  options.positional(has_last ? last_argument : "TRACE", paths_, has_last ? 1 : 0, 0,
                     std::string(has_last ? "After the traces" : "Traces, or a folder of them") +
                         " (default: the newest trace in this folder)");
  declare_selection(options);

  options.flag("--fold-numbers",
               "Count 'step 1', 'step 2'... as one region, 'step #' (default: only on a terminal)",
               false, [this](std::optional<bool> folds) {
                 folds_as_told_ = true;
                 region_options_.fold_numbered_names = folds == true;
               });
}

void TraceInput::declare_selection(Options& options) {
  options.group("Selection");
  const auto sets = [this](Nanos& edge) {
    return [this, &edge](const std::string& text) {
      edge = parse_duration(text, std::chrono::seconds(1));
      has_own_window_ = true;
    };
  };
  options.parsed("--from", "TIME", "Events from this time on, such as 1.5s or 200ms",
                 sets(selection_.window.start));
  options.parsed("--to", "TIME", "Events up to this time", sets(selection_.window.end));
  options.parsed("--filter-time", "START/END", "The same as nsys spells it, such as 1s/1s250ms",
                 [this](const std::string& text) {
                   const std::vector<std::string> ends = split(text + "/", '/');
                   if (ends.size() != 2 || text == "/") fail("write it as START/END");
                   if (!ends[0].empty()) selection_.window.start = parse_nsys_time(ends[0]);
                   if (!ends[1].empty()) selection_.window.end = parse_nsys_time(ends[1]);
                   has_nsys_filter_ = true;
                 });
  options.parsed("--filter-nvtx", "NAME[@DOMAIN][/N]",
                 "Events during this range's first instance, or number N from 0, as in nsys",
                 [this](const std::string& text) {
                   if (text.empty()) fail("name a range");
                   selection_.window_range = text;
                   has_nsys_filter_ = true;
                 });
  options.parsed("--region", "NAME",
                 "What these NVTX ranges hold or launched; * and ? match anything",
                 adds_name(selection_.regions));
  options.parsed("--skip-first", "[REGION:]N",
                 "Leave out warm-up: all up to the end of the region's Nth instance",
                 selection_.warm_up, parse_warm_up);
  options.parsed("--slowest", "P%|N",
                 "The longest instances of --region, or of the range that repeats, such as 1%",
                 selection_.slowest, parse_slowest);
  options.list("--process", selection_.processes, "PID|NAME,...", "These processes");
  options.parsed("--rank", "N,...", "These ranks", adds_numbers(selection_.ranks));
  options.parsed("--device", "N,...", "Work on these GPUs", adds_numbers(selection_.devices));
  options.parsed("--stream", "N,...", "Work on these streams", adds_numbers(selection_.streams));
  options.parsed("--kernel", "TEXT", "Kernels whose names hold this text, or match it with * and ?",
                 adds_name(selection_.kernels));
  options.list("--query-gpu", import_options_.smi_fields, "FIELD,...",
               "The fields of an nvidia-smi log that has no header");
  options.flag("--same-thread", region_options_.same_thread,
               "Give a launch the ranges of its own thread only, as nsys does");
  options.parsed("--communication", "TEXT",
                 "Also count kernels as communication, named as for --kernel",
                 adds_name(communication_));
}

void TraceInput::declare_step(Options& options) {
  options.text("--step", region_options_.step, "REGION",
               "The ranges that are the steps (default: looked for)");
}

void TraceInput::declare_counters(Options& options) {
  takes_counters_ = true;
  options.parsed("--counters", "FILE",
                 "A report of Nsight Compute, or its CSV, to join to the trace or read alone",
                 adds_name(counter_paths_));
}

void TraceInput::declare_peaks(Options& options) {
  options.parsed("--peak-tflops", "N",
                 "One GPU's peak TFLOP/s (default: its data sheet's, by type)",
                 sets_peak(region_options_.peaks.flops, 1e12));
  options.parsed("--peak-bandwidth", "GB/S", "One GPU's peak memory bandwidth, in GB/s",
                 sets_peak(region_options_.peaks.bytes, 1e9));
}

void TraceInput::declare_gpu_idle(Options& options) {
  options.flag("--gpu-idle", selection_.while_gpu_idle,
               "Only what the host did in the gaps between GPU work");
}

}  // namespace gpuprof::cli
