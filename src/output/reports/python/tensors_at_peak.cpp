#include "analysis/core/statistics.h"
#include "analysis/pytorch/memory_peak.h"
#include "base/text/text.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

using analysis::MemoryPeak;

struct PeakFact {
  size_t peak;
  std::string_view what;
  int64_t bytes;
  std::optional<MemoryPeak::Share> share = std::nullopt;
};

std::vector<PeakFact> list_peak_facts(const std::vector<MemoryPeak>& peaks, bool is_selection) {
  std::vector<PeakFact> facts;
  for (size_t i = 0; i < peaks.size(); ++i) {
    const MemoryPeak& peak = peaks[i];
    facts.push_back({i, "peak", peak.allocated, peak.last});
    if (peak.reserved) facts.push_back({i, "reserved", *peak.reserved});
    if (peak.most_reserved > peak.reserved)
      facts.push_back({i, "most reserved", *peak.most_reserved});
    if (peak.earlier_bytes > 0)
      facts.push_back({i, is_selection ? "from outside the selection" : "from before the trace",
                       peak.earlier_bytes});
    for (const MemoryPeak::Share& share : peak.shares)
      facts.push_back({i, "alive", share.bytes, share});
  }
  return facts;
}

}  // namespace

Table memory_peak(const Analysis& analysis, const ReportOptions& /*options*/) {
  const std::vector<MemoryPeak> peaks = analysis::find_memory_peaks(analysis);
  const auto any = [&](auto test) { return shown_if(std::ranges::any_of(peaks, test)); };
  const std::vector<Column> columns = {
      for_people("Memory"),
      for_machines("Device", kId),
      {"PID", kId, 4, any([&](auto& peak) { return peak.process != peaks.front().process; })},
      {"Fact"},
      {"Bytes", kBytes},
      {"Peak (%)", kPercent, 1},
      {"Allocations", kCount, 3},
      for_machines("Time", kTimestamp),
      {"Phase", kText, 2},
      {"Module", kText, 0, analysis.modules().empty() ? Audience::kNobody : Audience::kPeople},
      for_machines("Module"),
      {"Operator", kText, 0, any([](auto& peak) { return !peak.last.called.empty(); })}};
  Table table = make_table(
      columns, list_peak_facts(peaks, analysis.trace().is_selection()),
      [peaks, &analysis](const PeakFact& fact, Row& row) {
        const Trace& trace = analysis.trace();
        const MemoryPeak& peak = peaks[fact.peak];
        if (peak.gpu == kNone<GpuId>) {
          row.add("Host", kMissing);
        } else {
          row.add(fmt::format("GPU {}", trace.gpus[peak.gpu].number), trace.gpus[peak.gpu].number);
        }
        row.add(known_pid(trace.processes[peak.process]), fact.what, fact.bytes,
                analysis::percent(fact.bytes, peak.allocated));
        const MemoryPeak::Share share = fact.share.value_or(MemoryPeak::Share{});
        row.add_if(fact.what == "alive", share.allocations);
        row.add_if(fact.what == "peak", peak.time);
        row.add(unless_empty(share.phase));
        if (const analysis::ModuleId module = share.work.module;
            module == kNone<analysis::ModuleId>) {
          row.add_missing(2);
        } else {
          row.add(analysis.modules().title(module), analysis.modules().path(module));
        }
        row.add(unless_empty(share.called));
      });
  if (peaks.empty() && is_left_out(analysis.trace(), kTensorMemory)) {
    table.note = "The selection has no allocations.";
  } else if (peaks.empty()) {
    table.note =
        "The trace has nothing from PyTorch's allocator. gpuprof profile --pytorch=memory records "
        "it, and so does torch.profiler with profile_memory=True.";
  } else if (std::ranges::any_of(peaks, [](auto& peak) { return peak.shares.empty(); })) {
    table.note =
        "The trace has no addresses, so it does not tell what was alive. Its peak counts from its "
        "start.";
  } else {
    table.note =
        "A peak's row names the allocation that reached it. Each other row names where its tensors "
        "were allocated.";
  }
  return table;
}

}  // namespace gpuprof::output::reports
