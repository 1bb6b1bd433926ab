#include <algorithm>
#include <map>

#include "analysis/diagnosis/findings/rules.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

/// One kind of collective: its kernels on each GPU, in order.
using Participants = std::vector<std::vector<Interval>>;

/// The other GPU's part in the collective that is the `turn`th of `own`.
const Interval* counterpart(const std::vector<Interval>& own, size_t turn,
                            const std::vector<Interval>& other) {
  // Counting needs no common clock. Where a recording missed some, they still end together.
  if (other.size() == own.size()) return &other[turn];
  const Interval time = own[turn];
  const auto distance = [time](const Interval* to) { return std::chrono::abs(to->end - time.end); };
  const Interval* best = nullptr;
  auto next = std::ranges::upper_bound(other, time.end, {}, &Interval::start);
  for (int tried = 0; tried < 2 && next != other.begin(); ++tried) {
    --next;
    if (next->touches(time) && (best == nullptr || distance(&*next) < distance(best)))
      best = &*next;
  }
  return best;
}

/// A collective ends on all GPUs together, so the one whose kernel is shortest came last.
void add_straggler_waits(const Participants& kernels, std::vector<Nanos>& waited_for) {
  const auto first = std::ranges::find_if(kernels, [](const auto& own) { return !own.empty(); });
  for (size_t turn = 0; first != kernels.end() && turn < first->size(); ++turn) {
    std::vector<std::pair<Nanos, size_t>> lengths;
    for (size_t gpu = 0; gpu < kernels.size(); ++gpu) {
      if (const Interval* run = counterpart(*first, turn, kernels[gpu]))
        lengths.emplace_back(run->duration(), gpu);
    }
    const auto [shortest, last] = std::ranges::min(lengths);
    for (const auto& [length, gpu] : lengths) add_to(waited_for[last], length - shortest);
  }
}

/// Communication that no kernel hides, in its three forms.
struct ExposedCommunication {
  explicit ExposedCommunication(const Subject& subject) : blame(subject.regions) {
    for (const GpuAccount& gpu : subject.gpus) add_collectives(subject, gpu);
    in_kernels = blame.total();
    for (const GpuAccount& gpu : subject.gpus) add_peer_copies(subject, gpu);
    in_copies = blame.total() - in_kernels;
    if (subject.trace.library_calls.empty()) return;
    subject.for_idle({IdleCause::kHostWait}, [&](const IdleStretch& stretch) {
      if (!is_in_mpi(subject.trace, stretch)) return;
      blame.add(stretch);
      mpi_calls.add(stretch.call, stretch.time.duration());
      add_to(in_mpi, stretch.time.duration());
    });
  }

  void add_collectives(const Subject& subject, const GpuAccount& gpu) {
    if (gpu.use.communication.empty()) return;
    std::vector<OpId> kernels;
    for (const OpId id : gpu.ops) {
      const GpuOp& op = subject.trace.ops[id];
      const KernelVariant* kernel = subject.kernels.find(id);
      if (kernel == nullptr || kernel->traits->kind != "communication" ||
          op.time.end <= subject.steady_from)
        continue;
      kernels.push_back(id);
      collectives.try_emplace(op.name, subject.gpus.size())
          .first->second[&gpu - subject.gpus.data()]
          .push_back(op.time);
    }
    subject.blame_exposed(kernels, gpu.use.compute, blame);
    if (!kernels.empty())
      add_to(kernel_time, overlap(gpu.use.communication,
                                  {subject.trace.ops[kernels.front()].time.start, kTimeLimit}));
  }

  /// A copy that follows a kernel in its stream also costs the hand-over between the two.
  void add_peer_copies(const Subject& subject, const GpuAccount& gpu) {
    constexpr Nanos kLongestHandOver = std::chrono::microseconds(10);
    if (gpu.use.copy.empty() || gpu.use.compute.empty()) return;
    std::vector<OpId> copies;
    GpuOp previous;
    for (const OpId id : subject.steady_ops(gpu)) {
      const GpuOp op = subject.trace.ops[id];
      if (op.kind == OpKind::kCopy && subject.trace.transfer(op).kind == CopyKind::kPeerToPeer) {
        copies.push_back(id);
        const Interval gap{previous.time.end, op.time.start};
        if (previous.stream == op.stream && gap.start < gap.end &&
            gap.duration() <= kLongestHandOver && !meets(gpu.use.compute, gap))
          blame.add(id, gap);
      }
      previous = op;
    }
    subject.blame_exposed(copies, gpu.use.compute, blame);
    peer_copies += std::ssize(copies);
  }

  Blame blame;
  Nanos in_kernels{};
  Nanos in_copies{};
  Nanos in_mpi{};
  /// Hidden or not.
  Nanos kernel_time{};
  int64_t peer_copies = 0;
  NamedTimes mpi_calls;
  std::map<StringId, Participants> collectives;
};

void describe_exposure(const Subject& subject, const ExposedCommunication& found,
                       Finding& finding) {
  std::vector<std::string> facts;
  const auto is_notable = [&](Nanos time) { return time > finding.cost / 10; };
  if (is_notable(found.in_kernels))
    facts.push_back(fmt::format("Of {} in communication kernels, {} has no compute beside it.",
                                human_duration(found.kernel_time),
                                share_of(found.in_kernels, found.kernel_time)));
  if (is_notable(found.in_copies))
    facts.push_back(fmt::format("{} between GPUs take {} with no compute beside them.",
                                counted(found.peer_copies, "copy", "copies"),
                                human_duration(found.in_copies)));
  if (is_notable(found.in_mpi))
    facts.push_back(fmt::format("The GPU idles while the host is in {}.",
                                found.mpi_calls.describe(subject.trace.strings)));
  finding.evidence = join(facts, " ");
  finding.metrics = {{"communication_ns", found.kernel_time.count()},
                     {"peer_copy_ns", found.in_copies.count()},
                     {"mpi_ns", found.in_mpi.count()}};
  const Nanos most = std::max({found.in_kernels, found.in_copies, found.in_mpi});
  finding.form = most == found.in_kernels ? "collectives"
                 : most == found.in_mpi   ? "mpi"
                                          : "peer-copies";
  if (most == found.in_kernels) {
    const bool overlaps = found.in_kernels < found.kernel_time - found.kernel_time / 3;
    finding.advice =
        overlaps
            ? "Part of it is overlapped already, so communicate less often, or send a smaller type."
            : subject.advice(
                  "Overlap it with compute on another stream, communicate less often, or send a "
                  "smaller type.",
                  {{Toolchain::kPyTorch,
                    "Overlap communication with compute (DDP buckets, FSDP prefetch, "
                    "async_op=True), communicate less often with gradient accumulation, or send a "
                    "smaller type."}});
  } else if (most == found.in_mpi) {
    const bool is_non_blocking =
        contains(subject.trace.strings[found.mpi_calls.ranked().front().first], "Wait");
    finding.advice = fmt::format(
        "The host waits for other ranks: queue independent GPU work before it waits, {}and even "
        "out the ranks' work.",
        is_non_blocking ? "" : "start messages earlier with non-blocking calls, ");
  } else {
    finding.advice =
        "Compute the boundary first, and copy it on another stream while the interior is computed.";
  }
}

Remedy overlapping_communication(const Subject& subject, Nanos cost) {
  // The last message has nothing left to hide behind, and there must be kernels to hide the rest.
  static constexpr Estimate kHidden = {0.4, 0.7, 1};
  Nanos compute{};
  for (const GpuAccount& gpu : subject.gpus)
    add_to(compute, overlap(gpu.use.compute, {subject.steady_from, kTimeLimit}));
  return {"Overlapping the communication",
          [](const Node& node, Scenario scenario, Timing& timing) {
            if (node.uses(replay::Resource::kLink)) timing.hide(kHidden[scenario]);
            if (node.mpi_call != StringId{}) timing.lead *= 1 - kHidden[scenario];
          },
          subject.elapsed(std::min(cost, compute), {1, 1, 1})};
}

}  // namespace

Findings exposed_communication(const Subject& subject) {
  const Trace& trace = subject.trace;
  const ExposedCommunication found(subject);
  if (!subject.matters(found.blame.total())) return {};
  Finding finding = finding_from(found.blame);
  describe_exposure(subject, found, finding);
  finding.remedy = overlapping_communication(subject, finding.cost);
  if (found.in_kernels <= finding.cost / 10) return {finding};

  std::vector<Nanos> waited_for(subject.gpus.size());
  for (const auto& [name, kernels] : found.collectives) add_straggler_waits(kernels, waited_for);
  const auto worst = std::ranges::max_element(waited_for);
  const Nanos waiting = total_time(waited_for, std::identity());
  if (*worst > waiting / 2 && *worst > found.kernel_time / 10) {
    const GpuAccount& late = subject.gpus[worst - waited_for.begin()];
    finding.evidence += fmt::format(" The others wait {} for {}, which arrives last.",
                                    human_duration(*worst), subject.name_of(late));
    finding.advice =
        fmt::format("First find why {} is late: uneven work, slower input or lower clocks. {}",
                    subject.name_of(late), finding.advice);
    append(finding.metrics,
           {{"straggler_gpu", trace.gpus[late.gpu].number}, {"straggler_wait_ns", worst->count()}});
    if (late.rank) finding.metrics.emplace_back("straggler_rank", *late.rank);
    // If all did the mean of the work, each would be done sooner by what the others wait on
    // average.
    const Estimate evened = subject.elapsed(*worst, {0.5, 0.8, 1});
    if (*worst > finding.cost / 2) finding.remedy = {"Evening out the ranks' work", {}, evened};
  } else if (subject.gpus.size() == 1) {
    finding.advice += " Give analyze the traces of all ranks to see which one the others wait for.";
  }
  return {finding};
}

}  // namespace gpuprof::analysis::rules
