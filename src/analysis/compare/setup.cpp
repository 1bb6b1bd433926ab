#include "analysis/compare/setup.h"

#include <fmt/ranges.h>

#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

struct SetupSetting {
  const char* key;
  const char* label;
  /// gpuprof writes it only when its flag was given.
  bool is_optional_flag = false;
};

constexpr auto kSetupSettings = std::to_array<SetupSetting>({
    {"driver_version", "the driver"},
    {"cuda_driver_version", "the driver's CUDA version"},
    {"cuda_runtime_version", "the CUDA runtime"},
    {"cupti_version", "the CUPTI version"},
    {"nsys_version", "the nsys version"},
    {"trace", "--trace"},
    {"cuda_graph_trace", "--cuda-graph-trace"},
    {"cuda_trace_all_apis", "--cuda-trace-all-apis"},
    {"sample", "--sample", true},
    {"sampling_frequency", "--sampling-frequency"},
    {"cudabacktrace", "--cudabacktrace", true},
    {"nvtx_domain_include", "--nvtx-domain-include", true},
    {"nvtx_domain_exclude", "--nvtx-domain-exclude", true},
});

/// Only the GPUs that worked count: the others in the machine change nothing.
void describe_gpus(const Trace& trace, Setup& setup) {
  std::set<GpuId> used;
  for (const GpuOp& op : trace.ops) used.insert(trace.gpu_of(op));
  std::set<std::string> models;
  for (const GpuId id : used) models.insert(trace.gpus[id].name);
  models.erase("");
  if (!used.empty()) setup.facts["the number of GPUs"] = std::to_string(used.size());
  if (!models.empty()) setup.facts["the GPU"] = join({models.begin(), models.end()}, ", ");
}

void describe_pairs(const Recording& recording, Setup& setup) {
  for (const GpuLink& link : recording.topology) {
    Setup::Pair& pair = setup.pairs[std::minmax(link.from, link.to)];
    if (!link.connection.empty()) pair.connections.insert(link.connection);
    if (!link.refusal().empty()) pair.refusals.emplace(link.refusal());
    pair.is_access_known |= link.allows_p2p() || !link.refusal().empty();
  }
}

/// A change, as the words before and after the pairs that it befell.
using PairChange = std::pair<std::string, std::string>;

std::vector<PairChange> changes_between(const Setup::Pair& before, const Setup::Pair& after) {
  std::vector<PairChange> changes;
  if (before.is_access_known && after.is_access_known &&
      before.refusals.empty() != after.refusals.empty()) {
    const bool is_lost = !after.refusals.empty();
    changes.emplace_back(is_lost ? "peer access was lost" : "peer access was gained",
                         is_lost ? fmt::format(": {}", explain_p2p(*after.refusals.begin())) : "");
  }
  if (!before.connections.empty() && !after.connections.empty() &&
      before.connections != after.connections)
    changes.emplace_back("the connection differs",
                         fmt::format(": {}, then {}", fmt::join(before.connections, " and "),
                                     fmt::join(after.connections, " and ")));
  return changes;
}

void add_topology_differences(const Setup& base, const Setup& next,
                              std::vector<std::string>& sentences) {
  std::map<PairChange, std::vector<std::string>> pairs_by_change;
  for (const auto& [gpus, before] : base.pairs) {
    for (const PairChange& change : changes_between(before, value_or(next.pairs, gpus)))
      pairs_by_change[change].push_back(fmt::format("GPU{}-GPU{}", gpus.first, gpus.second));
  }
  constexpr size_t kMostNamed = 4;
  for (auto& [change, pairs] : pairs_by_change) {
    const size_t count = pairs.size();
    pairs.resize(std::min(count, kMostNamed));
    std::string which = join(pairs, ", ");
    if (count > kMostNamed) {
      which = count == std::max(base.pairs.size(), next.pairs.size())
                  ? fmt::format("all {} pairs of GPUs", count)
                  : fmt::format("{} and {}", which, counted(count - kMostNamed, "more pair"));
    }
    sentences.push_back(fmt::format("{} for {}{}", change.first, which, change.second));
  }
}

std::optional<WorkingClock> overall_clock(const Trace& trace) {
  if (trace.gpu_metrics.empty()) return std::nullopt;
  IdVector<GpuId, std::vector<Interval>> work(trace.gpus.size());
  for (const GpuOp& op : trace.ops) work[trace.gpu_of(op)].push_back(op.time);
  WorkingClock sum;
  double count = 0;
  for (const GpuId gpu : work.ids()) {
    const std::optional<WorkingClock> clock =
        working_clock(trace, gpu, union_of(std::move(work[gpu])));
    if (!clock) continue;
    sum = {sum.mean + clock->mean, sum.low + clock->low, sum.high + clock->high};
    ++count;
  }
  if (count == 0) return std::nullopt;
  return WorkingClock{sum.mean / count, sum.low / count, sum.high / count};
}

void add_clock_differences(const Setup& base, const Setup& next,
                           std::vector<std::string>& sentences) {
  constexpr double kLeastDifference = 0.02;
  if (base.clock && next.clock &&
      std::abs(next.clock->mean - base.clock->mean) > kLeastDifference * base.clock->mean)
    sentences.push_back(
        fmt::format("the SM clock differs: {:.0f} MHz, then {:.0f} MHz; kernel times follow it",
                    base.clock->mean, next.clock->mean));
  for (const Setup* setup : {&base, &next}) {
    if (setup->clock && setup->clock->is_unstable())
      sentences.push_back(
          fmt::format("the SM clock of the {} run moved between {:.0f} and {:.0f} MHz; lock it to "
                      "compare kernels",
                      setup == &base ? "base" : "new", setup->clock->low, setup->clock->high));
  }
}

}  // namespace

Setup describe_setup(const Trace& trace) {
  std::map<std::string, std::set<std::string>> values;
  for (const Recording& recording : trace.recordings) {
    const std::string recorder = value_or(recording.settings, "converted_from", recording.format);
    values["the recorder"].insert(recorder);
    const auto note = [&](const SetupSetting& setting) {
      if (const std::string* value = find_value(recording.settings, setting.key)) {
        values[setting.label].insert(*value);
      } else if (setting.is_optional_flag && recorder == "gpuprof") {
        values[setting.label].insert("none");
      }
    };
    for (const SetupSetting& setting : kSetupSettings) note(setting);
    for (const Kind* kind : kKinds) {
      if (!kind->flag.name.empty())
        note({kind->flag.setting().c_str(), kind->flag.name.data(), true});
    }
  }
  Setup setup;
  for (const auto& [label, all] : values) setup.facts[label] = join({all.begin(), all.end()}, ", ");
  describe_gpus(trace, setup);
  setup.clock = overall_clock(trace);
  for (const Recording& recording : trace.recordings) describe_pairs(recording, setup);
  return setup;
}

std::vector<std::string> setup_differences(const Setup& base, const Setup& next) {
  std::vector<std::string> sentences;
  for (const auto& [label, before] : base.facts) {
    if (const std::string after = value_or(next.facts, label, before); after != before)
      sentences.push_back(fmt::format("{} differs: {}, then {}", label, before, after));
  }
  add_topology_differences(base, next, sentences);
  add_clock_differences(base, next, sentences);
  return sentences;
}

}  // namespace gpuprof::analysis
