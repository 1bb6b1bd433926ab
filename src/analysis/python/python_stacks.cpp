#include "analysis/python/python_stacks.h"

#include "analysis/pytorch/payload.h"
#include "analysis/pytorch/range_names.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

/// In Frame::flags.
constexpr uint32_t kHasExactLine = 1;

/// From "train.py(88): step", "<built-in function sleep>" or "<built-in method item of Tensor
/// object at 0x7f9b>". `text` keeps a name that has to be put together.
PythonFrame parse_traced_call(std::string_view name, std::string& text) {
  constexpr std::string_view kFunction = "<built-in function ";
  constexpr std::string_view kMethod = "<built-in method ";
  if (name.starts_with(kFunction) && name.ends_with('>'))
    return {name.substr(kFunction.size(), name.size() - kFunction.size() - 1), {}};
  if (const size_t of = name.find(" of "); name.starts_with(kMethod) && of != name.npos) {
    const std::string_view method = name.substr(0, of).substr(std::min(of, kMethod.size()));
    std::string_view type = name.substr(of + 4);
    type = type.substr(0, type.find(' '));
    // These are functions of an extension module.
    const bool is_plain = type == "type" || type == "PyCapsule" || type.starts_with("pybind11");
    text = is_plain ? std::string(method) : fmt::format("{}.{}", type, method);
    return {text.empty() ? "<built-in>" : std::string_view(text), {}};
  }
  const size_t close = name.rfind("): ");
  const size_t open = name.rfind('(', close);
  if (close == name.npos || open == name.npos) return {name, {}};
  const int64_t line = parse_integer(name.substr(open + 1, close - open - 1)).value_or(0);
  return {name.substr(close + 3), name.substr(0, open),
          static_cast<uint32_t>(std::clamp<int64_t>(line, 0, INT32_MAX))};
}

/// PyTorch's profiler gives no states, but it does name the built-in function.
PythonState state_in(const PythonFrame& frame) {
  const std::string_view name = frame.function.substr(frame.function.rfind('.') + 1);
  const bool blocks = is_one_of(
      name, {"sleep", "acquire", "poll", "select", "waitpid", "recv", "recv_into", "_accept"});
  return frame.file.empty() && blocks ? PythonState::kBlocked : PythonState::kUnknown;
}

}  // namespace

Interval sampled_part(Interval row, Interval time) {
  // Half of the longest time between samples, by default.
  constexpr Nanos kUnsure = std::chrono::milliseconds(2);
  if (row.duration() <= 2 * kUnsure) {
    const Nanos middle = row.start + row.duration() / 2;
    return time.start <= middle && middle < time.end ? row : Interval::nothing();
  }
  const Interval sure{row.start + kUnsure, row.end - kUnsure};
  const Interval shared = sure.clipped_to(time);
  if (shared.start >= shared.end) return Interval::nothing();
  const auto spread = [&](Nanos moment) {
    const double place = static_cast<double>((moment - sure.start).count()) /
                         static_cast<double>(sure.duration().count());
    return moment + Nanos(std::llround((2 * place - 1) * static_cast<double>(kUnsure.count())));
  };
  return {spread(shared.start), spread(shared.end)};
}

std::string PythonFrame::place() const {
  const std::string name = printable(short_name_of(file));
  return line == 0 ? name : fmt::format("{}:{}", name, line);
}

std::string PythonFrame::text() const {
  return file.empty() ? printable(function) : fmt::format("{} ({})", printable(function), place());
}

PythonStacks::PythonStacks(const Trace& trace)
    : timelines_(trace.threads.size()), backtraces_(trace.threads.size()) {
  add_samples(trace);
  add_calls(trace);
  is_sampled_ = !trace.python_samples.empty();
  has_time_ = std::ranges::any_of(timelines_, [](auto& timeline) { return !timeline.empty(); });
  if (empty()) add_operator_stacks(trace);
}

FrameId PythonStacks::add_frame(const PythonFrame& frame) {
  // The many frames of the import system are one to a reader.
  if (frame.file.starts_with("<frozen importlib."))
    return add_frame({"import", "<frozen importlib>", 0, frame.is_exact});
  return stacks_.add_frame({names_.intern(frame.function), names_.intern(frame.file),
                            frame.is_exact ? kHasExactLine : 0, frame.line});
}

PythonFrame PythonStacks::frame(FrameId id) const {
  const Frame& stored = stacks_[id];
  return {names_[stored.function], names_[stored.module], stored.line,
          stored.flags == kHasExactLine};
}

StackId PythonStacks::push(StackId caller, FrameId id) {
  // Trees of calls take memory by the square of their depth.
  constexpr uint32_t kDeepest = 1024;
  if (caller != kNone<StackId> &&
      (traits_[caller].depth == kDeepest ||
       (stacks_.innermost(caller) == id && frame(id).file == "<frozen importlib>")))
    return caller;
  // The wrappers of --pytorch show only where they take time themselves.
  if (caller != kNone<StackId> &&
      authorship_of(frame(stacks_.innermost(caller)).file) == Authorship::kProfiler)
    caller = stacks_.caller(caller);
  const StackId stack = stacks_.push(caller, id);
  if (index_of(stack) < traits_.size()) return stack;
  const PythonFrame added = frame(id);
  Traits traits = caller == kNone<StackId> ? Traits{} : traits_[caller];
  if (!added.file.empty()) traits.coordinates = is_coordination(added.file);
  if (traits.coordinates && added.function.ends_with("_bootstrap"))
    traits = {.is_in_worker = true, .depth = traits.depth, .coordinates = true};
  ++traits.depth;
  traits.is_importing |= added.file.starts_with("<frozen importlib");
  const Authorship authorship = authorship_of(added.file);
  if (authorship >= Authorship::kPackage) traits.awaits_clients = false;
  for (const std::string_view loop : {"serve_forever", "accept", "_run_once"})
    traits.awaits_clients |= traits.coordinates && added.function.ends_with(loop);
  if (traits.own == kNone<FrameId> || (authorship >= traits.authorship && !added.file.empty())) {
    traits.own = id;
    traits.authorship = authorship;
    traits.in_package = kNone<FrameId>;
  } else if (authorship == Authorship::kPackage) {
    traits.in_package = id;
  }
  traits_.add(traits);
  return stack;
}

void PythonStacks::add_samples(const Trace& trace) {
  if (trace.python_samples.empty() && trace.python_backtraces.empty()) return;
  IdVector<StackId, StackId> copies(trace.stacks.size(), kNone<StackId>);
  std::vector<StackId> missing;
  const auto copy_of = [&](StackId stack) {
    for (StackId at = stack; at != kNone<StackId> && copies[at] == kNone<StackId>;
         at = trace.stacks.caller(at))
      missing.push_back(at);
    for (; !missing.empty(); missing.pop_back()) {
      const Frame& frame = trace.stacks[trace.stacks.innermost(missing.back())];
      const StackId caller = trace.stacks.caller(missing.back());
      copies[missing.back()] = push(caller == kNone<StackId> ? caller : copies[caller],
                                    add_frame({trace.strings[frame.function],
                                               trace.strings[frame.module], frame.line, true}));
    }
    return copies[stack];
  };
  // A file is not trusted to keep them apart.
  const auto add = [](auto& stretches, Interval time, auto value) {
    if (!stretches.empty()) time.start = std::max(time.start, stretches.back().time.end);
    if (time.start < time.end) stretches.push_back({time, value});
  };
  for (const PythonSample& sample : trace.python_samples)
    add(timelines_[sample.thread], sample.time, Activity{copy_of(sample.stack), sample.state});
  for (const PythonBacktrace& call : trace.python_backtraces)
    add(backtraces_[call.thread],
        {call.time.start, std::max(call.time.end, call.time.start + Nanos(1))},
        copy_of(call.stack));
}

void PythonStacks::add_calls(const Trace& trace) {
  std::map<ThreadId, std::vector<PythonCall>> by_thread;
  for (const PythonCall& call : Events<PythonCall, kPythonCall>(trace.table(kPythonCall))) {
    if (!trace.strings[call.name].starts_with(kTracedModulePrefix))
      by_thread[call.thread].push_back(call);
  }
  DenseMap<StringId, FrameId> frames;
  std::string text;
  for (auto& [thread, calls] : by_thread) {
    sort_with(calls, [](auto& a, auto& b) { return outer_first(a.time, b.time); });
    Flattener<Activity> timeline;
    for (const PythonCall& call : calls) {
      const FrameId frame = frames.get(
          call.name, [&] { return add_frame(parse_traced_call(trace.strings[call.name], text)); });
      const Activity* outer = timeline.advance(call.time.start);
      timeline.add(call.time, {push(outer != nullptr ? outer->stack : kNone<StackId>, frame),
                               state_in(this->frame(frame))});
    }
    if (timelines_[thread].empty()) timelines_[thread] = std::move(timeline).finish();
  }
}

/// Before PyTorch traced calls, it gave each operator its stack, innermost first.
void PythonStacks::add_operator_stacks(const Trace& trace) {
  if (trace.ranges.empty() || trace.table(kRange).is_unused(nvtx::kJson)) return;
  DenseMap<StringId, StackId> of_payloads;
  const auto read = [&](std::string_view payload) {
    StackId stack = kNone<StackId>;
    if (!contains(payload, "\"Call stack\":\"")) return stack;
    const Json json = parse_payload(payload);
    const auto found = json.find("Call stack");
    if (found == json.end() || !found->is_string()) return stack;
    std::vector<std::string> calls = split(found->get_ref<const std::string&>(), ';');
    for (std::string text; !calls.empty(); calls.pop_back()) {
      PythonFrame frame = parse_traced_call(calls.back(), text);
      frame.is_exact = true;
      if (!frame.function.empty()) stack = push(stack, add_frame(frame));
    }
    return stack;
  };
  std::map<ThreadId, std::vector<Stretch<StackId>>> by_thread;
  for (const Range& range : trace.ranges) {
    const StackId stack =
        of_payloads.get(range.json, [&] { return read(trace.strings[range.json]); });
    if (stack != kNone<StackId>) by_thread[range.thread].push_back({range.time, stack});
  }
  for (auto& [thread, operators] : by_thread) {
    sort_with(operators, [](auto& a, auto& b) { return outer_first(a.time, b.time); });
    Flattener<StackId> flat;
    for (const auto& [time, stack] : operators) flat.add(time, stack);
    backtraces_[thread] = std::move(flat).finish();
  }
}

StackId PythonStacks::of_call(ThreadId thread, Interval call) const {
  // A sample stands for about this long, so it may be of the line beside a shorter call.
  constexpr Nanos kShortestSampledCall = std::chrono::milliseconds(1);
  const Nanos middle = call.start + call.duration() / 2;
  for (const auto& backtrace : during(backtraces_[thread], {middle, middle}))
    return backtrace.value;
  for (const auto& stretch : during(timelines_[thread], {middle, middle})) {
    if (call.duration() >= kShortestSampledCall ||
        !frame(stacks_.innermost(stretch.value.stack)).is_exact)
      return stretch.value.stack;
  }
  return kNone<StackId>;
}

bool PythonStacks::is_idle(Activity activity) const {
  const Traits& traits = traits_[activity.stack];
  return traits.is_in_worker && traits.authorship != Authorship::kProgram && traits.coordinates &&
         (activity.state == PythonState::kBlocked || activity.state == PythonState::kUnknown);
}

}  // namespace gpuprof::analysis
