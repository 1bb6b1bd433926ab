// Folded stacks, which flamegraph.pl, inferno and speedscope read: "process;main;work 12".

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/cpu/cpu_profile.h"
#include "base/text/text.h"
#include "output/timeline/formats.h"

namespace gpuprof::output {
namespace {

/// The format has no way to escape its separator.
std::string folded_name(std::string_view name) {
  std::string text = printable(name);
  std::ranges::replace(text, ';', ':');
  return text;
}

/// Workers of one name merge, as they do in perf's output, and ranks stay apart.
std::string folded_root(const Trace& trace, const Process& process) {
  const std::string_view name = trace.strings[process.name];
  std::string root = name.empty() ? fmt::format("process {}", process.pid) : folded_name(name);
  return process.rank ? fmt::format("{} rank {}", root, *process.rank) : root;
}

}  // namespace

void write_folded(const Analysis& analysis, const ExportOptions& /*options*/, Sink& sink) {
  const Trace& trace = analysis.trace();
  if (trace.cpu_samples.empty())
    fail("there are no CPU samples to fold; gpuprof profile --sample process-tree records them");
  IdVector<ProcessId, std::vector<CpuSample>> samples(trace.processes.size());
  for (const CpuSample& sample : trace.cpu_samples)
    samples[trace.process_id(sample.thread)].push_back(sample);

  std::map<std::string, int64_t> lines;
  for (const ProcessId process : samples.ids()) {
    const analysis::CpuProfile profile = analysis::profile_cpu(trace, samples[process]);
    IdVector<analysis::FunctionId, std::string> names;
    for (const analysis::CpuFunction& function : profile.functions)
      names.add(';' + folded_name(function.name) +
                ((function.flags & kInKernel) != 0 ? "_[k]" : ""));
    const std::string root = folded_root(trace, trace.processes[process]);
    for (const analysis::CpuProfile::Path& path : profile.paths) {
      std::string line = root;
      for (size_t i = path.functions.size(); i-- > 0;) line += names[path.functions[i]];
      lines[std::move(line)] += path.samples;
    }
  }
  for (const auto& [line, count] : lines) sink.write(fmt::format("{} {}\n", line, count));
}

}  // namespace gpuprof::output
