#include "inject/cupti/late_calls.h"

#include <algorithm>
#include <array>

namespace gpuprof::collector {
namespace {

/// The thread's outermost call. The driver calls within a runtime call get no rows.
struct OpenLateCall {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
  spool::Timestamp start;
};
thread_local OpenLateCall open_late_call{};

bool starts_gpu_work(std::string_view name) {
  constexpr auto kParts = std::to_array<std::string_view>(
      {"LaunchKernel", "LaunchCooperative", "GraphLaunch", "Memcpy", "Memset"});
  const auto has = [name](std::string_view part) {
    return name.find(part) != std::string_view::npos;
  };
  // cudaGraphAddMemcpyNode and its like only describe work.
  return std::ranges::any_of(kParts, has) && !has("Node");
}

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
  const spool::CallRecord record{{},
                                 0,
                                 std::exchange(open.start, 0),
                                 spool::read_clock(),
                                 call.correlationId,
                                 current_tid(),
                                 result_of(call)};
  buffers_.with_decoder([&](ActivityDecoder& decoder) { decoder.add_call(domain, id, record); });
  if (result_of(call) == CUDA_SUCCESS && starts_gpu_work(buffers_.calls(domain).plain_name(id)))
    report_loss("GPU work that was launched while the process exited may be missing");
}

void LateCalls::report_loss(std::string_view message) {
  if (!has_reported_.exchange(true)) process_.note(spool::NoteRecord::kLoss, "after-exit", message);
}

}  // namespace gpuprof::collector
