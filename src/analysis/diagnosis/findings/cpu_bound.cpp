#include "analysis/diagnosis/findings/host_evidence.h"
#include "analysis/diagnosis/findings/rules.h"
#include "base/text.h"

namespace gpuprof::analysis::rules {
namespace {

constexpr size_t kMostPlaces = 3;

Finding describe_starvation(const Subject& subject, RegionId place,
                            const Packed<IdleStretch>& stretches) {
  Blame blame(subject.regions);
  NamedTimes waits;
  NamedTimes cuda_calls;
  Nanos waiting{};
  Nanos in_cuda{};
  Nanos in_mpi{};
  for (const IdleStretch& stretch : stretches) {
    blame.add(stretch.region, stretch.time);
    if (stretch.cause == IdleCause::kHostWork) continue;
    const bool is_wait = stretch.cause == IdleCause::kHostWait;
    (is_wait ? waits : cuda_calls).add(stretch.call, stretch.time.duration());
    Nanos& sum = is_wait ? waiting : in_cuda;
    sum = saturating_sum(sum, stretch.time.duration());
    if (subject.trace.strings[stretch.call].starts_with("MPI_"))
      in_mpi = saturating_sum(in_mpi, stretch.time.duration());
  }
  const Nanos cost = blame.total();
  const Nanos working = cost - waiting - in_cuda;

  Finding finding{.cost = cost, .region = place, .example = blame.worst()};
  finding.metrics = {{"host_work_ns", working.count()},
                     {"host_wait_ns", waiting.count()},
                     {"other_call_ns", in_cuda.count()}};
  finding.waits = waits.ranked();
  const std::string where = place == kRootRegion ? ""
                                                 : fmt::format(" while the host is in \"{}\"",
                                                               subject.regions.name(place));
  finding.evidence =
      fmt::format("The GPU has nothing to run for {}{}, which is {} of its idle time.",
                  human_duration(cost), where, share_of(cost, subject.idle));
  if (waiting > cost / 10)
    finding.evidence +=
        fmt::format(" The host waits in {}.", waits.describe(subject.trace.strings));
  explain_host_waits(subject.trace, stretches, waiting, finding);
  if (in_cuda > cost / 10)
    finding.evidence +=
        fmt::format(" The host is in {}.", cuda_calls.describe(subject.trace.strings));
  if (working > cost / 10)
    finding.evidence +=
        fmt::format(" For {} the host is in no traced call.", human_duration(working));
  const StateTimes states = explain_host_work(subject.trace, stretches, working, finding);

  const std::string name = to_lower(subject.regions.name(place));
  if (states[ThreadState::kPreempted] > cost / 2) {
    finding.advice =
        "The thread is ready to run but has no CPU: give the job more cores, run fewer threads or "
        "workers (OMP_NUM_THREADS), or pin it to a core of its own.";
  } else if (in_mpi > cost / 2) {
    finding.advice =
        "The host waits for other ranks: queue independent GPU work before it waits, start "
        "messages earlier with non-blocking calls, and even out the ranks' work.";
  } else if (contains_any(name, {"data", "input", "preprocess"})) {
    finding.advice =
        "Prepare input ahead of the GPU: use more loader workers and prefetching (PyTorch: "
        "num_workers, persistent_workers), cache decoded samples, or move preprocessing to the "
        "GPU.";
  } else if (in_cuda > cost / 2) {
    finding.advice =
        "Create contexts, streams, modules and graphs once, before the work starts, and reuse "
        "them.";
  } else if (saturating_sum(waiting, states[ThreadState::kBlocked]) > cost / 2) {
    finding.advice =
        "Do this waiting on another thread, or start it a step early, so that the GPU has work "
        "queued meanwhile.";
  } else {
    finding.advice =
        "Speed up this host code, move it to another thread or to the GPU, or queue GPU work "
        "before it.";
  }
  if (subject.trace.ranges.empty()) finding.advice += " NVTX ranges would show which phase it is.";
  if (working - states.off_cpu() > cost / 2 && subject.trace.cpu_samples.empty())
    finding.advice += " gpuprof profile --sample process-tree would name the functions.";
  return finding;
}

}  // namespace

Findings cpu_bound(const Subject& subject) {
  const auto for_starved = [&](auto visit) {
    subject.for_idle({IdleCause::kHostWork, IdleCause::kHostWait, IdleCause::kOtherCall}, visit);
  };
  Findings findings;
  std::optional<Blame> rest(std::in_place, subject.regions);
  for_starved([&](const IdleStretch& stretch) { rest->add(stretch.region, stretch.time); });
  while (findings.size() < kMostPlaces && subject.matters(rest->total())) {
    RegionId place = rest->place();
    while (!subject.matters(rest->within(place))) place = subject.regions.regions[place].parent;
    rest.emplace(subject.regions);
    Packed<IdleStretch> here;
    for_starved([&](const IdleStretch& stretch) {
      for (const Finding& earlier : findings) {
        if (subject.regions.is_within(stretch.region, earlier.region)) return;
      }
      subject.regions.is_within(stretch.region, place) ? here.push_back(stretch)
                                                       : rest->add(stretch.region, stretch.time);
    });
    findings.push_back(describe_starvation(subject, place, here));
  }
  return findings;
}

}  // namespace gpuprof::analysis::rules
