// Makes known MPI calls on two ranks, and checks what each of them delivers.
// With an argument it leaves out the last two parts, in which a run under nsys fails.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kRoom = 1000 };

static int rank;
static int out[kRoom];
static int in[kRoom];

static void expect(int found, int wanted) {
  if (found == wanted) return;
  fprintf(stderr, "rank %d has %d in place of %d\n", rank, found, wanted);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void messages(void) {
  const int other = 1 - rank;
  MPI_Status status;
  if (rank == 0) {
    usleep(50000);
    MPI_Send(out, 100, MPI_INT, 1, 7, MPI_COMM_WORLD);
    MPI_Ssend(out, 3, MPI_DOUBLE, 1, 8, MPI_COMM_WORLD);
  } else {
    MPI_Recv(in, kRoom, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    expect(in[99], 99);
    MPI_Recv(in, 5, MPI_DOUBLE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    expect(status.MPI_TAG, 8);
  }

  MPI_Datatype triple;
  MPI_Type_contiguous(3, MPI_INT, &triple);
  MPI_Type_commit(&triple);
  MPI_Request requests[2];
  MPI_Irecv(in, 10, triple, other, 9, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, 10, triple, other, 9, MPI_COMM_WORLD, &requests[1]);
  MPI_Wait(&requests[0], &status);
  MPI_Waitall(1, &requests[1], &status);
  expect(in[29], other * kRoom + 29);
  MPI_Type_free(&triple);

  MPI_Sendrecv(out, 2, MPI_INT, other, 10 + rank, in, 50, MPI_INT, other, 10 + other,
               MPI_COMM_WORLD, &status);
  expect(status.MPI_SOURCE, other);
  MPI_Bsend(out, 4, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

// Arguments that MPI ignores are null, which it would be fatal to ask about.
static void collectives(void) {
  const int counts[] = {3, 5};
  const int places[] = {0, 3};
  const int is_root = rank == 1;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Bcast(in, 6, MPI_INT, 1, MPI_COMM_WORLD);
  MPI_Reduce(out, in, 7, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD);
  MPI_Allreduce(out, in, 8, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  expect(in[1], kRoom + 2);
  MPI_Gather(out, 9, MPI_INT, in, 9, is_root ? MPI_INT : MPI_DATATYPE_NULL, 1, MPI_COMM_WORLD);
  MPI_Scatterv(out, is_root ? counts : NULL, is_root ? places : NULL,
               is_root ? MPI_INT : MPI_DATATYPE_NULL, in, counts[rank], MPI_INT, 1, MPI_COMM_WORLD);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 11, MPI_INT, MPI_COMM_WORLD);
  MPI_Allgatherv(out, counts[rank], MPI_INT, in, counts, places, MPI_INT, MPI_COMM_WORLD);
  MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  const int own_counts[] = {counts[rank], counts[rank]};
  const int offsets[] = {0, 100};
  const MPI_Datatype types[] = {MPI_INT, MPI_INT};
  MPI_Alltoallw(out, counts, offsets, types, in, own_counts, offsets, types, MPI_COMM_WORLD);
  MPI_Scan(out, in, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Request request;
  MPI_Ialltoall(out, 12, MPI_INT, in, 12, MPI_INT, MPI_COMM_WORLD, &request);
  int index;
  MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
  expect(in[12], kRoom + 12 * rank);
}

static void between_groups(void) {
  MPI_Comm bridge;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 0, &bridge);
  if (rank == 0) {
    MPI_Scatter(out, 13, MPI_INT, NULL, 0, MPI_DATATYPE_NULL, MPI_ROOT, bridge);
  } else {
    MPI_Scatter(NULL, 0, MPI_DATATYPE_NULL, in, 13, MPI_INT, 0, bridge);
  }
  MPI_Comm_free(&bridge);
}

static void failure(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  expect(MPI_Rsend(out, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD) == MPI_SUCCESS, 0);
}

int main(int count, char** words) {
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < kRoom; ++i) out[i] = rank * kRoom + i;
  messages();
  collectives();
  if (count == 1) {
    between_groups();
    failure();
  }
  return MPI_Finalize();
}
