#pragma once

#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {

/// Smaller copies take as long from any memory, and say nothing of bandwidth.
inline constexpr int64_t kBulkBytes = 256 << 10;

/// Nothing for other work, for the legs of a staged copy between GPUs, and for MPI's staging.
std::optional<Transfer> host_copy(const Subject& subject, OpId id);

inline bool uses(const Transfer& copy, MemoryKind kind) {
  return copy.source == kind || copy.destination == kind;
}

struct CopyVolume {
  void add(const Trace& trace, OpId op);
  double bytes_per_second() const {
    return 1e9 * static_cast<double>(bytes) / std::max(length_of(time), 1.0);
  }
  std::string describe() const;

  int64_t copies = 0;
  int64_t bytes = 0;
  Nanos time{};
};

/// The bytes a second that pinned memory reaches over the link between the host and the GPUs.
struct HostLink {
  explicit HostLink(const Subject& subject);

  Estimate rate;
  /// By the trace's own pinned copies. Otherwise it is that of the GPU's generation.
  bool is_measured = false;
};

/// One flag for each operation.
std::vector<bool> mark_ops(const Trace& trace, std::span<const OpId> ops);

}  // namespace gpuprof::analysis::rules
