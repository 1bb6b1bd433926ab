#include "record/drain/losses.h"

namespace gpuprof::record {
namespace {

/// Reads as "3 records dropped...", from the count, the noun and the rest.
struct LossText {
  uint8_t tally;
  Severity severity;
  /// Null for a tally that is part of another's text.
  const char* code;
  std::string_view noun;
  std::string_view rest;
};

/// {} is the time spent waiting.
constexpr auto kProcessLosses = std::to_array<LossText>({
    {spool::kDroppedEvents, Severity::kLoss, "spool-full", "record",
     "dropped for lack of room in the spool; raise --spool-size"},
    {spool::kDroppedForFullDisk, Severity::kLoss, "spool-disk-full", "record",
     "dropped: the spool's file system is full; name another with --spool-dir"},
    {spool::kOversizedEvents, Severity::kLoss, "oversized-events", "NVTX event",
     "dropped: an event's name and payloads may take 16 MiB in all"},
    {spool::kWaits, Severity::kWarning, "spool-waits", "wait",
     "for room in the spool, {} in all; raise --spool-size"},
    {spool::kWaitNanoseconds, Severity::kInfo, nullptr, "", ""},
    {spool::kSurplusPops, Severity::kWarning, "surplus-pops", "NVTX pop",
     "with no range open, ignored"},
    {spool::kCutStrings, Severity::kLoss, "cut-strings", "oversized name or payload record",
     "cut short"},
    {spool::kCuptiDropped, Severity::kLoss, "cupti-dropped", "CUDA record", "dropped by CUPTI"},
    {spool::kCuptiUnfinished, Severity::kLoss, "cupti-unfinished", "CUDA record",
     "unfinished: the work was still running, or the GPU had no memory left for timestamps"},
    {spool::kCuptiOffClock, Severity::kLoss, "cupti-clock", "CUDA record",
     "timed outside the run: another user of CUPTI, such as torch.profiler, changed its clock"},
    {spool::kCuptiUnreadable, Severity::kLoss, "cupti-unreadable", "CUPTI buffer",
     "read only up to an incomplete or unknown record"},
    {spool::kInterruptingCalls, Severity::kLoss, "interrupting-calls", "OS call",
     "left out: made by a signal handler while another was being recorded"},
    {spool::kInterruptingEvents, Severity::kLoss, "interrupting-events", "NVTX event",
     "left out: made by a signal handler or an allocator while another was being recorded"},
    {spool::kUnwatchedThreads, Severity::kWarning, "unwatched-threads", "thread",
     "too many for the spool, so calls that never returned may be missing; raise --spool-size"},
    {spool::kUnlistedPythonThreads, Severity::kLoss, "python-threads", "Python thread",
     "without stacks: more than 4,096 lived at once"},
    {spool::kUnreadPythonBacktraces, Severity::kLoss, "python-backtraces", "Python backtrace",
     "left out: the stack could not be read"},
    {spool::kUnfollowedTransfers, Severity::kInfo, "ucx-unfollowed", "UCX transfer",
     "with a submission but no end: still pending, freed early, or not watched"},
    {spool::kUnpairedOpenAccEvents, Severity::kLoss, "openacc-unpaired", "OpenACC event",
     "left out: the runtime told only of its start, or only of its end"},
    {spool::kPendingGpuTimes, Severity::kInfo, "graphics-pending", "graphics workload",
     "still on the GPU when recording ended, and left out"},
    {spool::kUntimedWorkloads, Severity::kWarning, "graphics-untimed", "graphics workload",
     "without a GPU time, labels included: the queue has no timestamps or can only copy, the work "
     "is "
     "protected, or memory ran out"},
    {spool::kUntimedLabels, Severity::kWarning, "labels-untimed", "debug label",
     "without a GPU time: no timestamp is allowed there, or it was never ended"},
});

/// {} is the name of one of the programs.
constexpr auto kSessionLosses = std::to_array<LossText>({
    {spool::kEventsWithoutSlot, Severity::kLoss, "no-slot", "record",
     "dropped: more than 2,048 processes were traced at once"},
    {spool::kEventsWithoutMemory, Severity::kLoss, "no-memory", "record",
     "dropped: the program had run out of memory"},
    {spool::kProgramsWithoutAddressSpace, Severity::kLoss, "no-address-space", "program",
     "not recorded: ulimit -v leaves no room for the spool ({}); raise it, or lower --spool-size"},
    {spool::kStaticPrograms, Severity::kLoss, "static-program", "statically linked program",
     "used NVTX and could not be recorded ({}); link without -static"},
    {spool::kUnfollowedPrograms, Severity::kWarning, "unfollowed", "program",
     "not recorded in full ({}): started as another user, or without gpuprof's variables; add to "
     "LD_PRELOAD instead of replacing it"},
    {spool::kClearedEnvironments, Severity::kLoss, "cleared-environment", "program",
     "removed gpuprof's variables and then used NVTX or CUDA, which was not recorded ({})"},
});

template <size_t Size>
constexpr bool lists_all(const std::array<LossText, Size>& texts, size_t count) {
  for (size_t i = 0; i < Size; ++i) {
    if (texts[i].tally != i) return false;
  }
  return Size == count;
}
static_assert(lists_all(kProcessLosses, spool::kTallyCount) &&
              lists_all(kSessionLosses, spool::kSessionTallyCount));

/// Any other warning, even one added later, may mean that events are missing.
bool leaves_trace_whole(const Diagnostic& note) {
  constexpr auto kHarmless =
      std::to_array<std::string_view>({"cupti-version", "few-frames", "left-open", "python-blurred",
                                       "renamed", "spool-waits", "surplus-ends", "surplus-pops"});
  // Python's samples are a loss where they were asked for.
  const bool lacks_implied_samples =
      note.severity == Severity::kWarning &&
      (note.code == "no-python-sampling" || note.code == "python-torn");
  // With no process to blame, CUDA was not used.
  return note.severity == Severity::kInfo || (note.code == "no-cuda" && !note.pid) ||
         lacks_implied_samples || holds(kHarmless, note.code);
}

}  // namespace

void explain_process_losses(const ProcessFacts& process, const Tallies& before,
                            const EventCounts& counts, bool cut_off, std::vector<Diagnostic>& out) {
  // A tally can fall, when a call that was held back is written after all.
  const auto tally = [&](size_t which) {
    return std::max(process.status.tallies[which], before[which]) - before[which];
  };
  const CountReporter report{out, process.pid()};
  for (const LossText& text : kProcessLosses) {
    if (text.code == nullptr || tally(text.tally) == 0) continue;
    const std::string waited = human_duration(static_cast<double>(tally(spool::kWaitNanoseconds)));
    report(tally(text.tally), text.severity, text.code, text.noun,
           fmt::format(fmt::runtime(text.rest), waited));
  }
  using enum Severity;
  report(counts.left_open, kWarning, "left-open", "range",
         "left open, and ended with the thread or process");
  report(counts.blocked_calls, kInfo, "blocked-calls", "call",
         "still blocked when the process or the window ended, and cut there");
  const auto note = [&](Severity severity, const char* text) {
    out.push_back({severity, "cut-off", text, 1, process.pid()});
  };
  if (cut_off && process.status.uses_cupti != 0) {
    note(kLoss, "ended without exit(), so CUDA records since the last flush are missing");
  } else if (cut_off && counts.of_kinds[kRange] + counts.of_kinds[kMark] > 0) {
    note(kInfo, "ended without exit(); its NVTX events are complete");
  }
  append(out, process.notes);
}

void explain_session_losses(const spool::Header& header, std::vector<Diagnostic>& out) {
  const CountReporter report{out};
  for (const LossText& text : kSessionLosses) {
    const spool::SessionCount& tally = header.tallies.at(text.tally);
    const uint64_t count = tally.count;
    std::string example(tally.example.begin(), tally.example.end());
    std::erase(example, '\0');
    if (example.empty()) example = "name unknown";
    report(count, text.severity, text.code, text.noun,
           fmt::format(fmt::runtime(text.rest), count > 1 ? "the first was " + example : example));
  }
  report(header.edges.missed, Severity::kLoss, "missed-windows", "capture range",
         "missed so far: they came faster than traces could be written");
}

std::string_view completeness(const std::vector<Diagnostic>& diagnostics) {
  if (find_by(diagnostics, &Diagnostic::severity, Severity::kLoss) != nullptr) return "incomplete";
  return std::ranges::all_of(diagnostics, leaves_trace_whole) ? "none lost" : "may be incomplete";
}

}  // namespace gpuprof::record
