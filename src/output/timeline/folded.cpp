// Folded stacks, which flamegraph.pl, inferno and speedscope read: "process;main;work 12".

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/python/python_profile.h"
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

using FoldedLines = std::map<std::string, int64_t>;

void fold_profile(const analysis::CpuProfile& profile, const std::string& root, auto name_of,
                  FoldedLines& lines) {
  IdVector<analysis::FunctionId, std::string> names;
  for (const analysis::CpuFunction& function : profile.functions)
    names.add(';' + folded_name(name_of(function)));
  for (const analysis::CpuProfile::Path& path : profile.paths) {
    std::string line = root;
    for (size_t i = path.functions.size(); i-- > 0;) line += names[path.functions[i]];
    add_to(lines[std::move(line)], path.samples);
  }
}

}  // namespace

void write_folded(const Analysis& analysis, const ExportOptions& /*options*/, Sink& sink) {
  const Trace& trace = analysis.trace();
  if (trace.cpu_samples.empty())
    fail(
        "there are no CPU samples to fold; gpuprof profile --sample process-tree records them, "
        "and --type python-folded takes Python's");
  IdVector<ProcessId, std::vector<CpuSample>> samples(trace.processes.size());
  for (const CpuSample& sample : trace.cpu_samples)
    samples[trace.process_id(sample.thread)].push_back(sample);

  FoldedLines lines;
  const auto name_of = [](const analysis::CpuFunction& function) {
    return function.name + ((function.flags & kInKernel) != 0 ? "_[k]" : "");
  };
  for (const ProcessId process : samples.ids())
    fold_profile(analysis::profile_cpu(trace, samples[process]),
                 folded_root(trace, trace.processes[process]), name_of, lines);
  for (const auto& [line, count] : lines) sink.write(fmt::format("{} {}\n", line, count));
}

void write_python_folded(const Analysis& analysis, const ExportOptions& /*options*/, Sink& sink) {
  const Trace& trace = analysis.trace();
  if (!analysis.python().has_time())
    fail("there are no Python stacks to fold; gpuprof profile --python-sampling records them");
  FoldedLines lines;
  const auto name_of = [](const analysis::CpuFunction& function) {
    return analysis::PythonFrame{function.name, function.module, function.line}.text();
  };
  for (const ProcessId process : trace.processes.ids())
    fold_profile(analysis::profile_python(trace, analysis.python(), {.process = process}).calls,
                 folded_root(trace, trace.processes[process]), name_of, lines);
  // In microseconds.
  for (const auto& [line, time] : lines) {
    if (time >= 500) sink.write(fmt::format("{} {}\n", line, (time - 500) / 1000 + 1));
  }
}

}  // namespace gpuprof::output
