#include "inject/cupti/unrecorded_calls.h"

#include "inject/runtime/thread_state.h"

namespace gpuprof::collector {
namespace {

/// A thread's outermost call. The driver calls within a runtime call get no rows.
struct OpenCall {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
  spool::Timestamp start = 0;
};
/// One made after the last flush, and one that gpuprof is shown while it blocks.
thread_local OpenCall open_late_call{};
thread_local OpenCall shown_call{};

}  // namespace

void LateCalls::on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const CUpti_CallbackData& call) {
  OpenCall& open = open_late_call;
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (open.start != 0) return;
    open = {domain, id, spool::read_clock()};
    buffers_.with_decoder([&](ActivityDecoder& decoder) { decoder.skip_call(call.correlationId); });
    return;
  }
  if (open.start == 0 || open.domain != domain || open.id != id) return;
  const Interval time{Nanos(std::exchange(open.start, 0)), Nanos(spool::read_clock())};
  Call record{time, Correlation{call.correlationId}, id_at<ThreadId>(current_tid())};
  record.result = static_cast<int32_t>(result_of(call));
  buffers_.with_decoder([&](ActivityDecoder& decoder) { decoder.add_call(domain, id, record); });
  if (result_of(call) == CUDA_SUCCESS && buffers_.calls(domain).facts(id).has(kStartsGpuWork))
    report_loss("GPU work that was launched while the process exited may be missing");
}

void LateCalls::report_loss(std::string_view message) {
  if (!has_reported_.exchange(true)) process_.note(spool::NoteRecord::kLoss, "after-exit", message);
}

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
