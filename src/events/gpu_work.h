#pragma once

// Kernels, copies, memsets and whole graphs, and the streams and contexts that they run in.

#include "events/cuda_enums.h"
#include "events/kind.h"

namespace gpuprof {

/// How every event on a stream starts.
struct StreamEvent {
  Interval time;
  Correlation correlation{};
  StreamId stream{};
  StringId name{};
  /// Set by producers. In a Trace, the Stream has them.
  uint32_t device = 0;
  uint32_t context = 0;
};

inline constexpr std::array kStreamEventFields = {
    start_column(),
    end_column(),
    column(&StreamEvent::device, "deviceId").as(Role::kDevice).detail(),
    column(&StreamEvent::context, "contextId").as(Role::kContext).detail(),
    spare("greenContextId", Role::kGreenContext),
    column(&StreamEvent::stream, "streamId"),
    column(&StreamEvent::correlation, "correlationId").null_if(0).shown("correlationId"),
    spare("globalPid", Role::kProcess),
};

using Dimensions = std::array<uint32_t, 3>;

/// A negative number is not known: only a live capture has those.
struct Kernel : StreamEvent {
  StringId short_name{};
  StringId mangled_name{};
  Dimensions grid{};
  Dimensions block{};
  uint32_t registers = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t graph = 0;
  uint64_t graph_node = 0;
  uint64_t local_bytes = 0;
  int64_t grid_id = 0;
  uint32_t local_bytes_per_thread = 0;
  int32_t launch_type = -1;
  int32_t cache_config = -1;
  int32_t shared_bytes_executed = -1;
  int32_t shared_limit_config = -1;
  std::array<int32_t, 3> cluster = {-1, -1, -1};
};

inline constexpr auto kKernelFields = extended(
    kStreamEventFields, column(&Kernel::name, "demangledName").or_else("shortName"),
    column(&Kernel::short_name, "shortName").or_else("demangledName"),
    column(&Kernel::mangled_name, "mangledName").nullable().or_else("demangledName"),
    column(&Kernel::launch_type, "launchType").null_if(-1).only_stored(),
    column(&Kernel::cache_config, "cacheConfig").null_if(-1).only_stored(),
    column(&Kernel::registers, "registersPerThread").detail(),
    column(&Kernel::grid, 0, "gridX").detail(), column(&Kernel::grid, 1, "gridY").detail(),
    column(&Kernel::grid, 2, "gridZ").detail(), column(&Kernel::block, 0, "blockX").detail(),
    column(&Kernel::block, 1, "blockY").detail(), column(&Kernel::block, 2, "blockZ").detail(),
    column(&Kernel::static_shared_bytes, "staticSharedMemory").detail(),
    column(&Kernel::dynamic_shared_bytes, "dynamicSharedMemory").detail(),
    column(&Kernel::local_bytes_per_thread, "localMemoryPerThread").only_stored(),
    column(&Kernel::local_bytes, "localMemoryTotal").only_stored(),
    column(&Kernel::grid_id, "gridId").only_stored(),
    column(&Kernel::shared_bytes_executed, "sharedMemoryExecuted").null_if(-1).only_stored(),
    column(&Kernel::graph_node, "graphNodeId").null_if(0),
    column(&Kernel::shared_limit_config, "sharedMemoryLimitConfig").null_if(-1).only_stored(),
    column(&Kernel::graph, "graphId").null_if(0).detail(),
    column(&Kernel::cluster, 0, "clusterX").null_if(-1).only_stored(),
    column(&Kernel::cluster, 1, "clusterY").null_if(-1).only_stored(),
    column(&Kernel::cluster, 2, "clusterZ").null_if(-1).only_stored());

inline constexpr Kind kKernel{.name = "kernels",
                              .table = "CUPTI_ACTIVITY_KIND_KERNEL",
                              .fields = kKernelFields,
                              .shape = Shape::kGpuWork,
                              .window = WindowPolicy::kWithLaunch,
                              .noun = {"kernel"},
                              .track = {"cuda", "Kernel", "", "compute"},
                              .view = R"sql(
SELECT k.start AS start, k.end AS end, k.end - k.start AS duration, n.value AS name,
  s.value AS short_name, k.globalPid >> 24 & 16777215 AS pid, k.deviceId AS device,
  k.streamId AS stream, k.gridX AS grid_x, k.gridY AS grid_y, k.gridZ AS grid_z,
  k.blockX AS block_x, k.blockY AS block_y, k.blockZ AS block_z,
  k.registersPerThread AS registers,
  k.staticSharedMemory + k.dynamicSharedMemory AS shared_bytes, k.globalPid AS process,
  k.correlationId AS correlation
FROM CUPTI_ACTIVITY_KIND_KERNEL k LEFT JOIN StringIds n ON n.id = k.demangledName
  LEFT JOIN StringIds s ON s.id = k.shortName)sql"};

/// A copy or a memset.
struct Transfer : StreamEvent {
  int64_t bytes = 0;
  CopyKind kind = CopyKind::kUnknown;
  MemoryKind source = MemoryKind::kUnknown;
  MemoryKind destination = MemoryKind::kUnknown;
  MigrationCause cause = MigrationCause::kUnknown;
  /// What a memset writes.
  uint32_t value = 0;
  /// Known for peer copies.
  int32_t source_device = -1;
  int32_t destination_device = -1;
  uint32_t source_context = 0;
  uint32_t destination_context = 0;
  /// Known for migrations.
  uint64_t address = 0;
  uint64_t graph_node = 0;
  uint64_t copy_count = 0;
  /// In the spool: the driver call within the runtime call, if it has an id of its own.
  uint64_t nested_correlation = 0;
};

inline constexpr auto kCopyFields = extended(
    kStreamEventFields, column(&Transfer::name),
    column(&Transfer::bytes, "bytes").as(Role::kAmount).shown("bytes"),
    column(&Transfer::kind, "copyKind").labelled(kCopyKinds), spare("deprecatedSrcId"),
    column(&Transfer::source, "srcKind").nullable().labelled(kMemoryKinds).shown("source"),
    column(&Transfer::destination, "dstKind")
        .nullable()
        .labelled(kMemoryKinds)
        .shown("destination"),
    column(&Transfer::source_device, "srcDeviceId").null_if(-1).shown("sourceDevice"),
    column(&Transfer::source_context, "srcContextId").null_if(0).only_stored(),
    column(&Transfer::destination_device, "dstDeviceId").null_if(-1).shown("destinationDevice"),
    column(&Transfer::destination_context, "dstContextId").null_if(0).only_stored(),
    column(&Transfer::cause, "migrationCause").null_if(0),
    column(&Transfer::graph_node, "graphNodeId").null_if(0),
    column(&Transfer::address, "virtualAddress").null_if(0),
    column(&Transfer::copy_count, "copyCount").null_if(0).only_stored());

inline constexpr Kind kCopy{.name = "memcpys",
                            .table = "CUPTI_ACTIVITY_KIND_MEMCPY",
                            .fields = kCopyFields,
                            .shape = Shape::kGpuWork,
                            .window = WindowPolicy::kWithLaunch,
                            .naming = {"copyKind",
                                       [](int64_t kind, std::string_view /*text*/) {
                                         return "[CUDA memcpy " +
                                                std::string(kCopyKinds.label(kind)) + "]";
                                       }},
                            .noun = {"copy", "copies"},
                            .track = {"cuda_memcpy", "Copy", "", "copy"},
                            .view = R"sql(
SELECT c.start AS start, c.end AS end, c.end - c.start AS duration, c.bytes AS bytes,
  o.label AS kind, s.label AS source, d.label AS destination,
  c.globalPid >> 24 & 16777215 AS pid, c.deviceId AS device, c.streamId AS stream,
  c.srcDeviceId AS source_device, c.dstDeviceId AS destination_device, c.globalPid AS process,
  c.correlationId AS correlation
FROM CUPTI_ACTIVITY_KIND_MEMCPY c LEFT JOIN ENUM_CUDA_MEMCPY_OPER o ON o.id = c.copyKind
  LEFT JOIN ENUM_CUDA_MEM_KIND s ON s.id = c.srcKind
  LEFT JOIN ENUM_CUDA_MEM_KIND d ON d.id = c.dstKind)sql"};

inline constexpr auto kMemsetFields = extended(
    kStreamEventFields, column(&Transfer::name), column(&Transfer::value, "value").only_stored(),
    column(&Transfer::bytes, "bytes").as(Role::kAmount).shown("bytes"),
    column(&Transfer::graph_node, "graphNodeId").null_if(0),
    column(&Transfer::destination, "memKind")
        .nullable()
        .labelled(kMemoryKinds)
        .shown("destination"));

inline constexpr Kind kMemset{.name = "memsets",
                              .table = "CUPTI_ACTIVITY_KIND_MEMSET",
                              .fields = kMemsetFields,
                              .shape = Shape::kGpuWork,
                              .window = WindowPolicy::kWithLaunch,
                              .naming = {.constant = "[CUDA memset]"},
                              .noun = {"memset"},
                              .track = {"cuda_memset", "Memset", "", "memset"},
                              .view = R"sql(
SELECT start, end, end - start AS duration, bytes, globalPid >> 24 & 16777215 AS pid,
  deviceId AS device, streamId AS stream, globalPid AS process, correlationId AS correlation
FROM CUPTI_ACTIVITY_KIND_MEMSET)sql"};

/// A launch of a graph that was traced as a whole.
struct GraphRun : StreamEvent {
  uint32_t graph = 0;
  uint32_t executable = 0;
};

inline constexpr auto kGraphFields =
    extended(kStreamEventFields, column(&GraphRun::name),
             column(&GraphRun::graph, "graphId").shown("graphId"),
             column(&GraphRun::executable, "graphExecId").or_else("graphId").only_stored());

inline constexpr Kind kGraph{.name = "graphs",
                             .table = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
                             .fields = kGraphFields,
                             .shape = Shape::kGpuWork,
                             .window = WindowPolicy::kWithLaunch,
                             .naming = {.constant = "[CUDA graph]"},
                             .noun = {"graph"},
                             .track = {"cuda_graph", "Graph", "", "compute"}};

/// A context, or a stream of one. These tables of nsys's split a process's id in three.
struct StreamInfo {
  /// For a context, its default stream.
  uint32_t stream = 0;
  uint32_t context = 0;
  uint32_t device = 0;
  int32_t priority = 0;
  uint32_t flag = 0;
  uint32_t hardware = 0;
  uint32_t machine = 0;
  uint32_t pid = 0;
  /// The reader puts those three together.
  ProcessId process{};
};

inline constexpr std::array kStreamInfoFields = {
    column(&StreamInfo::stream, "streamId"),   column(&StreamInfo::hardware, "hwId"),
    column(&StreamInfo::machine, "vmId"),      column(&StreamInfo::pid, "processId"),
    column(&StreamInfo::context, "contextId"), column(&StreamInfo::priority, "priority"),
    column(&StreamInfo::flag, "flag"),         column(&StreamInfo::process)};

inline constexpr std::array kContextInfoFields = {column(&StreamInfo::stream, "nullStreamId"),
                                                  column(&StreamInfo::hardware, "hwId"),
                                                  column(&StreamInfo::machine, "vmId"),
                                                  column(&StreamInfo::pid, "processId"),
                                                  column(&StreamInfo::device, "deviceId"),
                                                  column(&StreamInfo::context, "contextId"),
                                                  spare("parentContextId"),
                                                  spare("isGreenContext"),
                                                  column(&StreamInfo::process)};

inline constexpr Kind kStreamInfo{"streams", "TARGET_INFO_CUDA_STREAM", kStreamInfoFields,
                                  Shape::kDefinition};
inline constexpr Kind kContextInfo{"contexts", "TARGET_INFO_CUDA_CONTEXT_INFO", kContextInfoFields,
                                   Shape::kDefinition};

}  // namespace gpuprof
