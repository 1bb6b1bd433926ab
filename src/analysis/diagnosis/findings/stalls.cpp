// The findings about calls that hold the host up while the GPU runs dry.

#include <algorithm>
#include <set>

#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {
namespace {

/// The idle time that has one cause, and the calls behind it.
struct Stall {
  Stall(const Subject& subject, IdleCause cause) : blame(subject.regions) {
    Nanos last_end = Nanos::min();
    subject.for_idle({cause}, [&](const IdleStretch& stretch) {
      blame.add(stretch.region, stretch.time);
      calls.add(stretch.call, stretch.time.duration());
      if (std::exchange(last_end, stretch.time.end) != stretch.time.start)
        starts.push_back(stretch.time.start);
    });
  }

  Blame blame;
  NamedTimes calls;
  std::vector<Nanos> starts;
};

/// Allocating is expected at the start of a phase; it is a fault only if it keeps coming back.
bool recurs(const Subject& subject, const std::vector<Nanos>& times) {
  constexpr size_t kFewestSteps = 3;
  constexpr size_t kFewestGaps = 8;
  std::set<std::optional<size_t>> places;
  const IntervalSet& busy = subject.gpus.front().use.busy;
  for (const Nanos time : times) {
    places.insert(subject.steps
                      ? subject.steps->step_at(time)
                      : std::ranges::upper_bound(busy, time, {}, &Interval::end) - busy.begin());
  }
  places.erase(std::nullopt);
  return places.size() >= (subject.steps ? kFewestSteps : kFewestGaps);
}

}  // namespace

Findings sync_stall(const Subject& subject) {
  const Stall stall(subject, IdleCause::kSync);
  if (!subject.matters(stall.blame.total())) return {};
  Finding finding = finding_from(stall.blame);
  finding.evidence = fmt::format(
      "The host waits for the GPU to drain, and the GPU then waits for the host, in {}: {}.",
      counted(stall.starts.size(), "gap"), stall.calls.describe(subject.trace.strings));
  finding.advice =
      "Let the host run ahead: drop the synchronisation, order streams with cudaStreamWaitEvent, "
      "and read results every few steps or a step late. In PyTorch, .item(), .cpu() and printing a "
      "tensor all synchronise; torch.cuda.set_sync_debug_mode(\"warn\") finds them.";
  finding.metrics = {{"gaps", stall.starts.size()}};
  return {finding};
}

Findings allocation_stall(const Subject& subject) {
  const Stall stall(subject, IdleCause::kAllocation);
  if (!subject.matters(stall.blame.total()) || !recurs(subject, stall.starts)) return {};
  Finding finding = finding_from(stall.blame);
  finding.evidence = fmt::format(
      "Memory is allocated or freed between launches, and the GPU idles {}: {}.",
      counted(stall.starts.size(), "time"), stall.calls.describe(subject.trace.strings));
  finding.advice =
      "Allocate before the loop and reuse the buffers, or use a pool (cudaMallocAsync). cudaFree "
      "also waits for the whole GPU. In PyTorch, avoid empty_cache() and try "
      "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
  finding.metrics = {{"gaps", stall.starts.size()}};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
