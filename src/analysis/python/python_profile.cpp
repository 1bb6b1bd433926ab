#include "analysis/python/python_profile.h"

#include "analysis/selection/selection.h"

namespace gpuprof::analysis {

PythonProfile profile_python(const Trace& trace, const PythonStacks& python,
                             const PythonProfileOptions& options) {
  PythonProfile profile;
  DenseMap<StackId, PythonProfile::TimeByState> times;
  for (const ThreadId thread : trace.threads.ids()) {
    if (options.process != kNone<ProcessId> && trace.process_id(thread) != options.process)
      continue;
    for (const auto& [time, activity] : python.of(thread)) {
      // A selection has cut the samples to fit already.
      const Nanos length =
          trace.python_samples.empty() ? counted_time(trace, thread, time) : time.duration();
      add_to(!options.keeps_idle && python.is_idle(activity)
                 ? profile.idle
                 : times[activity.stack].at(index_of(activity.state)),
             length);
      if (python.traits(activity.stack).is_importing) add_to(profile.importing, length);
    }
  }

  DenseMap<Frame, FunctionId> functions;
  const auto function_of = [&](FrameId id) {
    const PythonFrame frame = python.frame(id);
    Frame key = python.stacks()[id];
    if (options.by_function && frame.is_exact) key.line = 0;
    profile.has_exact_lines |= frame.is_exact;
    return functions.get(key, [&] {
      profile.states.add({});
      return profile.calls.functions.add({std::string(frame.function), frame.file, 0, key.line});
    });
  };
  for (size_t i = 0; i < times.size(); ++i) {
    CpuProfile::Path path{{}, total_time(times.value(i), std::identity()).count()};
    if (path.samples == 0) continue;
    for (StackId stack = times.key(i); stack != kNone<StackId>;
         stack = python.stacks().caller(stack))
      path.functions.push_back(function_of(python.stacks().innermost(stack)));
    for (size_t state = 0; state < kPythonStateCount; ++state)
      add_to(profile.states[path.functions.front()].at(state), times.value(i).at(state));
    add_to(profile.calls.samples, path.samples);
    profile.calls.paths.push_back(std::move(path));
  }
  return profile;
}

}  // namespace gpuprof::analysis
