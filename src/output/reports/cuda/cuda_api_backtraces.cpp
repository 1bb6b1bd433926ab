// The CUDA calls that have a stack, summed by where they were called from.

#include <algorithm>
#include <memory>

#include "analysis/cpu/cpu_profile.h"
#include "base/text/text.h"
#include "model/names/names.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

/// Every stack starts in these, so they do not tell one call from another.
bool is_cuda_or_profiler(const analysis::CpuFunction& function, std::string_view call) {
  return contains(function.name, call) ||
         contains_any(function.module_name(),
                      {"libcuda.", "libcudart", "libcupti", "libgpuprof", "libToolsInjection"});
}

/// "py::Model.forward:/src/model.py" gives "Model.forward".
std::optional<std::string_view> python_name(const analysis::CpuFunction& function) {
  constexpr std::string_view kPrefix = "py::";
  if (!function.name.starts_with(kPrefix) || function.module != "[jit]") return std::nullopt;
  const std::string_view rest = std::string_view(function.name).substr(kPrefix.size());
  return rest.substr(0, rest.find(':'));
}

struct CallSites {
  StringPool texts;
  /// For each whole stack's text, the few callers that people see.
  DenseMap<StringId, StringId> nearest_callers;

  StringId add(const analysis::CpuProfile& profile, const analysis::CpuProfile::Path& path,
               std::string_view call) {
    constexpr size_t kCallersShown = 4;
    constexpr size_t kNameWidth = 40;
    std::vector<std::string> all;
    std::vector<std::string> nearest;
    // Between a Python function and its CUDA call lie dozens of a framework's frames.
    const bool has_python = std::ranges::any_of(path.functions, [&](analysis::FunctionId id) {
      return python_name(profile.functions[id]).has_value();
    });
    for (const analysis::FunctionId id : path.functions) {
      const analysis::CpuFunction& function = profile.functions[id];
      all.push_back(function.name);
      if (nearest.size() == kCallersShown) continue;
      if (const auto name = python_name(function)) {
        nearest.emplace_back(*name);
      } else if (!has_python && (!nearest.empty() || !is_cuda_or_profiler(function, call))) {
        nearest.push_back(shorten_signature(printable(function.name), kNameWidth));
      }
    }
    const StringId whole = texts.intern(join(all, " <- "));
    nearest_callers[whole] = nearest.empty() ? whole : texts.intern(join(nearest, " <- "));
    return whole;
  }
};

}  // namespace

Table cuda_api_backtraces(const Analysis& analysis, const ReportOptions& options) {
  const Trace& trace = analysis.trace();
  const auto sites = std::make_shared<CallSites>();
  DenseMap<std::array<uint32_t, 2>, StringId> known;
  using Key = std::array<StringId, 2>;
  Grouped<Key> times;
  for (const Backtrace& call : trace.backtraces) {
    const StringId stack = known.get({index_of(call.name), index_of(call.stack)}, [&] {
      const analysis::CpuProfile profile =
          analysis::profile_cpu(trace, std::array{CpuSample{call.time, call.thread, call.stack}});
      return sites->add(profile, profile.paths.front(), trace.strings[call.name]);
    });
    times.add({call.name, stack}, analysis::counted_time(trace, call.thread, call.time));
  }
  const auto add_site = [&trace, sites](const Key& key, Row& row) {
    const StringId nearest = *sites->nearest_callers.find(key[1]);
    row.add(trace.strings[key[0]], sites->texts[nearest], sites->texts[key[1]]);
  };
  Table table =
      time_summary_table(std::move(times), options, "Num Calls",
                         {{"Name"}, for_people("Called From"), for_machines("Stack")}, add_site);
  if (table.row_count == 0)
    table.note = "No CUDA call has a stack. gpuprof profile --cudabacktrace all records them.";
  return table;
}

}  // namespace gpuprof::output::reports
