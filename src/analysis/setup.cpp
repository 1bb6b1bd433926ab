#include "analysis/setup.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"

namespace gpuprof {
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
    {"nvtx_domain_include", "--nvtx-domain-include", true},
    {"nvtx_domain_exclude", "--nvtx-domain-exclude", true},
});

/// Only the GPUs that worked count: the others in the machine change nothing.
void describe_gpus(const Trace& trace, Setup& setup) {
  IdVector<GpuId, char> is_used(trace.gpus.size());
  for (const GpuOp& op : trace.ops) is_used[trace.streams[op.stream].gpu] = 1;
  std::set<std::string> models;
  size_t count = 0;
  for (const GpuId id : is_used.ids()) {
    if (is_used[id] == 0) continue;
    ++count;
    if (!trace.gpus[id].name.empty()) models.insert(trace.gpus[id].name);
  }
  if (count > 0) setup["the number of GPUs"] = std::to_string(count);
  if (!models.empty()) setup["the GPU"] = join({models.begin(), models.end()}, ", ");
}

}  // namespace

Setup describe_setup(const Trace& trace) {
  std::map<std::string, std::set<std::string>> values;
  for (const Recording& recording : trace.recordings) {
    const auto& settings = recording.settings;
    const auto origin = settings.find("converted_from");
    const std::string& recorder = origin == settings.end() ? recording.format : origin->second;
    values["the recorder"].insert(recorder);
    for (const SetupSetting& setting : kSetupSettings) {
      if (const auto found = settings.find(setting.key); found != settings.end()) {
        values[setting.label].insert(found->second);
      } else if (setting.is_optional_flag && recorder == "gpuprof") {
        values[setting.label].insert("none");
      }
    }
  }
  Setup setup;
  for (const auto& [label, all] : values) setup[label] = join({all.begin(), all.end()}, ", ");
  describe_gpus(trace, setup);
  return setup;
}

std::vector<std::string> setup_differences(const Setup& base, const Setup& next) {
  std::vector<std::string> sentences;
  for (const auto& [label, before] : base) {
    const auto after = next.find(label);
    if (after != next.end() && after->second != before)
      sentences.push_back(fmt::format("{} differs: {}, then {}", label, before, after->second));
  }
  return sentences;
}

}  // namespace gpuprof
