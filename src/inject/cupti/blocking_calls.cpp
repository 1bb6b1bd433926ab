#include "inject/cupti/blocking_calls.h"

#include "inject/runtime/thread_state.h"

namespace gpuprof::collector {
namespace {

/// The thread's outermost call. The driver calls within a runtime call get no rows.
struct ShownCall {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
};
thread_local ShownCall shown_call{};

}  // namespace

void track_blocking_call(const ActivityDecoder& decoder, CUpti_CallbackDomain domain,
                         CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (!decoder.calls(domain).facts(id).has(kCanWaitForGpu)) return;
  const ThreadScope thread;
  if (!thread) return;
  if (!thread->cuda_call)
    thread->cuda_call = thread->process->producer().claim_call_in_progress(
        thread->stream.tid(), spool::CallSource::kRuntime);
  spool::CallInProgress* shown = *thread->cuda_call;
  if (shown == nullptr) return;
  if (call.callbackSite != CUPTI_API_ENTER) {
    if (shown_call.domain == domain && shown_call.id == id) shown->start = 0;
    return;
  }
  if (shown->start != 0) return;
  shown_call = {domain, id};
  const bool is_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  const uint32_t name = decoder.calls(domain).name_of(id, *thread->process);
  shown->source.store(is_runtime ? spool::CallSource::kRuntime : spool::CallSource::kDriver,
                      std::memory_order_relaxed);
  shown->name.store(name, std::memory_order_relaxed);
  shown->correlation.store(decoder.widened(call.correlationId), std::memory_order_relaxed);
  shown->start.store(thread_time(), std::memory_order_release);
}

}  // namespace gpuprof::collector
