#include "inject/hooks/mpi/arguments.h"

namespace gpuprof::hooks::describe {
namespace {

/// Fills in the message that `status` tells of, which may be shorter than its buffer.
void received(const FinishedCall& call, int count_place, int64_t& bytes, int32_t& source,
              int32_t& tag) {
  source = (*call.status)[call.mpi.source_index];
  if (source == call.mpi.proc_null) return;
  tag = (*call.status)[call.mpi.source_index + 1];
  if (count_place == kNoArgument) return;
  const Word type = call.arguments[count_place + 1];
  int count = 0;
  if (call.count(count_place) > 0) call.mpi.get_count(call.status, type, &count);
  // A part of an element, or more than an int can count.
  if (count >= 0) bytes = call.mpi.bytes(count, type);
}

}  // namespace

void send(const FinishedCall& call, LibraryCallDetails& details) {
  if (call.integer(3) == call.mpi.proc_null) return;
  imrecv(call, details);
  details.peer = call.integer(3);
  details.tag = call.integer(4);
}

void imrecv(const FinishedCall& call, LibraryCallDetails& details) {
  details.bytes = call.mpi.bytes(call.count(1), call.arguments[2]);
}

void recv(const FinishedCall& call, LibraryCallDetails& details) {
  received(call, 1, details.bytes, details.peer, details.tag);
}

void probe(const FinishedCall& call, LibraryCallDetails& details) {
  received(call, kNoArgument, details.bytes, details.peer, details.tag);
}

void sendrecv(const FinishedCall& call, LibraryCallDetails& details) {
  send(call, details);
  received(call, 6, details.received_bytes, details.source, details.received_tag);
}

void sendrecv_replace(const FinishedCall& call, LibraryCallDetails& details) {
  send(call, details);
  received(call, 1, details.received_bytes, details.source, details.received_tag);
}

}  // namespace gpuprof::hooks::describe
