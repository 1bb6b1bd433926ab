#include "model/nsys/python_marks.h"

#include "base/json/json.h"
#include "base/text/text.h"
#include "model/names/python_label.h"
#include "model/payload_strings.h"
#include "model/trace.h"

namespace gpuprof {
namespace {

/// Each names a payload's schema, and its domain.
constexpr std::string_view kNsysSampling = "Python Periodic Sampling";
constexpr std::string_view kNsysBacktrace = "Python Backtrace on CUDA";

bool has_schema(std::string_view json, std::string_view schema) {
  return json.starts_with("{\"") && json.substr(2).starts_with(schema);
}

/// nsys writes <module> as &lt;module&gt;.
std::string without_entities(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, char>, 5> kEntities = {
      {{"&lt;", '<'}, {"&gt;", '>'}, {"&amp;", '&'}, {"&quot;", '"'}, {"&apos;", '\''}}};
  std::string plain;
  while (!text.empty()) {
    const auto* entity =
        find_first(kEntities, [text](const auto& each) { return text.starts_with(each.first); });
    plain += entity != nullptr ? entity->second : text.front();
    text.remove_prefix(entity != nullptr ? entity->first.size() : 1);
  }
  return plain;
}

/// Adds the frames of each distinct stack to the trace once.
class NsysPythonStacks {
 public:
  struct Stack {
    /// kNoCallchain if the payload has no frames.
    CallchainId callchain = kNoCallchain;
    StringId label{};
    bool is_damaged = false;
  };

  explicit NsysPythonStacks(Trace& trace) : trace_(trace) {
    // A saved merge can hold gpuprof's own stacks too.
    trace.for_each<StackFrame>(kPythonFrame, [this](const StackFrame& frame) {
      last_callchain_ = std::max(last_callchain_, static_cast<int64_t>(frame.callchain));
    });
  }

  Stack of(StringId payload) {
    return by_payload_.get(payload, [&] { return read(trace_.strings[payload]); });
  }

 private:
  StringId name_in(const Json& reference) {
    const auto id = reference.at("$string").get<uint64_t>();
    if (id >= trace_.strings.size()) fail("no such string");
    return trace_.strings.intern(without_entities(trace_.strings[id_at<StringId>(id)]));
  }

  Stack read(std::string_view payload) try {
    const Json document = parse_json(payload, "a payload");
    std::vector<std::array<uint32_t, 3>> frames;
    for (const Json& frame : document.front().value("Frames", Json::array())) {
      const auto line = std::clamp<int64_t>(frame.at("Line").get<int64_t>(), 0, INT32_MAX);
      frames.push_back({index_of(name_in(frame.at("Function"))),
                        index_of(name_in(frame.at("File"))), static_cast<uint32_t>(line)});
    }
    if (frames.empty()) return {};
    const auto [known, is_new] = by_frames_.try_emplace(frames);
    return is_new ? known->second = add(frames) : known->second;
  } catch (const std::exception&) {
    return {.is_damaged = true};
  }

  /// Innermost first, each as its function, file and line.
  Stack add(const std::vector<std::array<uint32_t, 3>>& frames) {
    Stack stack{CallchainId{last_callchain_ = saturating_sum(last_callchain_, 1)}};
    uint32_t depth = 0;
    for (const auto& [function, file, line] : frames) {
      const StackFrame row{.callchain = stack.callchain,
                           .function = id_at<StringId>(function),
                           .module = id_at<StringId>(file),
                           .depth = depth++,
                           .line = line};
      if (trace_.parts.has(kPythonFrame)) trace_.table(kPythonFrame).add(&row);
      if (row.depth == 0)
        stack.label = trace_.strings.intern(
            python_label(trace_.strings[row.function], trace_.strings[row.module], line));
    }
    return stack;
  }

  Trace& trace_;
  int64_t last_callchain_ = 0;
  DenseMap<StringId, Stack> by_payload_;
  std::map<std::vector<std::array<uint32_t, 3>>, Stack> by_frames_;
};

/// The usual time between two samples of a thread.
Nanos sampling_period(const std::vector<PythonSample>& samples) {
  std::vector<Nanos> gaps;
  for (size_t i = 1; i < samples.size(); ++i) {
    if (samples[i].thread == samples[i - 1].thread)
      gaps.push_back(samples[i].time.start - samples[i - 1].time.start);
  }
  sort_by(gaps, std::identity());
  return gaps.empty() ? std::chrono::milliseconds(1) : gaps[gaps.size() / 2];
}

// A sample lasts until its thread's next, unless that is far off. The states that nsys gives are
// left out: it calls a thread in time.sleep() running, and a busy one uninterruptible.
void add_nsys_samples(Trace& trace, std::vector<PythonSample> samples) {
  constexpr Nanos kLongestDelay = std::chrono::milliseconds(100);
  sort_by(samples, [](const auto& sample) { return std::pair(sample.thread, sample.time.start); });
  const Nanos period = std::min<Nanos>(sampling_period(samples), std::chrono::seconds(1));
  for (size_t i = 0; i < samples.size(); ++i) {
    PythonSample& sample = samples[i];
    const Nanos time = sample.time.end;
    PythonSample* next = i + 1 < samples.size() ? &samples[i + 1] : nullptr;
    const bool is_followed = next != nullptr && next->thread == sample.thread &&
                             next->time.start - time <= period + kLongestDelay;
    sample.time.end = is_followed ? next->time.start : time + period;
    if (is_followed && next->callchain == sample.callchain) {
      next->time.start = sample.time.start;
    } else if (sample.callchain != kNoCallchain) {
      trace.table(kPythonSample).add(&sample);
    }
  }
}

/// Each gets the time and name of the CUDA call that its mark lies in, if calls were read.
void add_nsys_backtraces(Trace& trace, std::vector<PythonBacktrace> marks) {
  const auto place = [](const auto& event) { return std::pair(event.thread, event.time.start); };
  sort_by(marks, place);
  std::vector<PythonBacktrace> rows = marks;
  for (const Call& call : trace.calls) {
    for (auto mark = std::ranges::lower_bound(marks, place(call), {}, place);
         mark != marks.end() && mark->thread == call.thread && mark->time.start <= call.time.end;
         ++mark) {
      PythonBacktrace& row = rows[mark - marks.begin()];
      if (!call.time.contains(row.time)) continue;
      row.time = call.time;
      row.name = call.name;
    }
  }
  for (const PythonBacktrace& row : rows) trace.table(kPythonBacktrace).add(&row);
}

void note_unread_marks(Trace& trace, uint64_t without_payload, uint64_t damaged) {
  std::vector<Diagnostic>& notes = trace.recordings.front().diagnostics;
  const auto note = [&notes](const char* code, uint64_t count, std::string_view rest) {
    if (count > 0 && find_by(notes, &Diagnostic::code, code) == nullptr)
      notes.push_back({Severity::kWarning, code,
                       fmt::format("{} {}", counted(count, "Python sample"), rest), count});
  };
  note("no-python-payloads", without_payload,
       "came without stacks; export again with nsys export --type sqlite --include-json true");
  note("malformed", damaged, "could not be read");
}

}  // namespace

bool is_nsys_python_payload(std::string_view json) {
  return has_schema(json, kNsysSampling) || has_schema(json, kNsysBacktrace);
}

std::string with_python_string_references(std::string_view json,
                                          const std::function<StringId(int64_t)>& string_of) {
  std::string out;
  for (size_t colon = 0; (colon = json.find(':')) != std::string_view::npos;) {
    out += json.substr(0, colon + 1);
    json.remove_prefix(colon + 1);
    if (!out.ends_with("\"Function\":") && !out.ends_with("\"File\":")) continue;
    const std::string_view digits = json.substr(0, json.find_first_not_of("0123456789"));
    if (const std::optional<int64_t> id = parse_integer(digits)) {
      append_string_reference(out, string_of(*id));
      json.remove_prefix(digits.size());
    }
  }
  return out += json;
}

void convert_nsys_python_marks(Trace& trace) {
  // A copy of the trace keeps the marks, which its readers convert.
  if (!trace.parts.has(kPythonSample) || trace.parts.levels[kMark] != Level::kDetail) return;
  const std::array domains = {trace.strings.find(kNsysSampling),
                              trace.strings.find(kNsysBacktrace)};
  const auto is_python = [&](StringId domain, StringId json) {
    return holds(domains, domain) || is_nsys_python_payload(trace.strings[json]);
  };
  std::optional<NsysPythonStacks> stacks;
  std::vector<PythonSample> samples;
  std::vector<PythonBacktrace> backtraces;
  uint64_t without_payload = 0;
  uint64_t damaged = 0;
  for (const Range& mark : trace.marks) {
    if (!is_python(mark.domain, mark.json)) continue;
    if (!stacks) stacks.emplace(trace);
    if (mark.json == StringId{}) {
      ++without_payload;
      continue;
    }
    const NsysPythonStacks::Stack stack = stacks->of(mark.json);
    const Interval time{mark.time.start, mark.time.start};
    damaged += stack.is_damaged ? 1 : 0;
    if (!has_schema(trace.strings[mark.json], kNsysBacktrace)) {
      samples.push_back(
          {.time = time, .thread = mark.thread, .name = stack.label, .callchain = stack.callchain});
    } else if (stack.callchain != kNoCallchain) {
      backtraces.push_back({.time = time,
                            .thread = mark.thread,
                            .name = trace.strings.intern("[CUDA call]"),
                            .callchain = stack.callchain});
    }
  }
  if (!stacks) return;
  add_nsys_samples(trace, std::move(samples));
  if (trace.parts.has(kPythonBacktrace) && !backtraces.empty())
    add_nsys_backtraces(trace, std::move(backtraces));
  note_unread_marks(trace, without_payload, damaged);
  trace.rewrite(kMark, [&](Batch& batch) {
    batch.filter([&, domain = batch[nvtx::kDomain], json = batch[nvtx::kJson]](size_t row) {
      return !is_python(id_at<StringId>(domain[row]), id_at<StringId>(json[row]));
    });
  });
}

}  // namespace gpuprof
