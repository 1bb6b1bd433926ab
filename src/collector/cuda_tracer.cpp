#include "collector/cuda_tracer.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>

#include "collector/activity_decoder.h"
#include "collector/buffer_pool.h"
#include "collector/call_stacks.h"
#include "collector/window_trigger.h"

namespace gpuprof::collector {
namespace {

using spool::NoteRecord;

/// CUPTI 13.2. The layouts of later records have not been checked.
constexpr uint32_t kNewestCheckedVersion = 130299;

// From CUPTI 12.2, and so not in all headers.
constexpr auto kStateDomain = static_cast<CUpti_CallbackDomain>(6);
constexpr CUpti_CallbackId kFatalError = 1;

/// How long a stop or snapshot lets running kernels finish before their records are forced out.
constexpr int64_t kFlushGrace = spool::kSecond;
constexpr int64_t kFlushRetry = 5 * spool::kMillisecond;

class CudaTracer {
 public:
  CudaTracer(CuptiLibrary cupti, Process& process)
      : cupti_(std::move(cupti)), process_(process), decoder_(cupti_, process) {}

  void start();
  void name_stream(const void* stream, std::string_view name);

  /// A forked child inherits the tracer but not CUPTI's threads, and must leave it alone.
  bool belongs_to_this_process() const { return &process_ == attachment.per_fork->process; }

 private:
  struct StreamIds {
    uint32_t context;
    uint32_t stream;
  };

  bool succeeded(CUptiResult result, std::string_view step, std::string_view code = "cupti-setup");
  void enable_callbacks();
  void enable_call_stacks();
  void enable_kinds();
  void enable_unified_memory();
  void start_flusher();

  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  uint8_t* lend_buffer();
  void on_buffer(uint8_t* buffer, size_t size);
  void on_exit();
  void flush(bool by_force);
  void flush_periodically();

  const CuptiLibrary cupti_;
  Process& process_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  bool has_our_clock_ = false;
  BufferPool buffers_;
  std::mutex decoder_mutex_;
  ActivityDecoder decoder_;
  std::optional<CallStackCopier> call_stacks_;
  /// Keeps the flusher out of CUPTI once exit() has begun to tear it down.
  std::timed_mutex flusher_mutex_;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<bool> has_noted_late_calls_ = false;
  std::atomic<bool> is_tracing_ = false;
  /// Under the NamesLock. Kept so that a handle from the program is never passed to CUPTI.
  std::map<const void*, StreamIds> streams_;
};

std::atomic<CudaTracer*> tracer = nullptr;

template <class Body>
void with_tracer(Body body) noexcept {
  CudaTracer* current = tracer;
  if (current != nullptr && current->belongs_to_this_process()) shielded([&] { body(*current); });
}

bool CudaTracer::succeeded(CUptiResult result, std::string_view step, std::string_view code) {
  if (result != CUPTI_SUCCESS)
    process_.note(NoteRecord::kWarning, code, std::string(step) + ": " + cupti_.explain(result));
  return result == CUPTI_SUCCESS;
}

void CudaTracer::start() {
  process_.define_name(spool::RecordType::kCupti, cupti_.version, cupti_.path);
  const auto callback = [](void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                           const void* data) {
    with_tracer([&](CudaTracer& self) { self.on_callback(domain, id, data); });
  };
  // Subscribing is CUPTI's lock. Without it, any other call could take over another tool's records.
  if (!succeeded(cupti_.subscribe(&subscriber_, callback, nullptr),
                 "CUDA was not traced: " + cupti_.path + " did not start", "no-cuda"))
    return;
  if (!settings().trace_cuda) return enable_callbacks();
  if (cupti_.version > kNewestCheckedVersion) {
    process_.note(
        NoteRecord::kWarning, "cupti-version",
        "CUPTI " + std::to_string(cupti_.version) +
            " is newer than any that this gpuprof was checked with; run gpuprof selftest");
  }

  succeeded(cupti_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM),
            "CUDA calls may not match their NVTX ranges: cuptiSetThreadIdType");
  has_our_clock_ = cupti_.register_clock(
                       [] { return static_cast<uint64_t>(spool::read_clock()); }) == CUPTI_SUCCESS;
  if (!has_our_clock_)
    process_.note(NoteRecord::kInfo, "cupti-clock",
                  "CUPTI kept its own clock; its times were converted");

  const auto lend = [](uint8_t** buffer, size_t* size, size_t* most_records) {
    // Refusing a buffer can crash older versions of CUPTI, so a forked child gets one too.
    *buffer = nullptr;
    with_tracer([&](CudaTracer& self) { *buffer = self.lend_buffer(); });
    if (*buffer == nullptr) *buffer = static_cast<uint8_t*>(std::malloc(BufferPool::kBufferSize));
    *size = *buffer != nullptr ? BufferPool::kBufferSize : 0;
    *most_records = 0;
  };
  const auto take_back = [](CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer,
                            size_t /*size*/, size_t valid_size) {
    with_tracer([&](CudaTracer& self) { self.on_buffer(buffer, valid_size); });
  };
  if (!succeeded(cupti_.register_buffer_callbacks(lend, take_back),
                 "CUDA was not traced: cuptiActivityRegisterCallbacks", "no-cuda"))
    return;
  is_tracing_ = true;
  process_.slot().uses_cupti = 1;
  if (CallStackCopier::is_wanted()) enable_call_stacks();
  enable_callbacks();
  enable_kinds();
  // After CUPTI's own set-up, so that it runs before CUPTI's teardown.
  std::atexit([] { with_tracer([](CudaTracer& self) { self.on_exit(); }); });
  start_flusher();
}

void CudaTracer::enable_callbacks() {
  const auto enable = [this](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return cupti_.enable_callback(1, subscriber_, domain, id);
  };
  if (settings().trigger == spool::Trigger::kProfilerApi) {
    // The runtime's functions call these, so hooking them too would fire twice.
    for (const CUpti_CallbackId id :
         {CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop}) {
      succeeded(enable(CUPTI_CB_DOMAIN_DRIVER_API, id),
                "cudaProfilerStart and Stop cannot be seen");
    }
  }
  if (!is_tracing_) return;
  succeeded(enable(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020),
            "cudaDeviceReset may lose records");
  succeeded(enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING),
            "destroying a context may lose records");
  succeeded(enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED),
            "streams cannot be named");
  if (settings().trace_cpu_faults || settings().trace_gpu_faults)
    succeeded(enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED),
              "unified memory was not traced");
  enable(kStateDomain, kFatalError);
}

void CudaTracer::enable_call_stacks() {
  call_stacks_.emplace(cupti_, process_);
  CUptiResult failure = CUPTI_SUCCESS;
  bool has_any = false;
  // One refusal is no harm, since CUPTI also names functions that are obsolete.
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    for (const CUpti_CallbackId id : call_stacks_->ids(domain)) {
      failure = cupti_.enable_callback(1, subscriber_, domain, id);
      has_any |= failure == CUPTI_SUCCESS;
    }
  }
  if (!has_any) succeeded(failure, "the stacks of CUDA calls were not recorded");
}

void CudaTracer::enable_kinds() {
  // Not KIND_KERNEL, which would run kernels one at a time.
  std::vector<std::pair<CUpti_ActivityKind, std::string>> kinds = {
      {CUPTI_ACTIVITY_KIND_DEVICE, "devices"},
      {CUPTI_ACTIVITY_KIND_CONTEXT, "contexts"},
      {CUPTI_ACTIVITY_KIND_STREAM, "streams"},
      {CUPTI_ACTIVITY_KIND_RUNTIME, "runtime calls"},
      {CUPTI_ACTIVITY_KIND_DRIVER, "driver calls"},
      {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels"},
      {CUPTI_ACTIVITY_KIND_MEMCPY, "copies"},
      {CUPTI_ACTIVITY_KIND_MEMCPY2, "peer copies"},
      {CUPTI_ACTIVITY_KIND_MEMSET, "memsets"},
      {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "synchronisations"}};
  if (settings().trace_whole_graphs)
    kinds.emplace_back(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, "whole graphs");
  if (settings().trace_allocations) kinds.emplace_back(CUPTI_ACTIVITY_KIND_MEMORY2, "allocations");
  bool has_all = true;
  for (const auto& [kind, name] : kinds)
    has_all &= succeeded(cupti_.enable_kind(kind), name + " were not traced");

  // Last, since enabling a kind resets this. It only saves time: the decoder skips them as well.
  if (!has_all || cupti_.enable_runtime_call == nullptr || cupti_.enable_driver_call == nullptr)
    return;
  for (const CUpti_CallbackId id : decoder_.runtime_calls().skipped_ids())
    cupti_.enable_runtime_call(id, 0);
  for (const CUpti_CallbackId id : decoder_.driver_calls().skipped_ids())
    cupti_.enable_driver_call(id, 0);
}

// CUPTI takes this only once the driver has started.
void CudaTracer::enable_unified_memory() {
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  const auto want = [&counters](CUpti_ActivityUnifiedMemoryCounterKind kind) {
    counters.push_back(
        {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, kind, 0, 1});
  };
  want(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD);
  want(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH);
  want(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD);
  if (settings().trace_cpu_faults)
    want(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT);
  if (settings().trace_gpu_faults) want(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT);
  const CUptiResult result =
      cupti_.configure_unified_memory == nullptr
          ? CUPTI_ERROR_NOT_SUPPORTED
          : cupti_.configure_unified_memory(counters.data(), counters.size());
  if (succeeded(result, "unified memory was not traced"))
    succeeded(cupti_.enable_kind(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER),
              "unified memory was not traced");
}

void CudaTracer::start_flusher() {
  // The thread must not take the signals that the target expects on its own threads.
  const SignalsBlocked blocked;
  pthread_t thread{};
  const int failure = pthread_create(
      &thread, nullptr,
      [](void* /*unused*/) -> void* {
        pthread_setname_np(pthread_self(), "gpuprof-flush");
        with_tracer([](CudaTracer& self) { self.flush_periodically(); });
        return nullptr;
      },
      nullptr);

  if (failure == 0) {
    pthread_detach(thread);
  } else {
    process_.note(
        NoteRecord::kWarning, "cupti-setup",
        "no thread could be started, so CUDA records come only in full buffers and at exit");
  }
}

void CudaTracer::on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == kStateDomain && id == kFatalError) {
    is_stopped_ = true;
    return process_.note(NoteRecord::kLoss, "cupti-fatal",
                         "CUPTI met a fatal error and shut down; later CUDA work is missing");
  }
  if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED)
    return enable_unified_memory();
  if (data == nullptr) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE)
    return on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API) return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call_stacks_) call_stacks_->on_call(domain, id, call);
  const bool is_entry = call.callbackSite == CUPTI_API_ENTER;
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
    if (id == CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020 && is_entry) flush(true);
  } else if (settings().trigger != spool::Trigger::kProfilerApi) {
    return;
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart && !is_entry) {
    fire_trigger();
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop && is_entry) {
    release_trigger();
    flush(false);
  }
}

void CudaTracer::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  // Not by force, which would cut short the kernels of the other contexts.
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) flush(false);
  if (id != CUPTI_CBID_RESOURCE_STREAM_CREATED) return;
  StreamIds ids{};
  if (cupti_.get_context_id(resource.context, &ids.context) == CUPTI_SUCCESS &&
      cupti_.get_stream_id(resource.context, resource.resourceHandle.stream, 0, &ids.stream) ==
          CUPTI_SUCCESS) {
    const NamesLock lock;
    streams_[resource.resourceHandle.stream] = ids;
  }
}

void CudaTracer::name_stream(const void* stream, std::string_view name) {
  const NamesLock lock;
  if (stream == nullptr || stream == CU_STREAM_LEGACY) {
    process_.define_name(spool::RecordType::kStreamName, spool::kDefaultStream, name);
  } else if (const auto found = streams_.find(stream); found != streams_.end()) {
    process_.define_name(spool::RecordType::kStreamName, found->second.stream, name,
                         found->second.context);
  }
}

uint8_t* CudaTracer::lend_buffer() {
  // Only a note, since most programs free their memory in static destructors.
  if (is_stopped_ && !has_noted_late_calls_.exchange(true)) {
    process_.note(NoteRecord::kInfo, "after-exit",
                  "CUDA calls from exit handlers and static destructors were not recorded");
  }
  return buffers_.lend();
}

void CudaTracer::on_buffer(uint8_t* buffer, size_t size) {
  if (buffer != nullptr && size > 0 && attachment.header->is_closed == 0) {
    uint64_t cupti_now = 0;
    const bool needs_offset = !has_our_clock_ && cupti_.get_timestamp(&cupti_now) == CUPTI_SUCCESS;
    const int64_t offset = needs_offset ? spool::read_clock() - static_cast<int64_t>(cupti_now) : 0;
    const std::lock_guard lock(decoder_mutex_);
    decoder_.decode_buffer(buffer, size, offset);
  }
  if (buffers_.is_ours(buffer)) buffers_.take_back(buffer);
}

// None of our locks but the flusher's may be held here, since CUPTI calls on_buffer().
void CudaTracer::flush(bool by_force) {
  if (!is_tracing_ || is_stopped_) return;
  cupti_.flush_all(by_force ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  size_t dropped = 0;
  if (cupti_.dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS)
    process_.slot().count(spool::kCuptiDropped, dropped);
}

void CudaTracer::flush_periodically() {
  spool::Header& header = *attachment.header;
  const auto flush_unless_exiting = [this](bool by_force) {
    const std::lock_guard lock(flusher_mutex_);
    flush(by_force);
  };
  while (!is_stopped_ && header.is_closed == 0) {
    const uint32_t served = process_.slot().flushes_served;
    const int64_t interval = settings().flush_interval;
    spool::wait_for_flush_request(header, served, interval > 0 ? interval : spool::kSecond);
    const uint32_t requested = header.flush_requests;
    const uint64_t loan = buffers_.last_loan();
    if (interval > 0 || requested != served) flush_unless_exiting(false);
    if (requested == served) continue;
    const spool::Timestamp deadline = spool::read_clock() + kFlushGrace;
    while (buffers_.outstanding(loan) > 0 && spool::read_clock() < deadline) {
      spool::sleep_for(kFlushRetry);
      flush_unless_exiting(false);
    }
    if (buffers_.outstanding(loan) > 0) flush_unless_exiting(true);
    process_.slot().flushes_served = requested;
  }
}

// It does not wait for the GPU, since a kernel may never end. Nor does it call cuptiFinalize, which
// races with other threads.
void CudaTracer::on_exit() {
  const std::unique_lock lock(flusher_mutex_,
                              std::chrono::system_clock::now() + std::chrono::seconds(5));
  if (is_stopped_) return;
  const uint64_t loan = buffers_.last_loan();
  if (lock.owns_lock()) flush(true);
  is_stopped_ = true;
  if (const size_t kept = buffers_.outstanding(loan)) {
    process_.note(NoteRecord::kLoss, "cupti-taken",
                  std::to_string(kept) +
                      " of CUPTI's buffers never came back; another user of CUPTI, such as "
                      "torch.profiler, may have taken the records");
  }
}

}  // namespace

void start_cuda_tracing() {
  static std::atomic<const Process*> started_in = nullptr;
  Process& process = current_process();
  const Process* earlier = started_in.exchange(&process);
  if (earlier == &process) return;
  if (earlier != nullptr) {
    return process.note(NoteRecord::kWarning, "no-cuda",
                        "CUDA was not traced: the process was forked after CUDA had started; use "
                        "spawn, or fork earlier");
  }
  std::string failure;
  std::optional<CuptiLibrary> cupti = CuptiLibrary::load(failure);
  if (!cupti)
    return process.note(NoteRecord::kWarning, "no-cuda", "CUDA was not traced: " + failure);
  tracer = new CudaTracer(std::move(*cupti), process);
  tracer.load()->start();
}

void name_cuda_stream(const void* stream, std::string_view name) {
  with_tracer([&](CudaTracer& self) { self.name_stream(stream, name); });
}

}  // namespace gpuprof::collector
