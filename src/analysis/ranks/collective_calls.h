#pragma once

// What a trace says of each collective: PyTorch's details, NCCL's ranges, or the kernel's name.

#include <map>

#include "analysis/core/library_use.h"

namespace gpuprof::analysis {

enum class Operation : uint32_t {
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kAllToAll,
  kBroadcast,
  kReduce,
  kOther,
  kSend,
  kReceive,
  /// Either or both, which NCCL's kernel does not tell apart.
  kSendReceive,
};

inline constexpr auto kOperationNames =
    std::to_array<std::string_view>({"AllReduce", "AllGather", "ReduceScatter", "AllToAll",
                                     "Broadcast", "Reduce", "Other", "Send", "Recv", "SendRecv"});

inline bool is_point_to_point(Operation operation) { return operation >= Operation::kSend; }
/// True if no rank can finish before the last has begun.
inline bool synchronizes(Operation operation) { return operation <= Operation::kAllToAll; }

/// Each member is missing or empty where the trace does not say.
struct Collective {
  Operation operation = Operation::kOther;
  /// Of this rank's input.
  std::optional<int64_t> bytes = std::nullopt;
  std::optional<int64_t> ranks = std::nullopt;
  /// PyTorch's name for the process group.
  std::string group = {};
  /// The same on all members, and on no other communicator.
  std::string communicator = {};
  /// The communicator's count of its collectives.
  std::optional<int64_t> sequence = std::nullopt;
  /// The other end of a send or a receive, as a rank of the job.
  std::optional<int64_t> peer = std::nullopt;
};

/// Reads the payloads of NCCL's own ranges, and those of PyTorch's.
class CollectiveReader {
 public:
  /// Only the call that made a communicator gives its size. A selection keeps all strings, so that
  /// call need only be among those of `source`.
  CollectiveReader(const Trace& trace, const Trace& source);

  const Collective& of(const LibraryUse& use);

 private:
  const Trace& trace_;
  std::map<std::string, int64_t> communicator_sizes_;
  DenseMap<std::array<StringId, 3>, Collective> known_;
};

inline constexpr Parts kCollectiveParts = kLaunches | kRangeDetails | kCollectiveDetails;

/// Describes communication kernels by the best source that the trace has for each.
class CollectiveCatalog {
 public:
  /// The trace should have kCollectiveParts.
  explicit CollectiveCatalog(const Analysis& analysis);

  Collective of(OpId kernel);

 private:
  const Collective& of_record(StringId json);
  std::optional<Collective> from_pytorch(const GpuOp& kernel, const Call* launch);
  std::optional<Collective> from_nccl(const Call& launch);

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  /// By the kernel's stream and start.
  DenseMap<std::array<int64_t, 2>, StringId> details_;
  DenseMap<StringId, Collective> records_;
  DenseMap<StringId, Operation> by_name_;
  /// These two are made when a kernel first needs them.
  std::optional<std::vector<LibraryUse>> nccl_calls_;
  std::optional<CollectiveReader> reader_;
};

}  // namespace gpuprof::analysis
