#pragma once

#include "model/correlation_set.h"
#include "model/trace.h"

namespace gpuprof {

/// Watches batches go by, without keeping them, for signs that check_health() would find something.
class DamageSigns {
 public:
  /// What see() needs beside the times.
  static Columns columns(const Kind& kind);

  void see(Batch& batch);
  /// After each scan of a whole table.
  void end_scan(const Kind& kind, const StringPool& strings);
  bool are_any() const;

 private:
  struct Operation {
    Interval time;
    int64_t correlation = 0;
  };
  struct Calls {
    uint64_t count = 0;
    Nanos first = Nanos::max();
  };

  static bool is_out_of_turn(const Operation& last, const Operation& next);

  bool has_odd_times_ = false;
  /// By stream: the row before, and the ids of all before it.
  DenseMap<int64_t, Operation> last_;
  CorrelationSet seen_;
  /// In the scan in hand: rows, and those of each call's name.
  uint64_t rows_ = 0;
  std::vector<Calls> calls_;
  /// Kernels before the last gap that is longer than all before it.
  uint64_t rows_before_silence_ = 0;
  // From all scans.
  Interval kernel_starts_ = Interval::nothing();
  Nanos first_launch_ = Nanos::max();
  std::optional<uint64_t> kernels_;
  uint64_t kernel_launches_ = 0;
};

}  // namespace gpuprof
