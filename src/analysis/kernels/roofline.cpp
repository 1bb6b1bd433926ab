#include "analysis/kernels/roofline.h"

#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

using Measured = std::optional<double>;

Measured product_of(Measured a, Measured b) { return a && b ? Measured(*a * *b) : std::nullopt; }

/// Operations of one precision in a second.
struct ArithmeticRate {
  std::string precision;
  double reached = 0;
  Measured peak;

  double share() const { return peak > 0 ? reached / peak.value_or(1) : 0; }
};

class RateReader {
 public:
  explicit RateReader(const KernelCounters& counters) : counters_(counters) {}

  /// ncu's sections give rates, and those who name their metrics mostly ask for totals.
  Measured per_second(const std::string& counter) const {
    if (const Measured rate = counters_.find(counter + ".sum.per_second")) return rate;
    if (const Measured rate =
            product_of(counters_.find(counter + ".sum.per_cycle_elapsed"), clock()))
      return rate;
    const double seconds = counters_.seconds().value_or(0);
    return seconds > 0 ? product_of(counters_.find(counter + ".sum"), 1 / seconds) : std::nullopt;
  }

  /// `letter` is d, f or h. An instruction of half precision works on two values.
  std::optional<ArithmeticRate> plain(char letter, const char* precision) const {
    const auto counter = [&](const char* unit, const char* operation) {
      return fmt::format("{}__sass_thread_inst_executed_op_{}{}_pred_on", unit, letter, operation);
    };
    const auto rate = [&](const char* operation) {
      const Measured found = per_second(counter("smsp", operation));
      return found ? found : per_second(counter("sm", operation));
    };
    const Measured fma = rate("fma");
    const Measured add = rate("add");
    const Measured multiply = rate("mul");
    // Some chips have no counters for the other two in half precision.
    if (!fma || (letter != 'h' && (!add || !multiply))) return std::nullopt;
    const double values = letter == 'h' ? 2 : 1;
    return ArithmeticRate{precision, values * (2 * *fma + add.value_or(0) + multiply.value_or(0)),
                          product_of(peak(counter("sm", "fma")), 2 * values)};
  }

  /// By the type of the operands. Newer chips count the same operations by instruction, by sparsity
  /// and in total, so the largest count of a type stands for it.
  std::map<std::string, ArithmeticRate> tensor() const {
    std::map<std::string, ArithmeticRate> by_type;
    for (const auto& [name, value] : counters_.metrics) {
      const size_t source = name.find("_src_");
      if (!name.starts_with("sm__ops_path_tensor_") || source == std::string::npos) continue;
      const std::string counter = name.substr(0, name.find('.'));
      std::string type = counter.substr(std::min(source + 5, counter.size()));
      type.resize(std::min({type.find("_dst"), type.find("_sparsity"), type.size()}));
      if (type == "fp16_bf16_tf32") continue;
      const ArithmeticRate rate{precision_of(type), per_second(counter).value_or(0), peak(counter)};
      ArithmeticRate& kept = by_type[type];
      // A total's peak is that of sparse operands.
      if (rate.reached > kept.reached * 1.001 ||
          (rate.reached > kept.reached * 0.999 && rate.share() > kept.share()))
        kept = rate;
    }
    return by_type;
  }

 private:
  static std::string precision_of(std::string type) {
    for (char& c : type) c = c == '_' ? '/' : static_cast<char>(std::toupper(c));
    return type + " tensor";
  }

  Measured clock() const {
    const Measured hertz = counters_.find("smsp__cycles_elapsed.avg.per_second");
    return hertz ? hertz : counters_.find("sm__cycles_elapsed.avg.per_second");
  }
  Measured peak(const std::string& counter) const {
    return product_of(counters_.find(counter + ".sum.peak_sustained"), clock());
  }

  const KernelCounters& counters_;
};

void add_arithmetic(const KernelCounters& counters, Roofline& roofline) {
  const RateReader reader(counters);
  std::vector<ArithmeticRate> rates;
  std::vector<std::string> uncounted;
  bool explains_tensor_pipe = false;
  for (const auto& [letter, precision] : {std::pair('f', "FP32"), {'d', "FP64"}, {'h', "FP16"}}) {
    const std::optional<ArithmeticRate> rate = reader.plain(letter, precision);
    if (rate) rates.push_back(*rate);
    if (!rate) uncounted.emplace_back(precision);
    // Some chips run plain half precision in that pipe.
    explains_tensor_pipe |= letter == 'h' && rate && rate->reached > 0;
  }
  if (rates.empty()) {
    roofline.note = "no roofline in the report";
    return;
  }
  for (const auto& [type, rate] : reader.tensor()) {
    explains_tensor_pipe |= rate.reached > 0;
    if (!type.starts_with("int") && rate.reached > 0) rates.push_back(rate);
  }
  const double tensor_percent =
      value_or(counters.metrics, "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed");
  if (tensor_percent >= 0.5 && !explains_tensor_pipe) {
    roofline.note = "the report does not count its tensor operations";
    return;
  }
  double total = 0;
  for (const ArithmeticRate& rate : rates) total += rate.reached;
  roofline.flops_per_second = total;
  const std::string left_out = join(uncounted, " and ") + " not counted";
  if (total == 0) {
    roofline.note =
        "no floating-point operations" + (uncounted.empty() ? "" : " (" + left_out + ")");
    return;
  }
  // The usual report has no FP16, and the usual kernel does not use it beside another precision.
  if (!uncounted.empty() && uncounted.front() != "FP16") roofline.note = left_out;
  const ArithmeticRate& nearest = *std::ranges::max_element(
      rates, {}, [](const ArithmeticRate& rate) { return std::pair(rate.share(), rate.reached); });
  roofline.precision = nearest.precision;
  roofline.peak_flops_per_second = nearest.peak;
}

}  // namespace

std::optional<double> Roofline::flops_per_byte() const {
  if (!flops_per_second || !bytes_per_second || *bytes_per_second == 0) return std::nullopt;
  return *flops_per_second / *bytes_per_second;
}

std::optional<std::string_view> Roofline::bound() const {
  if (!compute_percent || !memory_percent) return std::nullopt;
  if (std::max(*compute_percent, *memory_percent) < kBusyPercent) return "latency";
  return *compute_percent > *memory_percent ? "compute" : "memory";
}

Roofline roofline_of(const KernelCounters& counters) {
  Roofline roofline;
  roofline.compute_percent = counters.find("sm__throughput.avg.pct_of_peak_sustained_elapsed");
  roofline.memory_percent =
      counters.find("gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed");
  const RateReader reader(counters);
  roofline.bytes_per_second = reader.per_second("dram__bytes");
  const Measured read = reader.per_second("dram__bytes_read");
  const Measured written = reader.per_second("dram__bytes_write");
  if (!roofline.bytes_per_second && read && written) roofline.bytes_per_second = *read + *written;
  roofline.peak_bytes_per_second = product_of(counters.find("dram__bytes.sum.peak_sustained"),
                                              counters.find("dram__cycles_elapsed.avg.per_second"));
  add_arithmetic(counters, roofline);
  if (roofline.note.empty() && !roofline.flops_per_byte())
    roofline.note = roofline.bytes_per_second ? "no DRAM traffic" : "DRAM traffic not counted";
  return roofline;
}

}  // namespace gpuprof::analysis
