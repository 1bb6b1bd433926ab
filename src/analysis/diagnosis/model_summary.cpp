#include "analysis/diagnosis/model_summary.h"

namespace gpuprof::analysis {
namespace {

Interval steady_interval(const Diagnosis& diagnosis) {
  if (diagnosis.steps)
    return {diagnosis.steps->timed().front().start, diagnosis.steps->timed().back().end};
  Interval time = Interval::nothing();
  for (const GpuAccount& gpu : diagnosis.gpus) time.include(gpu.use.span);
  if (diagnosis.host) time = {diagnosis.host->time.front().start, diagnosis.host->time.back().end};
  return time.clipped_to({diagnosis.steady_from, kTimeLimit});
}

Origin origin_on_host(const Analysis& analysis, const HostAccount& account) {
  CulpritSample culprits;
  for (const Interval time : account.steady) culprits.add({time, account.thread});
  return find_origin(analysis, culprits);
}

std::vector<Origin::Part> modules_on_gpus(const Analysis& analysis, const Diagnosis& diagnosis) {
  const Trace& trace = analysis.trace();
  const Modules& modules = analysis.modules();
  if (modules.empty()) return {};
  IdVector<ModuleId, Nanos> own(modules.tree.size());
  Nanos whole{};
  for (const OpId id : trace.ops.ids()) {
    const Interval time = trace.ops[id].time;
    if (time.start < diagnosis.steady_from) continue;
    add_to(whole, time.duration());
    if (modules.of_ops[id] != kNone<ModuleId>) add_to(own[modules.of_ops[id]], time.duration());
  }
  return mapped(heaviest_modules(modules, own, whole), [&](const auto& each) {
    return Origin::Part{each.title, percent(each.time.count(), whole.count()) / 100};
  });
}

std::vector<Origin::Line> lines_in_gaps(const Analysis& analysis, const Diagnosis& diagnosis) {
  if (!analysis.python().has_time()) return {};
  CulpritSample culprits;
  for (const GpuAccount& gpu : diagnosis.gpus) {
    for (const IdleStretch& stretch : gpu.idle) {
      if (stretch.time.start >= diagnosis.steady_from) culprits.add(culprit_of(stretch));
    }
  }
  return find_origin(analysis, culprits).lines;
}

}  // namespace

ModelSummary summarize_model(const Analysis& analysis, const Diagnosis& diagnosis) {
  ModelSummary summary;
  if (diagnosis.host) {
    Origin origin = origin_on_host(analysis, *diagnosis.host);
    summary.modules = std::move(origin.modules);
    summary.lines = std::move(origin.lines);
    const HostAccount& host = *diagnosis.host;
    summary.other_lines = lines_meanwhile(
        analysis, {host.thread}, difference_of(host.steady, host[HostPart::kImport]), false);
  } else {
    summary.modules = modules_on_gpus(analysis, diagnosis);
    summary.lines = lines_in_gaps(analysis, diagnosis);
  }
  // A selection's gaps hold work that it left out, which would count as time with no FLOPs.
  const bool has_gaps =
      diagnosis.host ? diagnosis.host->steady.size() > 1 : diagnosis.obstacle_to_replay.has_value();
  if (!has_gaps)
    summary.utilization = measure_flop_utilization(analysis, steady_interval(diagnosis));
  return summary;
}

}  // namespace gpuprof::analysis
