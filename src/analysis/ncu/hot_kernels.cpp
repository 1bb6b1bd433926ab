#include "analysis/ncu/hot_kernels.h"

#include <cmath>

namespace gpuprof::analysis {
namespace {

constexpr double kHotPercent = 80;

void choose_examples(const Trace& trace, const Launches& launches, const Diagnosis& diagnosis,
                     std::vector<HotKernel>& hot) {
  // Launched before the window, not steady, and how far from the median; within a tenth is as good
  // as any.
  std::vector<std::tuple<bool, bool, double>> best_scores(hot.size(), {true, true, HUGE_VAL});
  DenseIndex<StringId> names;
  for (const HotKernel& kernel : hot) names.insert(kernel.name);
  const Nanos steady_from = diagnosis.steps ? diagnosis.steps->steady_from() : Nanos::min();
  std::vector<OpId> ops;
  for (const GpuAccount& gpu : diagnosis.gpus) append(ops, gpu.ops);
  sort_by(ops, [&](OpId id) { return trace.ops[id].correlation; });
  for (const OpId id : ops) {
    const GpuOp& op = trace.ops[id];
    if (op.kind != OpKind::kKernel) continue;
    const std::optional<uint32_t> index = names.find(op.name);
    if (!index) continue;
    HotKernel& kernel = hot[*index];
    const double distance =
        std::abs(static_cast<double>(op.time.duration().count()) - kernel.time.median);
    const std::tuple score(launches[id] == kNone<CallId>, op.time.start < steady_from,
                           std::max(distance, kernel.time.median / 10));
    if (score >= best_scores[*index]) continue;
    best_scores[*index] = score;
    kernel.example = id;
    kernel.short_name = trace.kernels[op.row].short_name;
  }
}

}  // namespace

std::vector<HotKernel> find_hot_kernels(const Trace& trace, const Launches& launches,
                                        const Diagnosis& diagnosis) {
  DenseIndex<StringId> names;
  Samples durations;
  int64_t whole = 0;
  for (const GpuOp& op : trace.ops) {
    if (op.kind != OpKind::kKernel) continue;
    durations.add(names.insert(op.name), op.time.duration().count());
    add_to(whole, op.time.duration().count());
  }
  const std::vector<Summary> times = durations.summaries(names.size());

  std::vector<HotKernel> hot;
  int64_t covered = 0;
  for (const uint32_t i : ids_by(times.size(), [&](uint32_t name) { return -times[name].total; })) {
    if (whole == 0 || percent(covered, whole) >= kHotPercent) break;
    add_to(covered, times[i].total);
    const auto traits = infer_kernel_traits(trace.strings[names[i]]);
    hot.push_back({names[i], {}, times[i], percent(times[i].total, whole), traits});
  }
  choose_examples(trace, launches, diagnosis, hot);
  const auto examples = mapped(hot, [](const HotKernel& kernel) { return kernel.example; });
  std::vector<NcuCommand> commands = ncu_commands(trace, examples);
  for (size_t i = 0; i < hot.size(); ++i) hot[i].ncu = std::move(commands[i]);
  return hot;
}

}  // namespace gpuprof::analysis
