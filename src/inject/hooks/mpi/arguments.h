#pragma once

#include "events/library_call.h"
#include "inject/hooks/mpi/library.h"

namespace gpuprof::hooks {

/// MPI_Sendrecv has the most.
using Arguments = std::array<Word, 12>;

inline constexpr int kNoArgument = -1;

/// A call that succeeded, so that the arguments which MPI reads are valid. The others may be null,
/// and to ask MPI about them would end the program.
struct FinishedCall {
  const Mpi& mpi;
  const Arguments& arguments;
  /// It is an MPI_..._c function, whose counts have 64 bits.
  bool has_large_counts;
  /// Null if it has none.
  const Status* status;
  Word communicator;

  int32_t integer(int place) const { return static_cast<int32_t>(arguments[place]); }
  int64_t count(int place) const { return has_large_counts ? arguments[place] : integer(place); }
  bool is_in_place(int place) const { return arguments[place] == mpi.in_place; }
};

/// Fills in bytes, peers and tags.
using Describe = void(const FinishedCall& call, LibraryCallDetails& details);

/// Each serves all the functions whose arguments start as those of the one that it is named for.
namespace describe {
Describe send, recv, imrecv, probe, sendrecv, sendrecv_replace;
Describe bcast, reduce, gather, gatherv, scatter, scatterv;
Describe allreduce, allgather, allgatherv, alltoall, alltoallv, alltoallw;
Describe reduce_scatter, reduce_scatter_block, scan, exscan;
}  // namespace describe

}  // namespace gpuprof::hooks
