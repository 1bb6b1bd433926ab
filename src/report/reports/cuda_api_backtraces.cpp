// The CUDA calls that have a stack, summed by where they were called from.

#include <algorithm>
#include <memory>

#include "analysis/cpu_profile.h"
#include "analysis/idle_selection.h"
#include "base/text.h"
#include "report/registry.h"
#include "report/summary_table.h"
#include "trace/names.h"

namespace gpuprof::reports {
namespace {

/// Every stack starts in these, so they do not tell one call from another.
bool is_cuda_or_profiler(const CpuFunction& function, std::string_view call) {
  return contains(function.name, call) ||
         contains_any(function.module_name(),
                      {"libcuda.", "libcudart", "libcupti", "libgpuprof", "libToolsInjection"});
}

struct CallSites {
  StringPool texts;
  /// For each whole stack's text, the few callers that people see.
  DenseMap<StringId, StringId> nearest_callers;

  StringId add(const CpuProfile& profile, const CpuProfile::Path& path, std::string_view call) {
    constexpr size_t kCallersShown = 4;
    constexpr size_t kNameWidth = 40;
    std::vector<std::string> all;
    std::vector<std::string> nearest;
    for (const FunctionId id : path.functions) {
      const CpuFunction& function = profile.functions[id];
      all.push_back(function.name);
      if (nearest.empty() ? !is_cuda_or_profiler(function, call) : nearest.size() < kCallersShown)
        nearest.push_back(shorten_signature(printable(function.name), kNameWidth));
    }
    const StringId whole = texts.intern(join(all, " <- "));
    nearest_callers[whole] = nearest.empty() ? whole : texts.intern(join(nearest, " <- "));
    return whole;
  }
};

}  // namespace

Table cuda_api_backtraces(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  const auto sites = std::make_shared<CallSites>();
  DenseMap<std::array<uint32_t, 2>, StringId> known;
  using Key = std::array<StringId, 2>;
  Grouped<Key> times;
  for (const Backtrace& call : trace.backtraces) {
    const StringId stack = known.get({index_of(call.name), index_of(call.stack)}, [&] {
      const CpuProfile profile =
          profile_cpu(trace, std::array{CpuSample{call.time, call.thread, call.stack}});
      return sites->add(profile, profile.paths.front(), trace.strings[call.name]);
    });
    times.add({call.name, stack}, counted_time(trace, call.thread, call.time));
  }
  using enum ColumnType;
  Table table = time_summary_table(std::move(times), "Num Calls",
                                   {{"Name"},
                                    {"Called From", kText, 0, Audience::kPeople},
                                    {"Stack", kText, 0, Audience::kMachines}},
                                   [&trace, sites](const Key& key, Row& row) {
                                     row.add(trace.strings[key[0]],
                                             sites->texts[*sites->nearest_callers.find(key[1])],
                                             sites->texts[key[1]]);
                                   });
  if (table.row_count == 0)
    table.note = "No CUDA call has a stack. gpuprof profile --cudabacktrace all records them.";
  return table;
}

}  // namespace gpuprof::reports
