#include "analysis/diagnosis/host/host_findings.h"

#include "analysis/diagnosis/blame.h"
#include "analysis/diagnosis/findings/rules.h"
#include "analysis/diagnosis/program.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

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

  /// "12.0 ms of a step (30%)"
  std::string amount(Nanos time) const {
    const auto count = steps_ ? std::ssize(steps_->timed()) : 1;
    return fmt::format("{}{} ({})", human_duration(time / count), steps_ ? " of a step" : "",
                       rules::share_of(time, whole_));
  }

  /// " at data.py:12", or empty if no one line has much of the time.
  static std::string at_line(const Origin& origin) {
    const std::vector<Origin::Line>& lines = origin.awaited.empty() ? origin.lines : origin.awaited;
    if (lines.empty() || lines.front().share < 0.3) return {};
    const PythonFrame& frame = lines.front().frame;
    return frame.is_exact ? " at " + frame.place() : " in " + frame.text();
  }

  void add_modules() {
    constexpr size_t kMostModules = 2;
    const Modules& modules = analysis_.modules();
    if (modules.empty()) return;
    const auto& timeline = modules.timelines[account_.thread];
    IdVector<ModuleId, Nanos> own(modules.tree.size());
    for (const auto& [time, work] : timeline)
      add_to(own[work.module], overlap(account_[HostPart::kModules], time));
    const auto heavy = heaviest_modules(modules, own, whole_ / 10);
    IdVector<ModuleId, ModuleId> listed(modules.tree.size(), kNone<ModuleId>);
    for (const HeavyModule& module : heavy) listed[module.id] = module.id;
    for (const ModuleId id : listed.ids()) {
      if (listed[id] != id && modules.tree[id].parent != kNone<ModuleId>)
        listed[id] = listed[modules.tree[id].parent];
    }
    for (size_t i = 0; i < std::min(heavy.size(), kMostModules); ++i) {
      const ModuleId id = heavy[i].id;
      std::vector<Interval> times;
      Nanos backward{};
      for (const auto& [time, work] : timeline) {
        if (listed[work.module] != id) continue;
        times.push_back(time);
        if (work.is_backward) add_to(backward, overlap(account_[HostPart::kModules], time));
      }
      add_module(heavy[i],
                 intersection_of(union_of(std::move(times)), account_[HostPart::kModules]),
                 backward);
    }
  }

  void add_module(const HeavyModule& module, const IntervalSet& times, Nanos backward) {
    Finding* finding = add("slow-module", times, "Speeding up the module", kUnknownGain);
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
    finding->advice =
        "Replace any Python loops in it by whole-tensor operations, try torch.compile, or give it "
        "less to do. gpuprof stats -r modules has the whole tree.";
    finding->metrics = {{"backward_ns", backward.count()}};
  }

  void add_loader() {
    Finding* finding =
        add("slow-input", account_[HostPart::kLoader], "Preparing the input ahead", {0.4, 0.85, 1});
    if (finding == nullptr) return;
    const bool has_workers =
        !finding->origin.awaited.empty() || describe_program(analysis_).has_loader_workers;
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

  /// The times of a part by the program's line, or by its function. The largest few.
  std::vector<std::pair<StackId, IntervalSet>> by_place(HostPart part, bool by_function) const {
    constexpr size_t kMostPlaces = 2;
    const PythonStacks& python = analysis_.python();
    DenseMap<Frame, std::pair<StackId, IntervalSet>> places;
    for (const Interval time : account_[part]) {
      for (const auto& stretch : during(python.of(account_.thread), time)) {
        Frame key = python.stacks()[python.traits(stretch.value.stack).own];
        if (by_function) key.line = 0;
        auto& [stack, times] = places[key];
        stack = stretch.value.stack;
        times.push_back(stretch.time.clipped_to(time));
      }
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
      const bool is_for_others = analysis_.python().traits(stack).coordinates;
      // A wait outside the steps may be the program's whole purpose.
      Finding* finding = add("host-wait", times, "Not waiting",
                             is_for_others || !steps_ || !steps_->is_named ? Estimate{0, 0.3, 1}
                                                                           : Estimate{0.6, 0.9, 1});
      if (finding == nullptr) continue;
      // Then it waits for clients, or for a program that was not sampled.
      if (is_for_others && finding->origin.awaited.empty()) {
        findings_.pop_back();
        continue;
      }
      finding->form = is_for_others ? "workers" : "blocking call";
      finding->summary = "a wait in " + own_frame(stack).text();
      finding->evidence =
          fmt::format("The thread {} for {}, in {}.",
                      is_for_others ? "waits for other threads or processes" : "is blocked",
                      amount(finding->cost), own_frame(stack).text());
      finding->advice =
          is_for_others
              ? "Speed up what it waits for, start that sooner, or add workers."
              : "If this is a sleep, a write or a request that the next step does not need, do it "
                "less often or on another thread.";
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
  std::vector<Finding> findings_;
};

bool is_told_by(const Finding& finding, const Finding& tail) {
  if (finding.origin.lines.empty() || tail.origin.lines.empty()) return false;
  const PythonFrame& ours = finding.origin.lines.front().frame;
  const PythonFrame& theirs = tail.origin.lines.front().frame;
  return ours.function == theirs.function && ours.file == theirs.file &&
         tail.cost > finding.cost / 2;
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
  sort_largest_first(findings, [](const Finding& finding) { return finding.cost; });
  return findings;
}

}  // namespace gpuprof::analysis
