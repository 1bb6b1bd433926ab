#pragma once

#include <string>
#include <vector>

#include "analysis/diagnosis/idle.h"
#include "analysis/diagnosis/origin.h"

namespace gpuprof::analysis {

/// Adds up lost time by region, and says where it lies.
class Blame {
 public:
  explicit Blame(const RegionTree& tree) : tree_(tree), within_(tree.regions.size()) {}

  void add(RegionId region, Interval time);
  /// These two also note who is to blame.
  void add(OpId op, Interval time);
  void add(const IdleStretch& stretch);
  const CulpritSample& culprits() const { return culprits_; }

  Nanos total() const { return total_; }
  /// The longest stretch that was added.
  Interval worst() const { return worst_; }
  /// The time in the region and in all below it.
  Nanos within(RegionId region) const { return totals()[region]; }

  /// The innermost region that holds most of the time. It stops at one that launches nothing,
  /// since that is the phase to fix and what lies below is its detail.
  RegionId place() const;

 private:
  const IdVector<RegionId, Nanos>& totals() const;

  const RegionTree& tree_;
  /// Each region's own time, until totals() adds in its children's.
  mutable IdVector<RegionId, Nanos> within_;
  mutable bool is_totalled_ = false;
  Nanos total_{};
  Interval worst_;
  CulpritSample culprits_;
};

/// Time by name, such as that of calls.
class NamedTimes {
 public:
  void add(StringId name, Nanos time) { add_to(times_[name], time); }
  bool empty() const { return times_.size() == 0; }
  /// Longest first.
  std::vector<std::pair<StringId, Nanos>> ranked() const;
  /// "poll (3.10 s), read (1.20 s)": up to three that each hold a tenth of the time.
  std::string describe(const StringPool& strings) const;

 private:
  DenseMap<StringId, Nanos> times_;
};

}  // namespace gpuprof::analysis
