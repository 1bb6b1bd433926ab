// Bytes are counted as nsys counts them: as if each rank sent its data straight to each rank that
// needs it, itself included unless the call is in place.

#include <bit>

#include "inject/hooks/mpi/arguments.h"

namespace gpuprof::hooks::describe {
namespace {

/// The ranks that this one exchanges data with.
struct Peers {
  int own_rank = 0;
  int count = 0;
  /// They are the other group of an intercommunicator.
  int are_remote = 0;
  /// This rank's part stays where it is.
  bool skips_self;

  Peers(const FinishedCall& call, bool is_in_place) : skips_self(is_in_place) {
    call.mpi.comm_rank(call.communicator, &own_rank);
    call.mpi.comm_test_inter(call.communicator, &are_remote);
    (are_remote != 0 ? call.mpi.comm_remote_size : call.mpi.comm_size)(call.communicator, &count);
  }

  int64_t times(int64_t bytes) const { return bytes * (count - (skips_self ? 1 : 0)); }
};

/// The places of the arguments that say how much goes to or comes from each rank.
struct Blocks {
  enum Form : uint8_t { kOneCount, kCounts, kCountsAndTypes };
  int count;
  int type;
  Form form = kOneCount;

  int64_t bytes_for(const FinishedCall& call, int rank) const {
    if (form == kOneCount) return call.mpi.bytes(call.count(count), call.arguments[type]);
    const Word counts = call.arguments[count];
    return call.mpi.bytes(
        call.has_large_counts ? std::bit_cast<const int64_t*>(counts)[rank]
                              : std::bit_cast<const int*>(counts)[rank],
        form == kCounts ? call.arguments[type] : call.mpi.handle_at(call.arguments[type], rank));
  }

  int64_t total(const FinishedCall& call, const Peers& peers) const {
    if (form == kOneCount) return peers.times(bytes_for(call, 0));
    int64_t sum = 0;
    for (int rank = 0; rank < peers.count; ++rank) {
      if (!peers.skips_self || rank != peers.own_rank) sum += bytes_for(call, rank);
    }
    return sum;
  }
};

/// Between a root, which has a block for every rank, and the ranks, which have one each.
struct Rooted {
  int root;
  /// The buffer that the root may give as MPI_IN_PLACE.
  int own_buffer;
  Blocks own;
  Blocks all;

  void fill(const FinishedCall& call, int32_t& root_rank, int64_t& own_bytes,
            int64_t& all_bytes) const {
    root_rank = call.integer(root);
    if (root_rank == call.mpi.proc_null) return;
    const Peers peers(call,
                      root_rank >= 0 && own_buffer != kNoArgument && call.is_in_place(own_buffer));
    if (root_rank == (peers.are_remote != 0 ? call.mpi.is_root : peers.own_rank))
      all_bytes = all.total(call, peers);
    if (root_rank >= 0 && !peers.skips_self) own_bytes = own.bytes_for(call, 0);
  }
};

void to_root(const FinishedCall& call, const Rooted& places, LibraryCallDetails& details) {
  places.fill(call, details.peer, details.bytes, details.received_bytes);
}

void from_root(const FinishedCall& call, const Rooted& places, LibraryCallDetails& details) {
  places.fill(call, details.peer, details.received_bytes, details.bytes);
}

void same_to_all(const FinishedCall& call, Blocks sent, Blocks received,
                 LibraryCallDetails& details) {
  const Peers peers(call, call.is_in_place(0));
  details.bytes = peers.times((peers.skips_self ? received : sent).bytes_for(call, peers.own_rank));
  details.received_bytes = received.total(call, peers);
}

void each_to_each(const FinishedCall& call, Blocks sent, Blocks received,
                  LibraryCallDetails& details) {
  const Peers peers(call, call.is_in_place(0));
  details.received_bytes = received.total(call, peers);
  details.bytes = peers.skips_self ? details.received_bytes : sent.total(call, peers);
}

void reduce_and_share(const FinishedCall& call, Blocks blocks, LibraryCallDetails& details) {
  Peers peers(call, call.is_in_place(0));
  details.received_bytes = peers.times(blocks.bytes_for(call, peers.own_rank));
  // The counts are those of this rank's own group, also between groups.
  call.mpi.comm_size(call.communicator, &peers.count);
  details.bytes = blocks.total(call, peers);
}

void to_later_ranks(const FinishedCall& call, int to_self, LibraryCallDetails& details) {
  const Peers peers(call, false);
  const int64_t bytes = Blocks{2, 3}.bytes_for(call, 0);
  details.bytes = bytes * (peers.count - peers.own_rank - 1 + to_self);
  details.received_bytes = bytes * (peers.own_rank + to_self);
}

}  // namespace

void bcast(const FinishedCall& call, LibraryCallDetails& details) {
  from_root(call, {.root = 3, .own_buffer = kNoArgument, .own = {1, 2}, .all = {1, 2}}, details);
}

void reduce(const FinishedCall& call, LibraryCallDetails& details) {
  to_root(call, {.root = 5, .own_buffer = 0, .own = {2, 3}, .all = {2, 3}}, details);
}

void gather(const FinishedCall& call, LibraryCallDetails& details) {
  to_root(call, {.root = 6, .own_buffer = 0, .own = {1, 2}, .all = {4, 5}}, details);
}

void gatherv(const FinishedCall& call, LibraryCallDetails& details) {
  to_root(call, {.root = 7, .own_buffer = 0, .own = {1, 2}, .all = {4, 6, Blocks::kCounts}},
          details);
}

void scatter(const FinishedCall& call, LibraryCallDetails& details) {
  from_root(call, {.root = 6, .own_buffer = 3, .own = {4, 5}, .all = {1, 2}}, details);
}

void scatterv(const FinishedCall& call, LibraryCallDetails& details) {
  from_root(call, {.root = 7, .own_buffer = 4, .own = {5, 6}, .all = {1, 3, Blocks::kCounts}},
            details);
}

void allreduce(const FinishedCall& call, LibraryCallDetails& details) {
  same_to_all(call, {2, 3}, {2, 3}, details);
}

void allgather(const FinishedCall& call, LibraryCallDetails& details) {
  same_to_all(call, {1, 2}, {4, 5}, details);
}

void allgatherv(const FinishedCall& call, LibraryCallDetails& details) {
  same_to_all(call, {1, 2}, {4, 6, Blocks::kCounts}, details);
}

void alltoall(const FinishedCall& call, LibraryCallDetails& details) {
  each_to_each(call, {1, 2}, {4, 5}, details);
}

void alltoallv(const FinishedCall& call, LibraryCallDetails& details) {
  each_to_each(call, {1, 3, Blocks::kCounts}, {5, 7, Blocks::kCounts}, details);
}

void alltoallw(const FinishedCall& call, LibraryCallDetails& details) {
  each_to_each(call, {1, 3, Blocks::kCountsAndTypes}, {5, 7, Blocks::kCountsAndTypes}, details);
}

void reduce_scatter(const FinishedCall& call, LibraryCallDetails& details) {
  reduce_and_share(call, {2, 3, Blocks::kCounts}, details);
}

void reduce_scatter_block(const FinishedCall& call, LibraryCallDetails& details) {
  reduce_and_share(call, {2, 3}, details);
}

void scan(const FinishedCall& call, LibraryCallDetails& details) {
  to_later_ranks(call, call.is_in_place(0) ? 0 : 1, details);
}

void exscan(const FinishedCall& call, LibraryCallDetails& details) {
  to_later_ranks(call, 0, details);
}

}  // namespace gpuprof::hooks::describe
