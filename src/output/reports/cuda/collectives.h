#pragma once

#include <map>

#include "analysis/core/library_use.h"

namespace gpuprof::output {

/// What payloads say of a collective. Each is missing where they do not.
struct Collective {
  std::optional<int64_t> bytes;
  std::optional<int64_t> ranks;
  /// PyTorch's name for the process group.
  std::string group;
};

/// Reads the payloads of NCCL's own ranges, and those of PyTorch's.
class CollectiveReader {
 public:
  /// Only the call that made a communicator gives its size. A selection keeps all strings, so that
  /// call need only be among those of `source`.
  CollectiveReader(const Trace& trace, const Trace& source);

  const Collective& of(const analysis::LibraryUse& use);

 private:
  const Trace& trace_;
  std::map<std::string, int64_t> communicator_sizes_;
  DenseMap<std::array<StringId, 2>, Collective> known_;
};

}  // namespace gpuprof::output
