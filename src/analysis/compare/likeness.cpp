#include "analysis/compare/likeness.h"

#include <cmath>

#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

/// Counts that differ by less are alike: the edges of a recording cut some of a step off.
constexpr double kCountSlack = 0.1;

/// From 0 for equal to 1.
double disparity(double a, double b) { return a == b ? 0 : std::abs(a - b) / std::max(a, b); }

/// Without GPU work, the regions within the steps stand in for it.
bool counts_as_work(const Digest& digest, const Tally& tally) {
  if (digest.has_gpu_work()) return is_gpu_op(tally.subject);
  return tally.subject == Subject::kRegionWall && tally.alias != digest.step_region &&
         tally.whole.count > 1;
}

std::vector<std::pair<const Tally*, const Tally*>> common_work(const Digest& a, const Digest& b) {
  std::map<TallyKey, const Tally*> of_a;
  for (const Tally& tally : a.tallies) {
    if (counts_as_work(a, tally)) of_a[{tally.subject, tally.key}] = &tally;
  }
  std::vector<std::pair<const Tally*, const Tally*>> pairs;
  for (const Tally& tally : b.tallies) {
    if (const Tally* like = value_or(of_a, {tally.subject, tally.key}); like != nullptr)
      pairs.emplace_back(like, &tally);
  }
  return pairs;
}

/// How far apart the counts are, weighed by time: from 0 for equal to 1.
double count_mismatch(const Digest& a, const Digest& b, bool is_per_step,
                      double Amount::*count = &Amount::count) {
  double mismatch = 0;
  double weights = 0;
  for (const auto& [ours, theirs] : common_work(a, b)) {
    const double weight = ours->whole.time + theirs->whole.time;
    mismatch +=
        weight * disparity(ours->amount(is_per_step).*count, theirs->amount(is_per_step).*count);
    weights += weight;
  }
  return weights > 0 ? mismatch / weights : 0;
}

bool have_kernels(const Digest& a, const Digest& b) {
  return a.find(Subject::kKernel) != nullptr && b.find(Subject::kKernel) != nullptr;
}

/// How much of their work the pairs that `agree` are. Kernels speak for the work if both have
/// some, since copies also come with set-up.
struct Agreement {
  double lesser_share = 0;
  double greater_share = 0;
};

Agreement measure_agreement(const Digest& a, const Digest& b, bool is_per_step, auto agree) {
  const bool is_by_kernels = have_kernels(a, b);
  const auto time_of = [&](const Tally& tally) {
    return is_by_kernels && tally.subject != Subject::kKernel ? 0 : tally.amount(is_per_step).time;
  };
  std::array<double, 2> shares{};
  for (const auto& [ours, theirs] : common_work(a, b)) {
    if (time_of(*ours) == 0 ||
        !agree(ours->amount(is_per_step).count, theirs->amount(is_per_step).count))
      continue;
    shares = {shares[0] + time_of(*ours), shares[1] + time_of(*theirs)};
  }
  for (const size_t side : {0, 1}) {
    const Digest& digest = side == 0 ? a : b;
    double all = 0;
    for (const Tally& tally : digest.tallies)
      all += counts_as_work(digest, tally) ? time_of(tally) : 0;
    if (all > 0) shares.at(side) /= all;
  }
  return {std::ranges::min(shares), std::ranges::max(shares)};
}

/// The same launches, threads or input, in larger or smaller steps.
bool is_cut_otherwise(const Digest& a, const Digest& b) {
  const auto only_wholes_match = [](double of_steps, double of_wholes) {
    return of_steps > kCountSlack && of_wholes < of_steps / 2;
  };
  return only_wholes_match(count_mismatch(a, b, true), count_mismatch(a, b, false)) ||
         only_wholes_match(count_mismatch(a, b, true, &Amount::threads),
                           count_mismatch(a, b, false, &Amount::threads)) ||
         only_wholes_match(disparity(input_bytes(a, true), input_bytes(b, true)),
                           disparity(input_bytes(a, false), input_bytes(b, false)));
}

}  // namespace

bool have_like_steps(const Digest& a, const Digest& b) {
  if (a.steps == 0 || b.steps == 0) return false;
  if (a.steps != b.steps && is_cut_otherwise(a, b)) return false;
  if (!a.step_region.empty() && a.step_region == b.step_region) return true;
  if (a.steps != b.steps) return have_like_counts(a, b);
  return std::ranges::any_of(common_work(a, b), [](const auto& pair) {
    const double count = pair.first->per_step.count;
    return count > 0 && disparity(count, pair.second->per_step.count) < kCountSlack;
  });
}

bool have_like_counts(const Digest& a, const Digest& b) {
  // A fix can replace most of the kernels of one side.
  constexpr double kLeastShare = 0.2;
  const Agreement like = measure_agreement(
      a, b, true, [](double ours, double theirs) { return disparity(ours, theirs) < kCountSlack; });
  return like.lesser_share >= kLeastShare && like.greater_share >= 0.5;
}

bool have_like_totals(const Digest& a, const Digest& b) {
  return count_mismatch(a, b, false) < kCountSlack;
}

bool only_steps_are_alike(const Digest& a, const Digest& b) {
  constexpr double kLeastMismatch = 0.01;
  const double of_wholes = count_mismatch(a, b, false);
  return of_wholes > kLeastMismatch && count_mismatch(a, b, true) < of_wholes / 2;
}

std::optional<double> find_work_ratio(const Digest& a, const Digest& b) {
  constexpr double kTolerance = 0.04;
  constexpr double kLeastAgreement = 0.8;
  const bool is_by_kernels = have_kernels(a, b);
  double our_count = 0;
  double their_count = 0;
  for (const auto& [ours, theirs] : common_work(a, b)) {
    if (is_by_kernels && ours->subject != Subject::kKernel) continue;
    our_count += ours->whole.count;
    their_count += theirs->whole.count;
  }
  const double apart = disparity(our_count, their_count);
  if (!a.has_gpu_work() || apart < kTolerance) return std::nullopt;
  const double ratio = their_count / our_count;
  const Agreement like = measure_agreement(a, b, false, [&](double ours, double theirs) {
    return disparity(ours * ratio, theirs) <= std::max(kTolerance, apart / 2);
  });
  if (like.lesser_share < kLeastAgreement) return std::nullopt;
  return ratio;
}

double input_bytes(const Digest& digest, bool is_per_step) {
  double bytes = 0;
  for (const Tally& tally : digest.tallies) {
    if (tally.subject == Subject::kCopy && contains(tally.name, "memcpy Host-to-Device"))
      bytes += tally.amount(is_per_step).bytes;
  }
  return bytes;
}

}  // namespace gpuprof::analysis
