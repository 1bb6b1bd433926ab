#include "analysis/diagnosis/host/host_findings.h"

#include "analysis/diagnosis/blame.h"
#include "analysis/diagnosis/findings/rules.h"
#include "analysis/diagnosis/program.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

/// A thread that waits for others says less than the lines that they run meanwhile.
const std::vector<Origin::Line>& lines_at_work(const Origin& origin) {
  return origin.awaited.empty() ? origin.lines : origin.awaited;
}

/// Nothing in a trace says how much faster code can be made.
constexpr Estimate kUnknownGain = {0, 0.3, 0.9};

class HostFaultFinder {
 public:
  HostFaultFinder(const Analysis& analysis, const HostAccount& account,
                  const std::optional<Steps>& steps)
      : analysis_(analysis), account_(account), steps_(steps) {}

  std::vector<Finding> find() && {
    add_modules();
    add_loader();
    add_training();
    add_waits();
    add_python();
    add_interpreter();
    return std::move(findings_);
  }

 private:
  /// Null if the time is too little to matter.
  Finding* add(std::string_view id, const IntervalSet& times, std::string action, Estimate gain) {
    const Nanos cost = total_length(times);
    if (!rules::Subject::matters(cost, whole_)) return nullptr;
    Blame blame(analysis_.regions());
    CulpritSample culprits;
    for (const Interval time : times) {
      culprits.add({time, account_.thread});
      blame.add(analysis_.region_at(account_.thread, time.start + time.duration() / 2).first, time);
    }
    const auto part = [&](double share) {
      return replay::to_nanos(share * replay::length_of(cost));
    };
    Finding finding{.id = id, .cost = cost, .region = blame.place(), .example = blame.worst()};
    finding.remedy = {.action = std::move(action), .is_guess = gain.poor == 0};
    finding.saving = {part(gain.poor), part(gain.likely), part(gain.good)};
    if (steps_) {
      const double left = 1 - gain.likely * replay::length_of(cost) / replay::length_of(whole_);
      finding.saving.step = replay::to_nanos(steps_->period.median * left);
      finding.saving.lies_in_steps = true;
    }
    finding.origin = find_origin(analysis_, culprits);
    return &findings_.emplace_back(std::move(finding));
  }

  /// "12.0 ms of the average step (30%)"
  std::string amount(Nanos time) const {
    if (!steps_) return fmt::format("{} ({})", human_duration(time), rules::share_of(time, whole_));
    return fmt::format(
        "{} of the average step ({})",
        human_duration(steps_->period.mean * replay::length_of(time) / replay::length_of(whole_)),
        rules::share_of(time, whole_));
  }

  /// " at data.py:12", or empty if no one line has much of the time.
  static std::string at_line(const Origin& origin) {
    const std::vector<Origin::Line>& lines = lines_at_work(origin);
    if (lines.empty() || lines.front().share < 0.3) return {};
    const PythonFrame& frame = lines.front().frame;
    return frame.is_exact ? " at " + frame.place() : " in " + frame.text();
  }

  void add_modules() {
    const Modules& modules = analysis_.modules();
    if (modules.empty()) return;
    const auto& timeline = modules.timelines[account_.thread];
    IdVector<ModuleId, Nanos> own(modules.tree.size());
    for (const auto& [time, work] : timeline)
      add_to(own[work.module], overlap(account_[HostPart::kModules], time));
    const auto heavy = heaviest_modules(modules, own, whole_);
    IdVector<ModuleId, ModuleId> listed(modules.tree.size(), kNone<ModuleId>);
    for (const HeavyModule& module : heavy) listed[module.id] = module.id;
    for (const ModuleId id : listed.ids()) {
      if (listed[id] != id && modules.tree[id].parent != kNone<ModuleId>)
        listed[id] = listed[modules.tree[id].parent];
    }
    for (const HeavyModule& module : heavy) {
      std::vector<Interval> times;
      Nanos backward{};
      for (const auto& [time, work] : timeline) {
        if (listed[work.module] != module.id) continue;
        times.push_back(time);
        if (work.is_backward) add_to(backward, overlap(account_[HostPart::kModules], time));
      }
      add_module(module, intersection_of(union_of(std::move(times)), account_[HostPart::kModules]),
                 backward);
    }
  }

  void add_module(const HeavyModule& module, const IntervalSet& times, Nanos backward) {
    Finding* finding = add(kSlowModuleId, times, "Speeding up the module", kUnknownGain);
    if (finding == nullptr) return;
    const std::string& type = analysis_.modules().tree[module.id].type;
    const bool is_whole = module.title == analysis_.modules().title(module.id);
    finding->summary = (is_whole ? "module " : "") + module.title;
    finding->evidence = fmt::format(
        "{} goes to {}{}{}.", amount(finding->cost), finding->summary,
        type.empty() || contains(module.title, type) ? "" : " (" + printable(type) + ")",
        backward > finding->cost / 20
            ? fmt::format(", and {} of that is backward", rules::share_of(backward, finding->cost))
            : "");
    finding->origin.modules = {{module.title, 1}};
    finding->advice = fmt::format(
        "If its time is in a few large operators, give it less to do or a smaller type. If it is "
        "in many small ones, work on whole tensors{}. --pytorch=operators and the report operators "
        "tell which.",
        program_.uses_torch_compile ? "" : " or try torch.compile");
    finding->metrics = {{"backward_ns", backward.count()}};
  }

  void add_loader() {
    Finding* finding =
        add("slow-input", account_[HostPart::kLoader], "Preparing the input ahead", {0.4, 0.85, 1});
    if (finding == nullptr) return;
    const bool has_workers = !finding->origin.awaited.empty() || program_.has_loader_workers;
    // Workers hide only as much as the rest of the step takes, and may lack the cores for more.
    if (has_workers || finding->cost > whole_ / 2) finding->saving.low /= 2;
    finding->summary = "the loader" + at_line(finding->origin);
    finding->evidence = fmt::format("Getting the next batch takes {}.", amount(finding->cost));
    finding->advice =
        has_workers ? "The loader's workers do not keep up: speed up the dataset's code, cache "
                      "what it decodes, or raise num_workers if cores are free."
                    : "Speed up the dataset's code, cache what it decodes, or give the DataLoader "
                      "num_workers if cores are free.";
  }

  void add_training() {
    if (Finding* finding = add("slow-optimizer", account_[HostPart::kOptimizer],
                               "Speeding up the optimiser", kUnknownGain)) {
      finding->summary = "the optimiser";
      finding->evidence = fmt::format("The optimiser takes {}.", amount(finding->cost));
      finding->advice =
          "Give it fused=True or foreach=True, use sparse gradients for large embeddings, or use a "
          "larger batch.";
    }
    // Every backward pass has some, to start it and to store gradients.
    if (total_length(account_[HostPart::kBackward]) < whole_ / 7) return;
    if (Finding* finding = add("slow-backward", account_[HostPart::kBackward],
                               "Speeding up the backward pass", kUnknownGain)) {
      finding->summary = "backward work outside the modules";
      finding->evidence = fmt::format("The backward pass takes {} that is tied to no module.",
                                      amount(finding->cost));
      const bool is_tied = std::ranges::any_of(analysis_.modules().tree, [](const Module& module) {
        return module.host.backward > Nanos(0);
      });
      finding->advice =
          !is_tied
              ? "gpuprof profile --pytorch ties it to the modules."
              : "With several ranks this is mostly the wait for the slowest, so look at each with "
                "--rank. Otherwise it is the loss, compiled code or the sums of gradients.";
    }
  }

  /// The times of a part by the program's line, or by its function. The largest few.
  std::vector<std::pair<StackId, IntervalSet>> by_place(HostPart part, bool by_function) const {
    constexpr size_t kMostPlaces = 2;
    const PythonStacks& python = analysis_.python();
    DenseMap<Frame, std::pair<StackId, IntervalSet>> places;
    for (const Interval time : account_[part]) {
      python.for_each_in(
          account_.thread, time, [&](Interval piece, PythonStacks::Activity activity) {
            const PythonStacks::Traits& traits = python.traits(activity.stack);
            // A server that waits for clients has no fault.
            if (traits.is_importing || (traits.awaits_clients && traits.coordinates)) return;
            // Such a sample is from beside a short wait.
            if (part == HostPart::kWaiting && (activity.state == PythonState::kRunning ||
                                               activity.state == PythonState::kWaitingForGil))
              return;
            Frame key = python.stacks()[traits.own];
            if (by_function) key.line = 0;
            auto& [stack, times] = places[key];
            if (times.empty() || piece.duration() >= times.back().duration())
              stack = activity.stack;
            times.push_back(piece);
          });
    }
    const auto lengths = mapped(IdRange<uint32_t>(places.size()),
                                [&](uint32_t i) { return total_length(places.value(i).second); });
    auto order = ids_by(places.size(), [&](uint32_t i) { return -lengths[i]; });
    order.resize(std::min(order.size(), kMostPlaces));
    return mapped(order, [&](uint32_t i) {
      return std::pair(places.value(i).first, union_of(places.value(i).second));
    });
  }

  PythonFrame own_frame(StackId stack) const {
    return analysis_.python().frame(analysis_.python().traits(stack).own);
  }

  void add_waits() {
    for (const auto& [stack, times] : by_place(HostPart::kWaiting, false)) {
      // Outside named steps, a wait may be for work, and one for others lasts as long as they take.
      const bool is_avoidable =
          steps_ && steps_->is_named && !analysis_.python().traits(stack).coordinates &&
          total_length(intersection_of(times, account_.in_steps)) > total_length(times) / 2;
      Finding* finding = add("host-wait", times, "Not waiting",
                             is_avoidable ? Estimate{0.6, 0.95, 1.05} : Estimate{0, 0.3, 1});
      if (finding == nullptr) continue;
      const std::vector<Origin::Line>& others = finding->origin.awaited;
      finding->form = others.empty() ? "blocking call" : "workers";
      finding->summary = "a wait in " + own_frame(stack).text();
      if (!others.empty() && others.front().share > 0.5)
        finding->summary += " while other threads are in " + others.front().frame.text();
      finding->evidence = fmt::format("The thread is blocked for {}, in {}.", amount(finding->cost),
                                      own_frame(stack).text());
      finding->advice = others.empty()
                            ? "If this is a sleep, a write, a request or a command whose result is "
                              "not needed at once, do it less often or on another thread."
                            : "If it waits for those threads, speed up their work, start it "
                              "sooner, or add workers.";
    }
  }

  void add_python() {
    for (const auto& [stack, times] : by_place(HostPart::kPython, true)) {
      Finding* finding = add("slow-python", times, "Speeding up the code", kUnknownGain);
      if (finding == nullptr) continue;
      const PythonFrame frame =
          finding->origin.lines.empty() ? own_frame(stack) : finding->origin.lines.front().frame;
      finding->summary = frame.text();
      finding->evidence = fmt::format("{} and the libraries that it calls run for {}.",
                                      printable(frame.function), amount(finding->cost));
      finding->advice =
          "Work on whole arrays in place of Python loops, keep results that do not change, or do "
          "this less often. gpuprof stats -r python_top_down shows what it calls.";
    }
  }

  void add_interpreter() {
    if (Finding* finding = add("garbage-collection", account_[HostPart::kCollection],
                               "Collecting less often", {0.5, 0.85, 1})) {
      finding->summary = "garbage collection";
      finding->evidence = fmt::format("Python collects garbage for {}.", amount(finding->cost));
      finding->advice =
          "Call gc.freeze() after setting up, raise the thresholds with gc.set_threshold, or drop "
          "calls of gc.collect() from the loop.";
    }
    if (Finding* finding = add("gil-contention", account_[HostPart::kGil],
                               "Moving the other threads' work out", {0.5, 0.85, 1})) {
      finding->summary = "waiting for the GIL";
      finding->evidence =
          fmt::format("The thread waits for the GIL for {}.", amount(finding->cost));
      finding->advice =
          "Move the other threads' Python code to processes, or into calls that release the GIL. "
          "gpuprof stats -r python_gil shows who holds it.";
    }
  }

  const Analysis& analysis_;
  const HostAccount& account_;
  const std::optional<Steps>& steps_;
  const Nanos whole_ = total_length(account_.steady);
  const Program program_ = describe_program(analysis_);
  std::vector<Finding> findings_;
};

bool is_told_by(const Finding& finding, const Finding& tail) {
  const std::vector<Origin::Line>& lines = lines_at_work(finding.origin);
  return !lines.empty() && tail.cost > finding.cost / 2 &&
         std::ranges::any_of(tail.origin.lines, [&](const Origin::Line& line) {
           return line.frame.function == lines.front().frame.function &&
                  line.frame.file == lines.front().frame.file;
         });
}

}  // namespace

std::vector<Finding> find_host_faults(const Analysis& analysis, const HostAccount& account,
                                      const std::optional<Steps>& steps,
                                      std::vector<Finding> tails) {
  std::vector<Finding> findings = HostFaultFinder(analysis, account, steps).find();
  std::erase_if(findings, [&](const Finding& finding) {
    return std::ranges::any_of(tails, [&](auto& tail) { return is_told_by(finding, tail); });
  });
  std::ranges::move(tails, std::back_inserter(findings));
  // Without named steps it is likely a server, whose latency matters more than its idle time.
  const bool is_loop = steps && steps->is_named;
  sort_largest_first(findings, [&](const Finding& finding) {
    return std::pair(!is_loop && finding.id == kTailLatencyId, finding.cost);
  });
  return findings;
}

}  // namespace gpuprof::analysis
