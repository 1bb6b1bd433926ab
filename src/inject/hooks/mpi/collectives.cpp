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

int64_t bytes_for(const FinishedCall& call, Blocks blocks, int rank) {
  const Word types = call.arguments[blocks.type];
  if (blocks.form == Blocks::kOneCount) return call.mpi.bytes(call.count(blocks.count), types);
  const Word counts = call.arguments[blocks.count];
  return call.mpi.bytes(call.has_large_counts ? std::bit_cast<const int64_t*>(counts)[rank]
                                              : std::bit_cast<const int*>(counts)[rank],
                        blocks.form == Blocks::kCounts ? types : call.mpi.handle_at(types, rank));
}

int64_t total_bytes(const FinishedCall& call, Blocks blocks, const Peers& peers) {
  if (blocks.form == Blocks::kOneCount) return peers.times(bytes_for(call, blocks, 0));
  int64_t sum = 0;
  for (int rank = 0; rank < peers.count; ++rank) {
    if (!peers.skips_self || rank != peers.own_rank) sum += bytes_for(call, blocks, rank);
  }
  return sum;
}

/// Between a root, which has `all` the ranks' blocks, and the ranks, which have their `own` each.
void with_root(const FinishedCall& call, Blocks own, Blocks all, int32_t& root, int64_t& own_bytes,
               int64_t& all_bytes) {
  root = call.integer(call.places.root);
  if (root == call.mpi.proc_null) return;
  const Peers peers(call, root >= 0 && call.is_in_place());
  if (root == (peers.are_remote != 0 ? call.mpi.is_root : peers.own_rank))
    all_bytes = total_bytes(call, all, peers);
  if (root >= 0 && !peers.skips_self) own_bytes = bytes_for(call, own, 0);
}

void to_later_ranks(const FinishedCall& call, int to_self, LibraryCallDetails& details) {
  const Peers peers(call, false);
  const int64_t bytes = bytes_for(call, call.places.sent, 0);
  details.bytes = bytes * (peers.count - peers.own_rank - 1 + to_self);
  details.received_bytes = bytes * (peers.own_rank + to_self);
}

}  // namespace

void to_root(const FinishedCall& call, LibraryCallDetails& details) {
  with_root(call, call.places.sent, call.places.received, details.peer, details.bytes,
            details.received_bytes);
}

void from_root(const FinishedCall& call, LibraryCallDetails& details) {
  with_root(call, call.places.received, call.places.sent, details.peer, details.received_bytes,
            details.bytes);
}

void same_to_all(const FinishedCall& call, LibraryCallDetails& details) {
  const Peers peers(call, call.is_in_place());
  const Blocks own = peers.skips_self ? call.places.received : call.places.sent;
  details.bytes = peers.times(bytes_for(call, own, peers.own_rank));
  details.received_bytes = total_bytes(call, call.places.received, peers);
}

void each_to_each(const FinishedCall& call, LibraryCallDetails& details) {
  const Peers peers(call, call.is_in_place());
  details.received_bytes = total_bytes(call, call.places.received, peers);
  details.bytes =
      peers.skips_self ? details.received_bytes : total_bytes(call, call.places.sent, peers);
}

void reduce_scatter(const FinishedCall& call, LibraryCallDetails& details) {
  Peers peers(call, call.is_in_place());
  details.received_bytes = peers.times(bytes_for(call, call.places.sent, peers.own_rank));
  // The counts are those of this rank's own group, also between groups.
  call.mpi.comm_size(call.communicator, &peers.count);
  details.bytes = total_bytes(call, call.places.sent, peers);
}

void scan(const FinishedCall& call, LibraryCallDetails& details) {
  to_later_ranks(call, call.is_in_place() ? 0 : 1, details);
}

void exscan(const FinishedCall& call, LibraryCallDetails& details) {
  to_later_ranks(call, 0, details);
}

}  // namespace gpuprof::hooks::describe
