#include "analysis/tensorrt/layer_link.h"

#include <set>

#include "analysis/core/statistics.h"

namespace gpuprof::analysis {

LayerLink::LayerLink(const Analysis& analysis, const EngineInfo* engine)
    : trace_(analysis.trace()),
      infos_(trace_.strings.size(), nullptr),
      op_layers_(trace_.ops.size(), kNone<RangeId>) {
  if (engine != nullptr) {
    for (const StringId name : trace_.strings.ids())
      infos_[name] = engine->find(trace_.strings[name]);
  }
  const Launches& launches = analysis.launches();
  const RangeIndex& index = analysis.range_index();
  std::vector<RangeId> ranges;
  for (const OpId op : trace_.ops.ids()) {
    if (launches[op] == kNone<CallId>) continue;
    // Not Attribution: a layer launches on its own thread, and must not gain another thread's
    // copies.
    const Call& call = trace_.calls[launches[op]];
    ranges.clear();
    index.append_enclosing(call.thread, call.time, ranges);
    const auto layer = std::find_if(ranges.rbegin(), ranges.rend(),
                                    [this](RangeId range) { return is_layer(range); });
    if (layer != ranges.rend()) op_layers_[op] = *layer;
  }
}

bool LayerLink::is_layer(RangeId range) const {
  return info_of(range) != nullptr ||
         (trace_.strings[trace_.ranges[range].domain] == "TensorRT" &&
          !trace_.strings[trace_.ranges[range].name].starts_with("ExecutionContext::"));
}

LayerTotals total_layers(const Trace& trace, const LayerLink& link) {
  LayerTotals totals;
  DenseIndex<StringId> names;
  for (const RangeId range : trace.ranges.ids()) {
    if (link.is_layer(range)) names.insert(trace.ranges[range].name);
  }
  std::vector<GpuWork> work(names.size());
  totals.layers.resize(names.size());
  IdVector<RangeId, Nanos> run_times(trace.ranges.size());
  std::set<std::pair<uint32_t, StringId>> seen_kernels;
  for (const OpId id : trace.ops.ids()) {
    const GpuOp& op = trace.ops[id];
    const RangeId range = link.layer_of(id);
    if (range == kNone<RangeId>) {
      totals.outside.add(trace, op);
      continue;
    }
    const uint32_t layer = names.insert(trace.ranges[range].name);
    work[layer].add(trace, op);
    add_to(run_times[range], op.time.duration());
    if (op.kind == OpKind::kKernel && seen_kernels.insert({layer, op.name}).second)
      totals.layers[layer].kernels.push_back(id);
  }

  Samples samples;
  std::vector<int64_t> runs(names.size());
  for (const RangeId range : trace.ranges.ids()) {
    if (!link.is_layer(range)) continue;
    const uint32_t layer = names.insert(trace.ranges[range].name);
    ++runs[layer];
    // A run that is captured into a graph launches nothing, and would pull the mean down.
    if (run_times[range] > Nanos{} || work[layer].time == Nanos{})
      samples.add(layer, run_times[range].count());
  }
  const std::vector<Summary> summaries = samples.summaries(names.size());
  // Without CUDA tracing, or where a graph replays them, the layers' times are unknown, not zero.
  const bool is_timed =
      std::ranges::any_of(work, [](const GpuWork& one) { return one.time > Nanos{}; });
  for (size_t i = 0; i < names.size(); ++i) {
    LayerWork& layer = totals.layers[i];
    layer.time = {std::string(trace.strings[names[i]]), runs[i]};
    if (!is_timed) continue;
    layer.time.total = work[i].time;
    layer.time.mean = summaries[i].mean;
    layer.time.median = summaries[i].median;
    layer.work = work[i];
  }
  return totals;
}

}  // namespace gpuprof::analysis
