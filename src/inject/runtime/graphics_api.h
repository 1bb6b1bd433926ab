#pragma once

#include "inject/runtime/hook_api.h"

// What the collector exports for the hooks of Vulkan, OpenGL and the codecs.

namespace gpuprof::collector {

/// A window or an off-screen surface. Only one thread presents to it at a time.
struct Surface {
  /// Zero until its first present.
  uint32_t number = 0;
  uint32_t presents = 0;
  /// The capture window that it last presented in, and how often.
  uint32_t window = 0;
  uint32_t presents_in_window = 0;
};

#pragma GCC visibility push(default)
extern "C" {

const spool::GraphicsSettings* gpuprof_graphics_settings();

/// False between capture windows.
bool gpuprof_is_recording();

/// Quicker than gpuprof_now(), but it stands still between capture windows.
spool::Timestamp gpuprof_event_time();

/// How long the calling thread has run. It takes a system call.
int64_t gpuprof_thread_cpu_time();

/// Takes a spool::EventRecord of a call that ends now, whose struct starts as VideoCall does. Fills
/// in its end, thread and name, and writes it unless it began between windows.
void gpuprof_record_call(LibraryName* name, void* record, size_t size);

/// The same id for the same text, mostly.
uint32_t gpuprof_label_id(const char* text, size_t size);

/// These count up from 1 in each process.
uint32_t gpuprof_next_correlation();
uint32_t gpuprof_next_context();

/// Around a present. They count frames, and open and close the capture window by them.
void gpuprof_before_present(Surface* surface);
void gpuprof_after_present(Surface* surface);
}
#pragma GCC visibility pop

/// Returns the event as it was recorded.
template <const Kind& Descriptor, class Event>
Event record_call(LibraryName& name, const Event& event) {
  static_assert(offsetof(Event, thread) == offsetof(VideoCall, thread) &&
                offsetof(Event, name) == offsetof(VideoCall, name));
  auto record = spool::event_record<Descriptor>(event);
  gpuprof_record_call(&name, &record, sizeof record);
  return record.event;
}

}  // namespace gpuprof::collector
