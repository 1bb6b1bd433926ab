#include "storage/trace_file/schema.h"

#include <array>

namespace gpuprof::storage {

// Names, order and meaning are those of Nsight Systems' exports, except in the GPUPROF_ tables.
std::string_view table_definitions() {
  return R"sql(
CREATE TABLE StringIds (id INTEGER NOT NULL PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE NVTX_EVENTS (
  start INTEGER NOT NULL, end INTEGER, eventType INTEGER NOT NULL, rangeId INTEGER,
  category INTEGER, color INTEGER, text TEXT, globalTid INTEGER, endGlobalTid INTEGER,
  textId INTEGER, domainId INTEGER, uint64Value INTEGER, int64Value INTEGER, doubleValue REAL,
  uint32Value INTEGER, int32Value INTEGER, floatValue REAL, jsonTextId INTEGER, jsonText TEXT,
  binaryData TEXT);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (
  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL, globalTid INTEGER,
  correlationId INTEGER, nameId INTEGER NOT NULL, returnValue INTEGER NOT NULL,
  callchainId INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (
  start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER NOT NULL,
  contextId INTEGER NOT NULL, greenContextId INTEGER, streamId INTEGER NOT NULL,
  correlationId INTEGER, globalPid INTEGER, demangledName INTEGER NOT NULL,
  shortName INTEGER NOT NULL, mangledName INTEGER, launchType INTEGER, cacheConfig INTEGER,
  registersPerThread INTEGER NOT NULL, gridX INTEGER NOT NULL, gridY INTEGER NOT NULL,
  gridZ INTEGER NOT NULL, blockX INTEGER NOT NULL, blockY INTEGER NOT NULL,
  blockZ INTEGER NOT NULL, staticSharedMemory INTEGER NOT NULL,
  dynamicSharedMemory INTEGER NOT NULL, localMemoryPerThread INTEGER NOT NULL,
  localMemoryTotal INTEGER NOT NULL, gridId INTEGER NOT NULL, sharedMemoryExecuted INTEGER,
  graphNodeId INTEGER, sharedMemoryLimitConfig INTEGER, graphId INTEGER, clusterX INTEGER,
  clusterY INTEGER, clusterZ INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (
  start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER NOT NULL,
  contextId INTEGER NOT NULL, greenContextId INTEGER, streamId INTEGER NOT NULL,
  correlationId INTEGER, globalPid INTEGER, bytes INTEGER NOT NULL, copyKind INTEGER NOT NULL,
  deprecatedSrcId INTEGER, srcKind INTEGER, dstKind INTEGER, srcDeviceId INTEGER,
  srcContextId INTEGER, dstDeviceId INTEGER, dstContextId INTEGER, migrationCause INTEGER,
  graphNodeId INTEGER, virtualAddress INTEGER, copyCount INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (
  start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER NOT NULL,
  contextId INTEGER NOT NULL, greenContextId INTEGER, streamId INTEGER NOT NULL,
  correlationId INTEGER, globalPid INTEGER, value INTEGER NOT NULL, bytes INTEGER NOT NULL,
  graphNodeId INTEGER, memKind INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (
  start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER NOT NULL,
  contextId INTEGER NOT NULL, greenContextId INTEGER, streamId INTEGER NOT NULL,
  correlationId INTEGER, globalPid INTEGER, graphId INTEGER NOT NULL,
  graphExecId INTEGER NOT NULL);
CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (
  start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER NOT NULL,
  contextId INTEGER NOT NULL, greenContextId INTEGER, streamId INTEGER NOT NULL,
  correlationId INTEGER, globalPid INTEGER, deprecatedSyncType INTEGER, syncType INTEGER NOT NULL,
  eventId INTEGER NOT NULL, eventSyncId INTEGER);
CREATE TABLE OSRT_API (
  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL, globalTid INTEGER,
  nameId INTEGER NOT NULL, returnValue INTEGER NOT NULL, nestingLevel INTEGER,
  callchainId INTEGER);

CREATE TABLE COMPOSITE_EVENTS (
  id INTEGER NOT NULL PRIMARY KEY, start INTEGER NOT NULL, cpu INTEGER, threadState INTEGER,
  globalTid INTEGER, cpuCycles INTEGER NOT NULL);
CREATE TABLE SAMPLING_CALLCHAINS (
  id INTEGER NOT NULL, symbol INTEGER NOT NULL, module INTEGER NOT NULL, kernelMode INTEGER,
  thumbCode INTEGER, unresolved INTEGER, specialEntry INTEGER, originalIP INTEGER,
  unwindMethod INTEGER, stackDepth INTEGER NOT NULL);
CREATE TABLE CUDA_CALLCHAINS (
  id INTEGER NOT NULL, symbol INTEGER NOT NULL, module INTEGER NOT NULL, unresolved INTEGER,
  originalIP INTEGER, stackDepth INTEGER NOT NULL);
CREATE TABLE SCHED_EVENTS (
  start INTEGER NOT NULL, cpu INTEGER NOT NULL, isSchedIn INTEGER NOT NULL, globalTid INTEGER,
  threadState INTEGER, threadBlock INTEGER);
CREATE TABLE ENUM_SAMPLING_THREAD_STATE (id INTEGER NOT NULL PRIMARY KEY, name TEXT, label TEXT);

CREATE TABLE CUBLAS_EVENTS (
  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL, globalTid INTEGER,
  nameId INTEGER NOT NULL);
CREATE TABLE CUDNN_EVENTS (
  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL, globalTid INTEGER,
  nameId INTEGER NOT NULL);
CREATE TABLE MPI_RANKS (globalTid INTEGER NOT NULL, rank INTEGER NOT NULL);
CREATE TABLE MPI_P2P_EVENTS (
  start INTEGER NOT NULL, end INTEGER, globalTid INTEGER, textId INTEGER, commHandle INTEGER,
  commUid INTEGER, tag INTEGER, remoteRank INTEGER, size INTEGER, requestHandle INTEGER);
CREATE TABLE MPI_COLLECTIVES_EVENTS (
  start INTEGER NOT NULL, end INTEGER, globalTid INTEGER, textId INTEGER, commHandle INTEGER,
  commUid INTEGER, rootRank INTEGER, size INTEGER, recvSize INTEGER, requestHandle INTEGER);
CREATE TABLE MPI_START_WAIT_EVENTS (
  start INTEGER NOT NULL, end INTEGER, globalTid INTEGER, textId INTEGER, requestHandle INTEGER);
CREATE TABLE MPI_OTHER_EVENTS (
  start INTEGER NOT NULL, end INTEGER, globalTid INTEGER, textId INTEGER);
CREATE TABLE OPENMP_EVENT_KIND_PARALLEL (
  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL, globalTid INTEGER,
  correlationId INTEGER, nameId INTEGER NOT NULL, eventKind INTEGER, parallelId INTEGER);
CREATE TABLE OPENMP_EVENT_KIND_TASK (
  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL, globalTid INTEGER,
  correlationId INTEGER, nameId INTEGER NOT NULL, eventKind INTEGER, parallelId INTEGER);
CREATE TABLE OPENMP_EVENT_KIND_SYNC_REGION_WAIT (
  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL, globalTid INTEGER,
  correlationId INTEGER, nameId INTEGER NOT NULL, eventKind INTEGER, parallelId INTEGER);
CREATE TABLE OPENMP_EVENT_KIND_MUTEX_WAIT (
  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL, globalTid INTEGER,
  correlationId INTEGER, nameId INTEGER NOT NULL, eventKind INTEGER);

CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (
  start INTEGER NOT NULL, globalPid INTEGER NOT NULL, deviceId INTEGER NOT NULL,
  contextId INTEGER NOT NULL, address INTEGER NOT NULL, pc INTEGER NOT NULL, bytes INTEGER NOT NULL,
  memKind INTEGER NOT NULL, memoryOperationType INTEGER NOT NULL, name TEXT, correlationId INTEGER,
  streamId INTEGER);
CREATE TABLE CUDA_UM_CPU_PAGE_FAULT_EVENTS (
  start INTEGER NOT NULL, globalPid INTEGER NOT NULL, address INTEGER NOT NULL,
  originalFaultPc INTEGER, CpuInstruction INTEGER NOT NULL, module INTEGER NOT NULL,
  unresolvedFaultPc INTEGER, sourceFile INTEGER, sourceLine INTEGER);
CREATE TABLE CUDA_UM_GPU_PAGE_FAULT_EVENTS (
  start INTEGER NOT NULL, end INTEGER NOT NULL, globalPid INTEGER NOT NULL,
  deviceId INTEGER NOT NULL, address INTEGER NOT NULL, numberOfPageFaults INTEGER NOT NULL,
  faultAccessType INTEGER NOT NULL);
CREATE TABLE GPU_METRICS (
  rawTimestamp INTEGER NOT NULL, timestamp INTEGER NOT NULL, typeId INTEGER NOT NULL,
  metricId INTEGER NOT NULL, value INTEGER NOT NULL);
CREATE TABLE TARGET_INFO_GPU_METRICS (
  typeId INTEGER NOT NULL, sourceId INTEGER NOT NULL, typeName TEXT NOT NULL,
  metricId INTEGER NOT NULL, metricName TEXT NOT NULL);
CREATE TABLE PROCESSES (globalPid INTEGER, pid INTEGER, name TEXT);
CREATE TABLE ThreadNames (nameId INTEGER NOT NULL, priority INTEGER, globalTid INTEGER);
CREATE TABLE TARGET_INFO_GPU (
  vmId INTEGER NOT NULL, id INTEGER NOT NULL, name TEXT, busLocation TEXT, l2CacheSize INTEGER,
  totalMemory INTEGER, memoryBandwidth INTEGER, clockRate INTEGER, smCount INTEGER, uuid TEXT,
  cuDevice INTEGER, computeMajor INTEGER, computeMinor INTEGER);
CREATE TABLE TARGET_INFO_CUDA_DEVICE (
  gpuId INTEGER, cudaId INTEGER NOT NULL, pid INTEGER NOT NULL, uuid TEXT,
  numMultiprocessors INTEGER);
CREATE TABLE TARGET_INFO_CUDA_CONTEXT_INFO (
  nullStreamId INTEGER NOT NULL, hwId INTEGER NOT NULL, vmId INTEGER NOT NULL,
  processId INTEGER NOT NULL, deviceId INTEGER NOT NULL, contextId INTEGER NOT NULL,
  parentContextId INTEGER, isGreenContext INTEGER);
CREATE TABLE TARGET_INFO_CUDA_STREAM (
  streamId INTEGER NOT NULL, hwId INTEGER NOT NULL, vmId INTEGER NOT NULL,
  processId INTEGER NOT NULL, contextId INTEGER NOT NULL, priority INTEGER NOT NULL,
  flag INTEGER NOT NULL);
CREATE TABLE TARGET_INFO_NVTX_CUDA_STREAM (
  name TEXT NOT NULL, hwId INTEGER NOT NULL, vmId INTEGER NOT NULL, processId INTEGER NOT NULL,
  deviceId INTEGER NOT NULL, contextId INTEGER NOT NULL, streamId INTEGER NOT NULL);
CREATE TABLE TARGET_INFO_SESSION_START_TIME (
  utcEpochNs INTEGER, utcTime TEXT, localTime TEXT, systemClockNs INTEGER);
CREATE TABLE ANALYSIS_DETAILS (
  globalVid INTEGER NOT NULL, duration INTEGER NOT NULL, startTime INTEGER NOT NULL,
  stopTime INTEGER NOT NULL);
CREATE TABLE META_DATA_EXPORT (name TEXT NOT NULL, value TEXT);
CREATE TABLE ENUM_CUDA_MEMCPY_OPER (id INTEGER NOT NULL PRIMARY KEY, name TEXT, label TEXT);
CREATE TABLE ENUM_CUDA_MEM_KIND (id INTEGER NOT NULL PRIMARY KEY, name TEXT, label TEXT);
CREATE TABLE ENUM_CUPTI_SYNC_TYPE (id INTEGER NOT NULL PRIMARY KEY, name TEXT, label TEXT);

CREATE TABLE GPUPROF_META (name TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE GPUPROF_ENVIRONMENT (name TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE GPUPROF_PROCESSES (
  globalPid INTEGER NOT NULL, parentPid INTEGER, start INTEGER, end INTEGER,
  cutOff INTEGER NOT NULL, rank INTEGER, cuptiPath TEXT, cuptiVersion INTEGER);
CREATE TABLE GPUPROF_DEVICES (
  globalPid INTEGER NOT NULL, deviceId INTEGER NOT NULL, gpuId INTEGER NOT NULL);
CREATE TABLE GPUPROF_DIAGNOSTICS (
  severity TEXT NOT NULL, code TEXT NOT NULL, count INTEGER NOT NULL, pid INTEGER,
  message TEXT NOT NULL);
CREATE TABLE GPUPROF_PARTIAL_RANGES (
  rangeRow INTEGER NOT NULL PRIMARY KEY, leftOpen INTEGER NOT NULL,
  clippedAtStart INTEGER NOT NULL, clippedAtEnd INTEGER NOT NULL);
CREATE TABLE GPUPROF_OPENMP_EVENTS (
  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL, globalTid INTEGER,
  correlationId INTEGER, nameId INTEGER NOT NULL, eventKind INTEGER, parallelId INTEGER);
CREATE TABLE GPUPROF_TOPOLOGY (
  fromIndex INTEGER NOT NULL, toIndex INTEGER NOT NULL, fromUuid TEXT, toUuid TEXT, connection TEXT,
  p2pRead TEXT, p2pWrite TEXT);
CREATE TABLE GPUPROF_COUNTERS (
  timestamp INTEGER NOT NULL, globalPid INTEGER NOT NULL, nameId INTEGER NOT NULL, value REAL);
)sql";
}

// The payload of the NVTX_EVENTS row r. Each step of the recursion puts one long string in place of
// its reference: see model/payload_strings.h.
#define GPUPROF_PAYLOAD_SQL                                                                      \
  "coalesce(r.uint64Value, r.int64Value, r.doubleValue, r.uint32Value, r.int32Value, "           \
  "r.floatValue, CASE WHEN instr(r.jsonText, '{\"$string\":') THEN ("                            \
  "WITH RECURSIVE step(done, rest, mark) AS ("                                                   \
  "SELECT '', r.jsonText, '{\"$string\":' UNION ALL "                                            \
  "SELECT done || substr(rest, 1, instr(rest, mark) - 1) || json_quote(("                        \
  "SELECT value FROM StringIds WHERE id = CAST(substr(rest, instr(rest, mark) + 11) AS "         \
  "INTEGER))), "                                                                                 \
  "substr(rest, instr(rest, mark) + max(instr(substr(rest, instr(rest, mark)), '}'), 1)), mark " \
  "FROM step WHERE instr(rest, mark)) "                                                          \
  "SELECT done || rest FROM step WHERE NOT instr(rest, mark)) ELSE r.jsonText END)"

std::span<const ViewDefinition> view_definitions() {
  static constexpr auto kViews = std::to_array<ViewDefinition>({
      {"kernels", R"sql(
SELECT k.start AS start, k.end AS end, k.end - k.start AS duration, n.value AS name,
  s.value AS short_name, k.globalPid >> 24 & 16777215 AS pid, k.deviceId AS device,
  k.streamId AS stream, k.gridX AS grid_x, k.gridY AS grid_y, k.gridZ AS grid_z,
  k.blockX AS block_x, k.blockY AS block_y, k.blockZ AS block_z,
  k.registersPerThread AS registers,
  k.staticSharedMemory + k.dynamicSharedMemory AS shared_bytes, k.globalPid AS process,
  k.correlationId AS correlation
FROM CUPTI_ACTIVITY_KIND_KERNEL k LEFT JOIN StringIds n ON n.id = k.demangledName
  LEFT JOIN StringIds s ON s.id = k.shortName)sql"},
      {"memcpys", R"sql(
SELECT c.start AS start, c.end AS end, c.end - c.start AS duration, c.bytes AS bytes,
  o.label AS kind, s.label AS source, d.label AS destination,
  c.globalPid >> 24 & 16777215 AS pid, c.deviceId AS device, c.streamId AS stream,
  c.srcDeviceId AS source_device, c.dstDeviceId AS destination_device, c.globalPid AS process,
  c.correlationId AS correlation
FROM CUPTI_ACTIVITY_KIND_MEMCPY c LEFT JOIN ENUM_CUDA_MEMCPY_OPER o ON o.id = c.copyKind
  LEFT JOIN ENUM_CUDA_MEM_KIND s ON s.id = c.srcKind
  LEFT JOIN ENUM_CUDA_MEM_KIND d ON d.id = c.dstKind)sql"},
      {"memsets", R"sql(
SELECT start, end, end - start AS duration, bytes, globalPid >> 24 & 16777215 AS pid,
  deviceId AS device, streamId AS stream, globalPid AS process, correlationId AS correlation
FROM CUPTI_ACTIVITY_KIND_MEMSET)sql"},
      {"calls", R"sql(
SELECT c.start AS start, c.end AS end, c.end - c.start AS duration,
  CASE WHEN n.value GLOB '?*_v[0-9][0-9][0-9][0-9]' THEN substr(n.value, 1, length(n.value) - 6)
    ELSE n.value END AS name,
  c.returnValue AS result, c.globalTid >> 24 & 16777215 AS pid, c.globalTid & 16777215 AS tid,
  c.globalTid >> 24 << 24 AS process, c.correlationId AS correlation
FROM CUPTI_ACTIVITY_KIND_RUNTIME c LEFT JOIN StringIds n ON n.id = c.nameId
WHERE c.eventClass <> 67)sql"},
      {"os_calls", R"sql(
SELECT c.start AS start, c.end AS end, c.end - c.start AS duration, n.value AS name,
  c.globalTid >> 24 & 16777215 AS pid, c.globalTid & 16777215 AS tid,
  c.globalTid >> 24 << 24 AS process
FROM OSRT_API c LEFT JOIN StringIds n ON n.id = c.nameId WHERE c.eventClass = 27)sql"},
      {"cpu_samples", R"sql(
SELECT id, start AS time, cpu, globalTid >> 24 & 16777215 AS pid, globalTid & 16777215 AS tid,
  globalTid >> 24 << 24 AS process
FROM COMPOSITE_EVENTS WHERE cpuCycles <> 0)sql"},
      {"cpu_frames", R"sql(
SELECT c.id AS sample, c.stackDepth AS depth, f.value AS function, m.value AS module,
  coalesce(c.unresolved, 0) AS unresolved, coalesce(c.kernelMode, 0) AS in_kernel
FROM SAMPLING_CALLCHAINS c LEFT JOIN StringIds f ON f.id = c.symbol
  LEFT JOIN StringIds m ON m.id = c.module)sql"},
      {"context_switches", R"sql(
SELECT start AS time, cpu,
  CASE WHEN isSchedIn THEN 'Running' WHEN threadState IN (1, 6) THEN 'Preempted'
    WHEN threadState IN (2, 3, 4, 7, 8) THEN 'Blocked' WHEN threadState = 5 THEN 'Exited'
    WHEN threadState IS NOT NULL THEN 'Off CPU' END AS state,
  globalTid >> 24 & 16777215 AS pid, globalTid & 16777215 AS tid, globalTid >> 24 << 24 AS process
FROM SCHED_EVENTS)sql"},
      {"gpu_samples", R"sql(
SELECT timestamp AS time, typeId & 255 AS device, metricName AS name, value
FROM GPU_METRICS JOIN TARGET_INFO_GPU_METRICS USING (typeId, metricId))sql"},
      {"domains", R"sql(
SELECT globalTid >> 24 << 24 AS process, domainId AS id, max(text) AS name
FROM NVTX_EVENTS WHERE eventType = 75 GROUP BY 1, 2)sql"},
      {"ranges", R"sql(
SELECT r.start AS start, r.end AS end, r.end - r.start AS duration,
  coalesce(n.value, r.text, '') AS name, coalesce(d.name, '') AS domain,
  CASE WHEN r.eventType IN (59, 70) THEN 'PushPop' ELSE 'StartEnd' END AS style,
  r.globalTid >> 24 & 16777215 AS pid, r.globalTid & 16777215 AS tid, r.category AS category,
  )sql" GPUPROF_PAYLOAD_SQL R"sql( AS payload,
  coalesce(p.leftOpen, r.end IS NULL) AS left_open,
  coalesce(p.clippedAtStart OR p.clippedAtEnd, 0) AS clipped, r.globalTid >> 24 << 24 AS process
FROM NVTX_EVENTS r LEFT JOIN StringIds n ON n.id = r.textId
  LEFT JOIN domains d ON d.id = r.domainId AND d.process = r.globalTid >> 24 << 24
  LEFT JOIN GPUPROF_PARTIAL_RANGES p ON p.rangeRow = r.rowid
WHERE r.eventType IN (59, 60, 70, 71))sql"},
      {"marks", R"sql(
SELECT r.start AS time, coalesce(n.value, r.text, '') AS name, coalesce(d.name, '') AS domain,
  r.globalTid >> 24 & 16777215 AS pid, r.globalTid & 16777215 AS tid, r.category AS category,
  )sql" GPUPROF_PAYLOAD_SQL R"sql( AS payload, r.globalTid >> 24 << 24 AS process
FROM NVTX_EVENTS r LEFT JOIN StringIds n ON n.id = r.textId
  LEFT JOIN domains d ON d.id = r.domainId AND d.process = r.globalTid >> 24 << 24
WHERE r.eventType IN (34, 65))sql"},
  });
  return kViews;
}

}  // namespace gpuprof::storage
