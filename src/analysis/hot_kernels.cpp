#include "analysis/hot_kernels.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/ordering.h"
#include "base/text.h"
#include "trace/names.h"

namespace gpuprof {
namespace {

constexpr double kHotPercent = 80;

/// The stored command is quoted again word by word, since a file can hold anything.
std::string ncu_command(const Trace& trace, const GpuOp& op, StringId short_name,
                        int64_t earlier_launches) {
  const Recording& recording = trace.recordings[trace.processes[trace.process_id(op)].recording];
  std::string_view name = trace.strings[short_name];
  // nsys cuts some short names, which ncu would then not find.
  if (name.ends_with("...")) name = kernel_base_name(trace.strings[op.name]);
  std::vector<std::string> words = {"ncu",
                                    "--set",
                                    "full",
                                    fmt::format("--kernel-name={}", name),
                                    "--launch-skip",
                                    std::to_string(earlier_launches),
                                    "--launch-count",
                                    "1"};
  std::vector<std::string> program = split_shell_words(recording.command);
  if (program.empty()) program = {"PROGRAM"};
  if (program.front().starts_with('-')) program.front().insert(0, "./");
  words.insert(words.end(), program.begin(), program.end());
  for (std::string& word : words) word = shell_quote(word);
  return join(words, " ");
}

/// ncu counts launches by the function's own name, whatever its template arguments.
void choose_examples(const Trace& trace, const Diagnosis& diagnosis, std::vector<HotKernel>& hot) {
  struct Choice {
    /// Not steady, and how far from the median; within a tenth is as good as any.
    std::pair<bool, double> flaws{true, HUGE_VAL};
    int64_t earlier_launches = 0;
  };
  DenseIndex<StringId> names;
  for (const HotKernel& kernel : hot) names.insert(kernel.name);
  std::vector<Choice> choices(hot.size());
  DenseMap<std::array<uint32_t, 2>, int64_t> launches;
  const Nanos steady_from = diagnosis.steps ? diagnosis.steps->steady_from() : Nanos::min();
  std::vector<OpId> ops;
  for (const GpuAccount& gpu : diagnosis.gpus)
    ops.insert(ops.end(), gpu.ops.begin(), gpu.ops.end());
  sort_nearly_sorted(
      ops, [&](OpId a, OpId b) { return trace.ops[a].correlation < trace.ops[b].correlation; });
  for (const OpId id : ops) {
    const GpuOp& op = trace.ops[id];
    if (op.kind != OpKind::kKernel) continue;
    const StringId short_name = trace.kernels[op.detail].short_name;
    const int64_t earlier = launches[{index_of(trace.process_id(op)), index_of(short_name)}]++;
    const std::optional<uint32_t> index = names.find(op.name);
    if (!index) continue;
    HotKernel& kernel = hot[*index];
    const double distance =
        std::abs(static_cast<double>(op.time.duration().count()) - kernel.time.median);
    const std::pair flaws(op.time.start < steady_from, std::max(distance, kernel.time.median / 10));
    if (flaws >= choices[*index].flaws) continue;
    choices[*index] = {flaws, earlier};
    kernel.example = id;
    kernel.short_name = short_name;
  }
  for (size_t i = 0; i < hot.size(); ++i)
    hot[i].ncu_command = ncu_command(trace, trace.ops[hot[i].example], hot[i].short_name,
                                     choices[i].earlier_launches);
}

}  // namespace

std::vector<HotKernel> find_hot_kernels(const Trace& trace, const Diagnosis& diagnosis) {
  DenseIndex<StringId> names;
  Samples durations;
  int64_t whole = 0;
  for (const GpuOp& op : trace.ops) {
    if (op.kind != OpKind::kKernel) continue;
    durations.add(names.insert(op.name), op.time.duration().count());
    whole = saturating_sum(whole, op.time.duration().count());
  }
  const std::vector<Summary> times = durations.summaries(names.size());

  std::vector<HotKernel> hot;
  int64_t covered = 0;
  for (const uint32_t i : sorted_ids(
           times.size(), [&](uint32_t a, uint32_t b) { return times[a].total > times[b].total; })) {
    if (whole == 0 || percent(covered, whole) >= kHotPercent) break;
    covered = saturating_sum(covered, times[i].total);
    hot.push_back({names[i],
                   {},
                   times[i],
                   percent(times[i].total, whole),
                   infer_kernel_traits(trace.strings[names[i]])});
  }
  choose_examples(trace, diagnosis, hot);
  return hot;
}

}  // namespace gpuprof
