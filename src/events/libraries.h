#pragma once

// Calls into MPI, what OpenMP did, and nsys's records of calls into cuBLAS and cuDNN.

#include "events/calls.h"
#include "events/library_call.h"

namespace gpuprof {

struct LibraryCall {
  Interval time;
  ThreadId thread{};
  StringId name{};
  LibraryCallKind kind{};
  LibraryCallDetails details = {};
};

constexpr Field library_column(auto member, std::string_view name, int64_t unknown = -1) {
  return column(&LibraryCall::details, member, name).null_if(unknown);
}

constexpr auto class_fields(CallClass call_class) {
  return std::array{start_column(), end_column(), spare("eventClass").required().always(call_class),
                    column(&LibraryCall::thread, "globalTid").nullable()};
}
inline constexpr Field kLibraryName = column(&LibraryCall::name, "nameId");
inline constexpr auto kCublasFields = extended(class_fields(CallClass::kCublas), kLibraryName);
inline constexpr auto kCudnnFields = extended(class_fields(CallClass::kCudnn), kLibraryName);

inline constexpr std::array kMpiFields = {start_column(), end_column().nullable(),
                                          column(&LibraryCall::thread, "globalTid").nullable(),
                                          column(&LibraryCall::name, "textId").nullable()};
inline constexpr Field kMpiGroup = library_column(&LibraryCallDetails::group, "commHandle", 0);
inline constexpr Field kMpiSize = library_column(&LibraryCallDetails::bytes, "size");
inline constexpr Field kMpiRequest =
    library_column(&LibraryCallDetails::request, "requestHandle", 0);
inline constexpr auto kMpiMessageFields = extended(
    kMpiFields, kMpiGroup, spare("commUid"), library_column(&LibraryCallDetails::tag, "tag"),
    library_column(&LibraryCallDetails::peer, "remoteRank"), kMpiSize, kMpiRequest);
inline constexpr auto kMpiCollectiveFields = extended(
    kMpiFields, kMpiGroup, spare("commUid"), library_column(&LibraryCallDetails::peer, "rootRank"),
    kMpiSize, library_column(&LibraryCallDetails::received_bytes, "recvSize"), kMpiRequest);
inline constexpr auto kMpiWaitFields = extended(kMpiFields, kMpiRequest);

/// `event_kind` is one of ENUM_OPENMP_EVENT_KIND, or zero for NULL.
constexpr auto openmp_fields(int event_kind, const auto&... more) {
  const Field kind = spare("eventKind");
  return extended(class_fields(CallClass::kOpenMp), spare("correlationId"), kLibraryName,
                  event_kind != 0 ? kind.always(event_kind) : kind, more...);
}
inline constexpr Field kOpenMpRegion = library_column(&LibraryCallDetails::group, "parallelId", 0);
inline constexpr auto kOpenMpParallelFields = openmp_fields(28, kOpenMpRegion);
inline constexpr auto kOpenMpSyncFields = openmp_fields(29, kOpenMpRegion);
inline constexpr auto kOpenMpTaskFields = openmp_fields(31, kOpenMpRegion);
inline constexpr auto kOpenMpMutexFields = openmp_fields(34);
inline constexpr auto kOpenMpOtherFields = openmp_fields(0, kOpenMpRegion);

inline constexpr std::array<std::string_view, 1> kOtherOpenMpSyncTables = {
    "OPENMP_EVENT_KIND_SYNC_REGION"};
inline constexpr auto kOtherOpenMpTables = std::to_array<std::string_view>(
    {"OPENMP_EVENT_KIND_CANCEL", "OPENMP_EVENT_KIND_CRITICAL_SECTION", "OPENMP_EVENT_KIND_DISPATCH",
     "OPENMP_EVENT_KIND_FLUSH", "OPENMP_EVENT_KIND_LOCK_DESTROY", "OPENMP_EVENT_KIND_LOCK_INIT",
     "OPENMP_EVENT_KIND_MASTER", "OPENMP_EVENT_KIND_MUTEX_RELEASED", "OPENMP_EVENT_KIND_REDUCTION",
     "OPENMP_EVENT_KIND_TASK_CREATE", "OPENMP_EVENT_KIND_TASK_SCHEDULE", "OPENMP_EVENT_KIND_THREAD",
     "OPENMP_EVENT_KIND_WORKSHARE"});

constexpr Kind library_kind(std::string_view noun, std::string_view table,
                            std::span<const Field> fields,
                            std::span<const std::string_view> other_tables = {}) {
  // nsys marks with these classes where it starts and stops tracing a library.
  constexpr auto is_call = [](int64_t type) {
    return (type < 31 || type > 36) && type != 79 && type != 80;
  };
  return {.name = table,
          .table = table,
          .fields = fields,
          .shape = Shape::kOnThread,
          .window = WindowPolicy::kClip,
          .rows = {"eventClass", is_call},
          .other_tables = other_tables,
          .noun = {noun},
          .track = {"library", "Library call", "Library calls", "library", "", 2}};
}

struct LibraryKind {
  LibraryCallKind call;
  Kind kind;
};

inline constexpr auto kLibraryKinds = [] {
  using enum LibraryCallKind;
  constexpr std::string_view kMpi = "MPI call";
  constexpr std::string_view kOpenMp = "OpenMP event";
  return std::to_array<LibraryKind>({
      {kCublas, library_kind("cuBLAS call", "CUBLAS_EVENTS", kCublasFields)},
      {kCudnn, library_kind("cuDNN call", "CUDNN_EVENTS", kCudnnFields)},
      {kMpiPointToPoint, library_kind(kMpi, "MPI_P2P_EVENTS", kMpiMessageFields)},
      {kMpiCollective, library_kind(kMpi, "MPI_COLLECTIVES_EVENTS", kMpiCollectiveFields)},
      {kMpiStartOrWait, library_kind(kMpi, "MPI_START_WAIT_EVENTS", kMpiWaitFields)},
      {kMpiOther, library_kind(kMpi, "MPI_OTHER_EVENTS", kMpiFields)},
      {kOpenMpParallel, library_kind(kOpenMp, "OPENMP_EVENT_KIND_PARALLEL", kOpenMpParallelFields)},
      {kOpenMpTask, library_kind(kOpenMp, "OPENMP_EVENT_KIND_TASK", kOpenMpTaskFields)},
      {kOpenMpSyncWait, library_kind(kOpenMp, "OPENMP_EVENT_KIND_SYNC_REGION_WAIT",
                                     kOpenMpSyncFields, kOtherOpenMpSyncTables)},
      {kOpenMpMutexWait, library_kind(kOpenMp, "OPENMP_EVENT_KIND_MUTEX_WAIT", kOpenMpMutexFields)},
      {kOpenMpOther,
       library_kind(kOpenMp, "GPUPROF_OPENMP_EVENTS", kOpenMpOtherFields, kOtherOpenMpTables)},
  });
}();

constexpr const Kind& kind_of(LibraryCallKind call) {
  for (const LibraryKind& each : kLibraryKinds) {
    if (each.call == call) return each.kind;
  }
  return kLibraryKinds.back().kind;
}

}  // namespace gpuprof
