#include "inject/nvtx/nvtx_events.h"
#include "inject/runtime/hook_api.h"

namespace gpuprof::collector {
namespace {

/// Threads that race define the name twice, which does no harm. Null if it cannot be defined.
template <class Handle>
Handle handle_of(LibraryName& name, Handle (*define)(std::string_view)) {
  uint64_t handle = name.handle.load(std::memory_order_acquire);
  if (handle == 0) [[unlikely]] {
    handle = std::bit_cast<uint64_t>(shielded([&] { return define(name.text); }));
    name.handle.store(handle, std::memory_order_release);
  }
  return std::bit_cast<Handle>(handle);
}

RegisteredString string_of(LibraryName& name) {
  return std::bit_cast<RegisteredString>(handle_of(name, register_string));
}

}  // namespace
}  // namespace gpuprof::collector

bool gpuprof_attach() { return gpuprof::collector::attach(); }

gpuprof::spool::Timestamp gpuprof_now() { return gpuprof::collector::thread_time(); }

int32_t gpuprof_thread_id() {
  const gpuprof::collector::ThreadScope thread;
  return thread ? thread->stream.tid() : gpuprof::collector::current_tid();
}

void gpuprof_begin_library_call(gpuprof::collector::LibraryName* name,
                                gpuprof::collector::LibraryCall* call) {
  using namespace gpuprof;
  const uint32_t name_id = collector::string_of(*name).id;
  const collector::ThreadScope thread;
  if (thread && !thread->library_call)
    thread->library_call = thread->process->producer().claim_call_in_progress(
        thread->stream.tid(), spool::CallSource::kLibrary);
  call->start = collector::thread_time();
  if (spool::CallInProgress* shown = thread ? *thread->library_call : nullptr) {
    shown->name.store(name_id, std::memory_order_relaxed);
    shown->library_kind.store(call->kind, std::memory_order_relaxed);
    shown->start.store(call->start, std::memory_order_release);
  }
}

void gpuprof_record_library_call(gpuprof::collector::LibraryName* name,
                                 const gpuprof::collector::LibraryCall* call) {
  using namespace gpuprof;
  const uint32_t name_id = collector::string_of(*name).id;
  const collector::ThreadScope thread;
  if (!thread) return;
  if (spool::CallInProgress* shown = thread->library_call.value_or(nullptr);
      shown != nullptr && is_mpi(call->kind))
    shown->start.store(0, std::memory_order_relaxed);
  const spool::Timestamp paused_at =
      collector::attachment.header->paused_at.load(std::memory_order_relaxed);
  if (paused_at != 0 && call->start >= paused_at) return;
  thread->stream.write(
      spool::library_record({{Nanos(call->start), Nanos(call->end)},
                             id_at<ThreadId>(call->tid != 0 ? call->tid : thread->stream.tid()),
                             id_at<StringId>(name_id),
                             call->kind,
                             call->details}));
}

bool gpuprof_push_range(gpuprof::collector::LibraryName* domain,
                        gpuprof::collector::LibraryName* name) {
  using namespace gpuprof::collector;
  nvtxDomainHandle_t handle = handle_of(*domain, create_domain);
  return handle != nullptr &&
         push_range(domain_of(handle), {.registered = string_of(*name)}) != kNoRange;
}

void gpuprof_pop_range(gpuprof::collector::LibraryName* domain) {
  using namespace gpuprof::collector;
  pop_range(domain_of(handle_of(*domain, create_domain)), {});
}

void gpuprof_record_mpi_rank(uint32_t rank) {
  using namespace gpuprof;
  collector::shielded(
      [&] { collector::current_process().define_name(spool::RecordType::kMpiRank, rank, ""); });
}

void gpuprof_count_lack_of_memory() {
  gpuprof::collector::attachment.header->count(gpuprof::spool::kEventsWithoutMemory);
}

void gpuprof_warn(const char* code, const char* message) {
  using namespace gpuprof;
  collector::shielded(
      [&] { collector::current_process().note(spool::NoteRecord::kWarning, code, message); });
}
