#pragma once

#include "model/trace.h"

namespace gpuprof {

/// Watches batches go by, keeping little of them, for signs that check_health() would find
/// something.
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

  struct Scan {
    /// By name.
    std::vector<Calls> calls;
    /// By stream, the row before.
    DenseMap<int64_t, Operation> last;
    PackedInts starts;
    /// The starts of the rows that go back in time, which may repeat earlier ones.
    DenseMap<int64_t, int64_t> steps_back;
    /// Kernels before the last gap that is longer than all before it.
    uint64_t rows_before_silence = 0;
  };

  static bool is_out_of_turn(const Operation& last, const Operation& next);
  void see_calls(Batch& batch);
  void see_work(Batch& batch);
  void end_work(const Kind& kind);

  Scan scan_;
  /// Tables of GPU work, whose second scan would show nothing new.
  std::vector<const Kind*> seen_;
  bool has_odd_times_ = false;
  Interval kernel_starts_ = Interval::nothing();
  Nanos first_launch_ = Nanos::max();
  std::optional<uint64_t> kernels_;
  uint64_t kernel_launches_ = 0;
};

}  // namespace gpuprof
