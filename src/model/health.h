#pragma once

// Finds GPU work that cannot be true, before anything is concluded from it.

#include "model/trace.h"

namespace gpuprof {

/// What a full check needs.
inline constexpr Parts kHealthParts = kCalls | kGpuOps;

/// Checks one file's operations against their launches and their streams, as far as those were
/// loaded. Each fault becomes a diagnostic. Only work with no true time is left out.
void check_health(Trace& trace);

/// Watches batches go by, in constant memory, for signs that a full check would find something.
class DamageSigns {
 public:
  /// What see() needs beside the times.
  static Columns columns(const Kind& kind);

  void see(Batch& batch);
  /// After each scan of a whole table.
  void end_scan(const Kind& kind, const StringPool& strings);
  bool are_any() const;

 private:
  bool has_odd_times_ = false;
  /// By stream, the operation that ends last.
  DenseMap<int64_t, Interval> latest_;
  /// In the scan in hand: rows, and those of each call's name.
  uint64_t rows_ = 0;
  std::vector<uint64_t> calls_;
  std::optional<uint64_t> kernels_;
  uint64_t kernel_launches_ = 0;
};

}  // namespace gpuprof
