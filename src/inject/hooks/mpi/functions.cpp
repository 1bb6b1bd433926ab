// The functions that are traced. All are in MPI 3, so whatever MPI is loaded has them. Those that
// poll, such as MPI_Test and MPI_Iprobe, would flood the trace.

#include "inject/hooks/mpi/traced_call.h"

namespace gpuprof::hooks {
namespace {

constexpr Signature message(Describe* describe, int communicator, int status = kNoArgument) {
  return {LibraryCallKind::kMpiPointToPoint, describe, communicator, status};
}

constexpr Signature collective(Describe* describe, int communicator) {
  return {LibraryCallKind::kMpiCollective, describe, communicator};
}

constexpr Signature with_request(Signature signature, int request) {
  signature.request = request;
  return signature;
}

constexpr Signature kPostedMessage = with_request(message(describe::send, 5), 6);
constexpr Signature kOnRequests{LibraryCallKind::kMpiStartOrWait};

}  // namespace

GPUPROF_MPI(Init, {.starts_mpi = true})
GPUPROF_MPI(Init_thread, {.starts_mpi = true})
GPUPROF_MPI(Finalize, {})

GPUPROF_MPI(Send, message(describe::send, 5))
GPUPROF_MPI(Bsend, message(describe::send, 5))
GPUPROF_MPI(Ssend, message(describe::send, 5))
GPUPROF_MPI(Rsend, message(describe::send, 5))
GPUPROF_MPI(Isend, kPostedMessage)
GPUPROF_MPI(Ibsend, kPostedMessage)
GPUPROF_MPI(Issend, kPostedMessage)
GPUPROF_MPI(Irsend, kPostedMessage)
GPUPROF_MPI(Irecv, kPostedMessage)
GPUPROF_MPI(Send_init, kPostedMessage)
GPUPROF_MPI(Bsend_init, kPostedMessage)
GPUPROF_MPI(Ssend_init, kPostedMessage)
GPUPROF_MPI(Rsend_init, kPostedMessage)
GPUPROF_MPI(Recv_init, kPostedMessage)
GPUPROF_MPI(Recv, message(describe::recv, 5, 6))
GPUPROF_MPI(Mrecv, message(describe::recv, kNoArgument, 4))
GPUPROF_MPI(Imrecv, with_request(message(describe::imrecv, kNoArgument), 4))
GPUPROF_MPI(Probe, message(describe::probe, 2, 3))
GPUPROF_MPI(Mprobe, message(describe::probe, 2, 4))
GPUPROF_MPI(Sendrecv, message(describe::sendrecv, 10, 11))
GPUPROF_MPI(Sendrecv_replace, message(describe::sendrecv_replace, 7, 8))

GPUPROF_MPI(Start, with_request(kOnRequests, 0))
GPUPROF_MPI(Wait, with_request(kOnRequests, 0))
GPUPROF_MPI(Startall, kOnRequests)
GPUPROF_MPI(Waitall, kOnRequests)
GPUPROF_MPI(Waitany, kOnRequests)
GPUPROF_MPI(Waitsome, kOnRequests)

/// With the form that does not block, which takes a request after the communicator.
#define GPUPROF_MPI_COLLECTIVE(name, nonblocking_name, describe, communicator) \
  GPUPROF_MPI(name, collective(describe, communicator))                        \
  GPUPROF_MPI(nonblocking_name,                                                \
              with_request(collective(describe, communicator), (communicator) + 1))

GPUPROF_MPI_COLLECTIVE(Barrier, Ibarrier, nullptr, 0)
GPUPROF_MPI_COLLECTIVE(Bcast, Ibcast, describe::bcast, 4)
GPUPROF_MPI_COLLECTIVE(Reduce, Ireduce, describe::reduce, 6)
GPUPROF_MPI_COLLECTIVE(Gather, Igather, describe::gather, 7)
GPUPROF_MPI_COLLECTIVE(Gatherv, Igatherv, describe::gatherv, 8)
GPUPROF_MPI_COLLECTIVE(Scatter, Iscatter, describe::scatter, 7)
GPUPROF_MPI_COLLECTIVE(Scatterv, Iscatterv, describe::scatterv, 8)
GPUPROF_MPI_COLLECTIVE(Allreduce, Iallreduce, describe::allreduce, 5)
GPUPROF_MPI_COLLECTIVE(Allgather, Iallgather, describe::allgather, 6)
GPUPROF_MPI_COLLECTIVE(Allgatherv, Iallgatherv, describe::allgatherv, 7)
GPUPROF_MPI_COLLECTIVE(Alltoall, Ialltoall, describe::alltoall, 6)
GPUPROF_MPI_COLLECTIVE(Alltoallv, Ialltoallv, describe::alltoallv, 8)
GPUPROF_MPI_COLLECTIVE(Alltoallw, Ialltoallw, describe::alltoallw, 8)
GPUPROF_MPI_COLLECTIVE(Reduce_scatter, Ireduce_scatter, describe::reduce_scatter, 5)
GPUPROF_MPI_COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, describe::reduce_scatter_block,
                       5)
GPUPROF_MPI_COLLECTIVE(Scan, Iscan, describe::scan, 5)
GPUPROF_MPI_COLLECTIVE(Exscan, Iexscan, describe::exscan, 5)
GPUPROF_MPI_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, nullptr, 6)
GPUPROF_MPI_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, nullptr, 7)
GPUPROF_MPI_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, nullptr, 6)
GPUPROF_MPI_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, nullptr, 8)
GPUPROF_MPI_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, nullptr, 8)

GPUPROF_MPI(Comm_create, {})
GPUPROF_MPI(Comm_dup, {})
GPUPROF_MPI(Comm_split, {})
GPUPROF_MPI(Comm_split_type, {})
GPUPROF_MPI(Cart_create, {})
GPUPROF_MPI(Put, {})
GPUPROF_MPI(Get, {})
GPUPROF_MPI(Accumulate, {})
GPUPROF_MPI(Win_create, {})
GPUPROF_MPI(Win_allocate, {})
GPUPROF_MPI(Win_free, {})
GPUPROF_MPI(Win_fence, {})
GPUPROF_MPI(Win_start, {})
GPUPROF_MPI(Win_complete, {})
GPUPROF_MPI(Win_wait, {})
GPUPROF_MPI(Win_lock, {})
GPUPROF_MPI(Win_unlock, {})
GPUPROF_MPI(Win_lock_all, {})
GPUPROF_MPI(Win_unlock_all, {})
GPUPROF_MPI(Win_flush, {})
GPUPROF_MPI(Win_flush_all, {})
GPUPROF_MPI(File_open, {})
GPUPROF_MPI(File_close, {})
GPUPROF_MPI(File_sync, {})
GPUPROF_MPI(File_read, {})
GPUPROF_MPI(File_read_all, {})
GPUPROF_MPI(File_read_at, {})
GPUPROF_MPI(File_read_at_all, {})
GPUPROF_MPI(File_write, {})
GPUPROF_MPI(File_write_all, {})
GPUPROF_MPI(File_write_at, {})
GPUPROF_MPI(File_write_at_all, {})

}  // namespace gpuprof::hooks
