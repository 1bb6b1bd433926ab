#include "inject/cupti/blocking_calls.h"

#include "inject/runtime/thread_state.h"

namespace gpuprof::collector {
namespace {

/// An asynchronous copy waits too, if its host memory is pageable.
bool can_wait_for_gpu(std::string_view name) {
  return name.ends_with("Synchronize") || name.starts_with("cudaMemcpy") ||
         name.starts_with("cuMemcpy") || name == "cudaFree" || name == "cuMemFree";
}

/// The thread's outermost call. The driver calls within a runtime call get no rows.
struct ShownCall {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
};
thread_local ShownCall shown_call{};

}  // namespace

BlockingCalls::BlockingCalls(const ActivityDecoder& decoder)
    : decoder_(decoder),
      runtime_(decoder.calls(CUPTI_CB_DOMAIN_RUNTIME_API).size()),
      driver_(decoder.calls(CUPTI_CB_DOMAIN_DRIVER_API).size()) {
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    std::vector<Entry>& entries = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime_ : driver_;
    for (CUpti_CallbackId id = 0; id < entries.size(); ++id)
      entries[id].can_block = can_wait_for_gpu(decoder.calls(domain).plain_name(id));
  }
}

bool BlockingCalls::watches(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
  const std::vector<Entry>& entries = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime_ : driver_;
  return id < entries.size() && entries[id].can_block;
}

void BlockingCalls::on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const CUpti_CallbackData& call) {
  if (!watches(domain, id)) return;
  const ThreadScope thread;
  if (!thread) return;
  if (!thread->cuda_call)
    thread->cuda_call = thread->process->producer().claim_call_in_progress(
        thread->stream.tid(), spool::RecordType::kRuntimeCall);
  spool::CallInProgress* shown = *thread->cuda_call;
  if (shown == nullptr) return;
  if (call.callbackSite != CUPTI_API_ENTER) {
    if (shown_call.domain == domain && shown_call.id == id) shown->start = 0;
    return;
  }
  if (shown->start != 0) return;
  shown_call = {domain, id};
  const bool is_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  std::atomic<uint32_t>& name = (is_runtime ? runtime_ : driver_)[id].name;
  if (name == 0)
    name =
        thread->process->define_string(spool::RecordType::kString, decoder_.calls(domain).name(id));
  shown->type.store(is_runtime ? spool::RecordType::kRuntimeCall : spool::RecordType::kDriverCall,
                    std::memory_order_relaxed);
  shown->name.store(name, std::memory_order_relaxed);
  shown->correlation.store(decoder_.widened(call.correlationId), std::memory_order_relaxed);
  shown->start.store(thread_time(), std::memory_order_release);
}

}  // namespace gpuprof::collector
