#include "inject/cupti/activity_decoder.h"

#include <climits>
#include <cstddef>
#include <utility>

#include "inject/nvtx/nvtx_names.h"

namespace gpuprof::collector {
namespace {

using spool::RecordType;

// Newer versions of a record only add fields at its end, so CUDA 12.0's layouts read them all.
// Records are never copied whole, and only the library knows where the next one starts.
using KernelActivity = CUpti_ActivityKernel9;
using CopyActivity = CUpti_ActivityMemcpy5;
using PeerCopyActivity = CUpti_ActivityMemcpyPtoP4;
using MemsetActivity = CUpti_ActivityMemset4;
using GraphActivity = CUpti_ActivityGraphTrace;
using SyncActivity = CUpti_ActivitySynchronization;
using DeviceActivity = CUpti_ActivityDevice4;
using MemoryActivity = CUpti_ActivityMemory3;
using UnifiedActivity = CUpti_ActivityUnifiedMemoryCounter2;

static_assert(offsetof(KernelActivity, name) == 104 &&
              offsetof(KernelActivity, localMemoryTotal_v2) == 192);
static_assert(offsetof(CopyActivity, graphNodeId) == 64 &&
              offsetof(PeerCopyActivity, correlationId) == 60);
static_assert(offsetof(MemsetActivity, memoryKind) == 50 &&
              offsetof(GraphActivity, streamId) == 36);
static_assert(offsetof(SyncActivity, cudaEventId) == 36 &&
              offsetof(DeviceActivity, migUuid) == 160);

static_assert(offsetof(MemoryActivity, name) == 64 && offsetof(UnifiedActivity, flags) == 56);

constexpr uint32_t kVersionOf12Point8 = 26;
constexpr size_t kCopyCountOffset = 88;
constexpr size_t kEventSyncIdOffset = 40;

/// GPU times are interpolated onto the CPU's clock, so they can be slightly off.
constexpr int64_t kClockTolerance = spool::kSecond;

template <class Activity>
const Activity& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Activity&>(record);
}

uint64_t tail_field(const CUpti_Activity& record, size_t offset) {
  uint64_t value = 0;
  std::memcpy(&value, reinterpret_cast<const char*>(&record) + offset, sizeof value);
  return value;
}

std::array<uint32_t, 3> dimensions(int64_t x, int64_t y, int64_t z) {
  return {static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
}

template <class Activity>
void read_copy(const Activity& activity, spool::CopyRecord& copy) {
  copy.bytes = activity.bytes;
  copy.graph_node = activity.graphNodeId;
  copy.kind = activity.copyKind;
  copy.source_kind = activity.srcKind;
  copy.destination_kind = activity.dstKind;
}

bool is_unfinished(uint64_t start, uint64_t end) { return start == 0 || end < start; }

// Ids wrap at 2^32, and come in no order.
uint64_t widen_near(uint64_t recent, uint32_t correlation) {
  if (correlation == 0) return 0;
  const int64_t step = static_cast<int32_t>(correlation - static_cast<uint32_t>(recent));
  const int64_t nearest = static_cast<int64_t>(recent) + step;
  return nearest > 0 ? nearest : correlation;
}

}  // namespace

ActivityDecoder::ActivityDecoder(const CuptiLibrary& cupti, Process& process)
    : cupti_(cupti),
      process_(process),
      stream_(process.producer(), process.producer().new_stream(), 0),
      runtime_calls_(cupti, CUPTI_CB_DOMAIN_RUNTIME_API, settings().trace_all_calls),
      driver_calls_(cupti, CUPTI_CB_DOMAIN_DRIVER_API, settings().trace_all_calls),
      earliest_(spool::read_clock() - kClockTolerance) {}

void ActivityDecoder::decode_buffer(uint8_t* buffer, size_t size, int64_t clock_offset) {
  clock_offset_ = clock_offset;
  latest_ = spool::read_clock() + kClockTolerance;
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_SUCCESS;
  while ((result = cupti_.next_record(buffer, size, &record)) == CUPTI_SUCCESS) decode(*record);
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) process_.slot().count(spool::kCuptiUnreadable);
  newest_id_ = latest_correlation_;
  kernel_count_ += std::exchange(kernels_in_buffer_, 0);
}

void ActivityDecoder::decode(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: return add_call(record);
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return add_kernel(record);
    case CUPTI_ACTIVITY_KIND_MEMCPY: return add_copy(record);
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return add_peer_copy(record);
    case CUPTI_ACTIVITY_KIND_MEMSET: return add_memset(record);
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE: return add_graph(record);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: return add_sync(record);
    case CUPTI_ACTIVITY_KIND_MEMORY2: return add_allocation(record);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: return add_unified_memory(record);
    case CUPTI_ACTIVITY_KIND_DEVICE: return define_device(record);
    case CUPTI_ACTIVITY_KIND_CONTEXT: {
      const auto& context = as<CUpti_ActivityContext>(record);
      return process_.define(
          RecordType::kContext,
          spool::ContextRecord{{}, context.contextId, context.deviceId, context.nullStreamId});
    }
    case CUPTI_ACTIVITY_KIND_STREAM: {
      const auto& stream = as<CUpti_ActivityStream>(record);
      return process_.define(RecordType::kStream,
                             spool::StreamRecord{{},
                                                 stream.contextId,
                                                 stream.streamId,
                                                 static_cast<int32_t>(stream.priority),
                                                 stream.flag,
                                                 0});
    }
    default: return note_foreign_record();
  }
}

// We decode every kind that we turn on, so this is no loss.
void ActivityDecoder::note_foreign_record() {
  if (std::exchange(has_noted_foreign_record_, true)) return;
  process_.note(spool::NoteRecord::kInfo, "cupti-foreign-records",
                "CUPTI gave kinds of record that gpuprof did not ask for; they were left out");
}

bool ActivityDecoder::read_times(uint64_t start, uint64_t end, spool::Timestamp& start_out,
                                 spool::Timestamp& end_out) {
  if (is_unfinished(start, end)) {
    process_.slot().count(spool::kCuptiUnfinished);
    return false;
  }
  start_out = static_cast<spool::Timestamp>(start + clock_offset_);
  end_out = static_cast<spool::Timestamp>(end + clock_offset_);
  if (start_out >= earliest_ && end_out >= start_out && end_out <= latest_) return true;
  process_.slot().count(spool::kCuptiOffClock);
  return false;
}

uint64_t ActivityDecoder::widened(uint32_t correlation) const {
  return widen_near(newest_id_, correlation);
}

uint64_t ActivityDecoder::widen(uint32_t correlation) {
  const uint64_t wide = widen_near(latest_correlation_, correlation);
  latest_correlation_ = std::max(latest_correlation_, wide);
  return wide;
}

template <class Activity>
bool ActivityDecoder::read_common(const Activity& activity, spool::GpuRecord& gpu) {
  if constexpr (requires { activity.deviceId; }) gpu.device = activity.deviceId;
  gpu.context = activity.contextId;
  gpu.stream = activity.streamId;
  gpu.correlation = widen(activity.correlationId);
  if (set_aside_from_ != 0 && is_unfinished(activity.start, activity.end) &&
      gpu.correlation >= widen_near(latest_correlation_, set_aside_from_)) [[unlikely]] {
    ++set_aside_;
    return false;
  }
  return read_times(activity.start, activity.end, gpu.start, gpu.end);
}

// CUPTI promises no lifetime for a name, so an address can come back with other text.
uint32_t ActivityDecoder::kernel_name(const char* name) {
  const std::string_view text = name != nullptr ? name : "[unnamed kernel]";
  constexpr size_t kMostAddresses = 65536;
  if (names_by_address_.size() > kMostAddresses) names_by_address_.clear();
  KernelName& cached = names_by_address_[name];
  if (cached.id == 0 || cached.text != text) {
    const auto [entry, is_new] = kernel_names_.try_emplace(std::string(text));
    if (is_new) entry->second = process_.define_string(RecordType::kKernelName, text);
    cached = {entry->first, entry->second};
  }
  return cached.id;
}

void ActivityDecoder::add_call(const CUpti_Activity& record) {
  const auto& activity = as<CUpti_ActivityAPI>(record);
  const CUpti_CallbackDomain domain = record.kind == CUPTI_ACTIVITY_KIND_RUNTIME
                                          ? CUPTI_CB_DOMAIN_RUNTIME_API
                                          : CUPTI_CB_DOMAIN_DRIVER_API;
  widen(activity.correlationId);
  if (calls(domain).is_skipped(activity.cbid) ||
      (!skipped_calls_.empty() && skipped_calls_.contains(activity.correlationId)))
    return;
  spool::CallRecord call{{},
                         0,
                         0,
                         0,
                         activity.correlationId,
                         static_cast<int32_t>(activity.threadId),
                         activity.returnValue};
  if (read_times(activity.start, activity.end, call.start, call.end))
    add_call(domain, activity.cbid, call);
}

void ActivityDecoder::add_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               spool::CallRecord call) {
  const bool is_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  CallTable& table = is_runtime ? runtime_calls_ : driver_calls_;
  if (table.is_skipped(id)) return;
  call.correlation = widen(static_cast<uint32_t>(call.correlation));
  call.name = table.name_of(id, process_);
  if (std::exchange(last_tid_, call.tid) != call.tid && named_threads_.insert(call.tid).second)
    process_.define_thread_name(call.tid);
  stream_.write(is_runtime ? RecordType::kRuntimeCall : RecordType::kDriverCall, call);
}

void ActivityDecoder::add_kernel(const CUpti_Activity& record) {
  const auto& activity = as<KernelActivity>(record);
  spool::KernelRecord kernel{};
  if (activity.graphNodeId == 0) ++kernels_in_buffer_;
  if (!read_common(activity, kernel.gpu)) return;
  kernel.name = kernel_name(activity.name);
  kernel.registers = activity.registersPerThread;
  kernel.launch_type = activity.launchType;
  kernel.cache_config = activity.cacheConfig.config.executed;
  kernel.grid = dimensions(activity.gridX, activity.gridY, activity.gridZ);
  kernel.block = dimensions(activity.blockX, activity.blockY, activity.blockZ);
  kernel.cluster = dimensions(activity.clusterX, activity.clusterY, activity.clusterZ);
  kernel.static_shared_bytes = activity.staticSharedMemory;
  kernel.dynamic_shared_bytes = activity.dynamicSharedMemory;
  kernel.shared_bytes_executed = activity.sharedMemoryExecuted;
  kernel.shared_limit_config = activity.shmemLimitConfig;
  kernel.local_bytes_per_thread = activity.localMemoryPerThread;
  kernel.graph = activity.graphId;
  kernel.local_bytes = activity.localMemoryTotal_v2;
  kernel.grid_id = activity.gridId;
  kernel.graph_node = activity.graphNodeId;
  stream_.write(RecordType::kKernel, kernel);
}

void ActivityDecoder::add_copy(const CUpti_Activity& record) {
  const auto& activity = as<CopyActivity>(record);
  spool::CopyRecord copy{};
  if (!read_common(activity, copy.gpu)) return;
  read_copy(activity, copy);
  if (cupti_.version >= kVersionOf12Point8) copy.copy_count = tail_field(record, kCopyCountOffset);
  if (activity.runtimeCorrelationId != 0 &&
      activity.runtimeCorrelationId != activity.correlationId) {
    copy.nested_correlation =
        std::exchange(copy.gpu.correlation, widen(activity.runtimeCorrelationId));
  }
  stream_.write(RecordType::kCopy, copy);
}

void ActivityDecoder::add_peer_copy(const CUpti_Activity& record) {
  const auto& activity = as<PeerCopyActivity>(record);
  spool::CopyRecord copy{};
  if (!read_common(activity, copy.gpu)) return;
  read_copy(activity, copy);
  copy.is_peer = 1;
  copy.source_device = activity.srcDeviceId;
  copy.source_context = activity.srcContextId;
  copy.destination_device = activity.dstDeviceId;
  copy.destination_context = activity.dstContextId;
  stream_.write(RecordType::kCopy, copy);
}

void ActivityDecoder::add_memset(const CUpti_Activity& record) {
  const auto& activity = as<MemsetActivity>(record);
  spool::MemsetRecord fill{
      {}, activity.bytes, activity.graphNodeId, activity.value, activity.memoryKind};
  if (read_common(activity, fill.gpu)) stream_.write(RecordType::kMemset, fill);
}

void ActivityDecoder::add_graph(const CUpti_Activity& record) {
  const auto& activity = as<GraphActivity>(record);
  spool::GraphRecord graph{{}, activity.graphId};
  if (read_common(activity, graph.gpu)) stream_.write(RecordType::kGraph, graph);
}

void ActivityDecoder::add_sync(const CUpti_Activity& record) {
  const auto& activity = as<SyncActivity>(record);
  const uint64_t event_sync =
      cupti_.version >= kVersionOf12Point8 ? tail_field(record, kEventSyncIdOffset) : 0;
  spool::SyncRecord sync{{}, activity.type, activity.cudaEventId, event_sync};
  if (read_common(activity, sync.gpu)) stream_.write(RecordType::kSync, sync);
}

void ActivityDecoder::add_allocation(const CUpti_Activity& record) {
  const auto& activity = as<MemoryActivity>(record);
  const bool is_free = activity.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  spool::MemoryRecord memory{{{},
                              activity.deviceId,
                              0,
                              0,
                              widen(activity.correlationId),
                              activity.contextId,
                              activity.streamId},
                             activity.address,
                             activity.bytes,
                             activity.PC,
                             activity.memoryKind,
                             is_free ? 1U : 0U};
  if (read_times(activity.timestamp, activity.timestamp, memory.gpu.start, memory.gpu.end))
    stream_.write(RecordType::kMemory, memory, process_.bounded(to_utf8(activity.name)));
}

void ActivityDecoder::add_unified_memory(const CUpti_Activity& record) {
  // The trace's numbers for the three directions, and CUPTI's for managed memory.
  constexpr uint16_t kToDevice = 11;
  constexpr uint16_t kToHost = 12;
  constexpr uint16_t kBetweenDevices = 13;
  constexpr uint16_t kManaged = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED;
  const auto& activity = as<UnifiedActivity>(record);
  const auto migrate = [&](uint16_t kind, uint32_t device) {
    spool::CopyRecord copy{{{}, device, 0, 0, 0, 0, 0},
                           activity.value,
                           0,
                           0,
                           0,
                           activity.srcId,
                           0,
                           activity.dstId,
                           0,
                           kind,
                           kManaged,
                           kManaged,
                           static_cast<uint16_t>(kind == kBetweenDevices),
                           activity.address,
                           activity.flags};
    if (read_times(activity.start, activity.end, copy.gpu.start, copy.gpu.end))
      stream_.write(RecordType::kCopy, copy);
  };
  const auto fault = [&](RecordType type, uint64_t end) {
    spool::FaultRecord faults{
        {{}, activity.srcId, 0, 0, 0, 0, 0}, activity.address, activity.value, activity.flags};
    if (read_times(activity.start, end, faults.gpu.start, faults.gpu.end))
      stream_.write(type, faults);
  };
  switch (activity.counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
      return migrate(kToDevice, activity.dstId);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
      return migrate(kToHost, activity.srcId);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD:
      return migrate(kBetweenDevices, activity.srcId);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT:
      return fault(RecordType::kCpuFault, activity.start);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT:
      return fault(RecordType::kGpuFault, activity.end);
    default: return note_foreign_record();
  }
}

// From CUPTI 13 the name is ours to free, and before that it is not; leaking it is safe in both.
void ActivityDecoder::define_device(const CUpti_Activity& record) {
  const auto& activity = as<DeviceActivity>(record);
  if (activity.isCudaVisible == 0) return;
  spool::DeviceRecord device{{},
                             activity.id,
                             {},
                             activity.globalMemorySize,
                             activity.globalMemoryBandwidth,
                             activity.l2CacheSize,
                             activity.coreClockRate,
                             activity.numMultiprocessors,
                             static_cast<uint16_t>(activity.computeCapabilityMajor),
                             static_cast<uint16_t>(activity.computeCapabilityMinor)};
  std::memcpy(device.uuid.data(),
              activity.isMigEnabled != 0 ? activity.migUuid.bytes : activity.uuid.bytes,
              device.uuid.size());
  process_.define(RecordType::kDevice, device, to_utf8(activity.name));
}

}  // namespace gpuprof::collector
