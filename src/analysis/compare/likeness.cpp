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
double count_mismatch(const Digest& a, const Digest& b, bool is_per_step) {
  double mismatch = 0;
  double weights = 0;
  for (const auto& [ours, theirs] : common_work(a, b)) {
    const double weight = ours->whole.time + theirs->whole.time;
    mismatch +=
        weight * disparity(ours->amount(is_per_step).count, theirs->amount(is_per_step).count);
    weights += weight;
  }
  return weights > 0 ? mismatch / weights : 0;
}

/// The same work, or the same input, in larger or smaller steps.
bool is_cut_otherwise(const Digest& a, const Digest& b) {
  const auto only_wholes_match = [](double of_steps, double of_wholes) {
    return of_steps > kCountSlack && of_wholes < of_steps / 2;
  };
  return only_wholes_match(count_mismatch(a, b, true), count_mismatch(a, b, false)) ||
         only_wholes_match(disparity(input_bytes(a, true), input_bytes(b, true)),
                           disparity(input_bytes(a, false), input_bytes(b, false)));
}

}  // namespace

bool have_like_steps(const Digest& a, const Digest& b) {
  if (a.steps == 0 || b.steps == 0) return false;
  if (a.steps != b.steps && is_cut_otherwise(a, b)) return false;
  if (!a.step_region.empty() && a.step_region == b.step_region) return true;
  const bool share_a_marker = std::ranges::any_of(common_work(a, b), [](const auto& pair) {
    const double count = pair.first->per_step.count;
    return count > 0 && disparity(count, pair.second->per_step.count) < kCountSlack;
  });
  return share_a_marker && (a.steps == b.steps || count_mismatch(a, b, true) < kCountSlack);
}

bool only_steps_are_alike(const Digest& a, const Digest& b) {
  constexpr double kLeastMismatch = 0.01;
  const double of_wholes = count_mismatch(a, b, false);
  return of_wholes > kLeastMismatch && count_mismatch(a, b, true) < of_wholes / 2;
}

std::optional<WorkRatio> find_work_ratio(const Digest& a, const Digest& b) {
  constexpr double kTolerance = 0.04;
  constexpr double kLeastAgreement = 0.8;
  double our_count = 0;
  double their_count = 0;
  const auto pairs = common_work(a, b);
  for (const auto& [ours, theirs] : pairs) {
    our_count += ours->whole.count;
    their_count += theirs->whole.count;
  }
  if (!a.has_gpu_work() || disparity(our_count, their_count) < kTolerance) return std::nullopt;
  WorkRatio found{their_count / our_count};
  double our_time = 0;
  double their_time = 0;
  for (const auto& [ours, theirs] : pairs) {
    if (disparity(ours->whole.count * found.ratio, theirs->whole.count) > kTolerance) continue;
    our_time += ours->whole.time;
    their_time += theirs->whole.time;
    ++found.names;
  }
  if (our_time < kLeastAgreement * a.gpu_time() || their_time < kLeastAgreement * b.gpu_time())
    return std::nullopt;
  return found;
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
