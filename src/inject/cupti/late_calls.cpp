#include "inject/cupti/late_calls.h"

namespace gpuprof::collector {
namespace {

/// The thread's outermost call. The driver calls within a runtime call get no rows.
struct OpenLateCall {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
  spool::Timestamp start;
};
thread_local OpenLateCall open_late_call{};

}  // namespace

void LateCalls::on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const CUpti_CallbackData& call) {
  OpenLateCall& open = open_late_call;
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (open.start != 0) return;
    open = {domain, id, spool::read_clock()};
    buffers_.with_decoder([&](ActivityDecoder& decoder) { decoder.skip_call(call.correlationId); });
    return;
  }
  if (open.start == 0 || open.domain != domain || open.id != id) return;
  const Call record{{Nanos(std::exchange(open.start, 0)), Nanos(spool::read_clock())},
                    Correlation{call.correlationId},
                    id_at<ThreadId>(current_tid()),
                    {},
                    static_cast<int32_t>(result_of(call))};
  buffers_.with_decoder([&](ActivityDecoder& decoder) { decoder.add_call(domain, id, record); });
  if (result_of(call) == CUDA_SUCCESS && buffers_.calls(domain).facts(id).has(kStartsGpuWork))
    report_loss("GPU work that was launched while the process exited may be missing");
}

void LateCalls::report_loss(std::string_view message) {
  if (!has_reported_.exchange(true)) process_.note(spool::NoteRecord::kLoss, "after-exit", message);
}

}  // namespace gpuprof::collector
