#pragma once

// Each recording of a CUDA event. It stands for the work that was queued on its stream before it.

#include "events/gpu_work.h"

namespace gpuprof {

/// It has no time on the host but that of its call.
struct CudaEvent : StreamEvent {
  /// When the GPU reached it, if that was measured.
  Nanos reached{};
  uint32_t event = 0;
  /// Joins it to the synchronisations that waited for it. Zero before CUPTI 12.8.
  uint64_t event_sync = 0;
};

inline constexpr std::array kCudaEventFields = {
    column(&CudaEvent::reached, "timestamp").null_if(0).shown("deviceTime"),
    column(&StreamEvent::device, "deviceId").as(Role::kDevice).detail(),
    column(&StreamEvent::context, "contextId").as(Role::kContext).detail(),
    spare("greenContextId", Role::kGreenContext),
    column(&StreamEvent::stream, "streamId"),
    column(&StreamEvent::correlation, "correlationId").null_if(0).shown("correlationId"),
    spare("globalPid", Role::kProcess),
    column(&CudaEvent::event, "eventId").shown("eventId"),
    column(&CudaEvent::event_sync, "eventSyncId").null_if(0).shown("eventSyncId"),
};

inline constexpr Kind kCudaEvent{
    .name = "cuda_events",
    .table = "CUPTI_ACTIVITY_KIND_CUDA_EVENT",
    .fields = kCudaEventFields,
    .shape = Shape::kAttachment,
    .window = WindowPolicy::kWithCall,
    .noun = {"CUDA event"},
    .flag = {"--cuda-event-trace",
             "Record CUDA events: true, false or auto (on, except with CUPTI 12.8 and 12.9)", true},
    .reports = {"cuda_event", "CUDA events"},
    .view = kDefaultView};

}  // namespace gpuprof
