#include "analysis/ncu/hot_kernels.h"

#include <cmath>

namespace gpuprof::analysis {
namespace {

constexpr double kHotPercent = 80;

/// The name, and for a graph its id.
using HotKey = std::array<uint32_t, 2>;

HotKey hot_key(const Trace& trace, const GpuOp& op) {
  return {index_of(op.name), op.kind == OpKind::kGraph ? trace.graphs[op.row].graph : UINT32_MAX};
}

void choose_examples(const Trace& trace, const Launches& launches, const Diagnosis& diagnosis,
                     std::vector<HotKernel>& hot) {
  // Launched before the window, not steady, and how far from the median; within a tenth is as good
  // as any.
  std::vector<std::tuple<bool, bool, double>> best_scores(hot.size(), {true, true, HUGE_VAL});
  DenseIndex<HotKey> names;
  for (const HotKernel& kernel : hot)
    names.insert({index_of(kernel.name), kernel.graph.value_or(UINT32_MAX)});
  const Nanos steady_from = diagnosis.steady_from;
  std::vector<OpId> ops;
  for (const GpuAccount& gpu : diagnosis.gpus) append(ops, gpu.ops);
  sort_by(ops, [&](OpId id) { return trace.ops[id].correlation; });
  for (const OpId id : ops) {
    const GpuOp& op = trace.ops[id];
    if (op.is_transfer()) continue;
    const std::optional<uint32_t> index = names.find(hot_key(trace, op));
    if (!index) continue;
    HotKernel& kernel = hot[*index];
    const double distance =
        std::abs(static_cast<double>(op.time.duration().count()) - kernel.time.median);
    const std::tuple score(launches[id] == kNone<CallId>, op.time.start < steady_from,
                           std::max(distance, kernel.time.median / 10));
    if (score >= best_scores[*index]) continue;
    best_scores[*index] = score;
    kernel.example = id;
    kernel.short_name = kernel.graph ? op.name : trace.kernels[op.row].short_name;
  }
}

}  // namespace

std::vector<HotKernel> find_hot_kernels(const Trace& trace, const Launches& launches,
                                        const Diagnosis& diagnosis) {
  DenseIndex<HotKey> names;
  Samples durations;
  int64_t whole = 0;
  for (const GpuOp& op : trace.ops) {
    if (op.is_transfer()) continue;
    durations.add(names.insert(hot_key(trace, op)), op.time.duration().count());
    add_to(whole, op.time.duration().count());
  }
  const std::vector<Summary> times = durations.summaries(names.size());

  std::vector<HotKernel> hot;
  int64_t covered = 0;
  for (const uint32_t i : ids_by(times.size(), [&](uint32_t name) { return -times[name].total; })) {
    if (whole == 0 || percent(covered, whole) >= kHotPercent) break;
    add_to(covered, times[i].total);
    const auto name = id_at<StringId>(names[i][0]);
    KernelTraits traits = infer_kernel_traits(trace.strings[name]);
    if (trace.communicates(name)) traits.kind = "communication";
    hot.push_back({name, {}, times[i], percent(times[i].total, whole), traits});
    if (names[i][1] != UINT32_MAX) hot.back().graph = names[i][1];
  }
  choose_examples(trace, launches, diagnosis, hot);
  std::vector<OpId> examples;
  for (const HotKernel& kernel : hot) {
    if (!kernel.graph) examples.push_back(kernel.example);
  }
  std::vector<NcuCommand> commands = ncu_commands(trace, examples);
  auto command = commands.begin();
  for (HotKernel& kernel : hot) {
    if (kernel.graph)
      kernel.ncu.notes = {
          "It was traced as a whole; record with --cuda-graph-trace=node to see its kernels."};
    else
      kernel.ncu = std::move(*command++);
  }
  return hot;
}

}  // namespace gpuprof::analysis
