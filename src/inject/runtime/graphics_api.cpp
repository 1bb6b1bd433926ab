#include "inject/runtime/graphics_api.h"

#include <unordered_map>

#include "inject/runtime/thread_state.h"
#include "inject/runtime/window_trigger.h"

namespace gpuprof::collector {
namespace {

/// A program that numbers its labels by the frame must not make the table grow for ever.
constexpr size_t kMostLabelsKept = 65'536;

std::atomic<uint32_t> last_correlation;
std::atomic<uint32_t> last_context;
std::atomic<uint32_t> last_surface;

uint32_t look_up_label(std::string_view text) {
  static auto& known = *new std::unordered_map<std::string, uint32_t>;
  const NamesLock lock;
  if (known.size() == kMostLabelsKept) known.clear();
  uint32_t& id = known[std::string(text)];
  if (id == 0) id = current_process().define_string(spool::RecordType::kString, text);
  return id;
}

}  // namespace

const spool::GraphicsSettings* gpuprof_graphics_settings() { return &settings().graphics; }

bool gpuprof_is_recording() {
  return attachment.header->paused_at.load(std::memory_order_relaxed) == 0;
}

spool::Timestamp gpuprof_event_time() {
  const ThreadScope thread;
  return thread ? thread->event_time() : thread_time();
}

int64_t gpuprof_thread_cpu_time() { return spool::read_clock(CLOCK_THREAD_CPUTIME_ID); }

void gpuprof_record_call(LibraryName* name, void* record, size_t size) {
  auto& head = *static_cast<spool::EventRecord<VideoCall>*>(record);
  head.event.name = id_at<StringId>(gpuprof_name_id(name));
  const ThreadScope thread;
  if (!thread) return;
  const spool::Timestamp paused_at = attachment.header->paused_at.load(std::memory_order_relaxed);
  head.event.time.end = std::max(Nanos(thread->event_time()), head.event.time.start);
  head.event.thread = id_at<ThreadId>(thread->stream.tid());
  if (paused_at == 0 || head.event.time.start.count() < paused_at)
    thread->stream.write(spool::RecordType::kEvent, head,
                         {static_cast<const char*>(record) + sizeof head, size - sizeof head});
}

uint32_t gpuprof_label_id(const char* text, size_t size) {
  // The table's lock takes two system calls, so each thread remembers its recent labels.
  struct Recent {
    size_t hash = 0;
    uint32_t id = 0;
  };
  thread_local constinit std::array<Recent, 512> recent{};
  const size_t hash = std::hash<std::string_view>()({text, size});
  Recent& entry = recent[hash % recent.size()];
  if (entry.id == 0 || entry.hash != hash)
    entry = {hash, shielded([&] { return look_up_label({text, size}); })};
  return entry.id;
}

uint32_t gpuprof_next_correlation() { return ++last_correlation; }
uint32_t gpuprof_next_context() { return ++last_context; }

void gpuprof_before_present(Surface* surface) {
  if (surface->number == 0) surface->number = ++last_surface;
  // A frame starts at the present before its own, so that one must be in the trace.
  if (++surface->presents + 1 == settings().graphics.first_frame) fire_trigger();
}

void gpuprof_after_present(Surface* surface) {
  const uint32_t window = attachment.header->edges.published;
  const uint32_t wanted = settings().graphics.frame_count;
  if (wanted == 0 || window % 2 == 0) return;
  if (std::exchange(surface->window, window) != window) surface->presents_in_window = 0;
  if (++surface->presents_in_window > wanted) spool::switch_window(*attachment.header, false);
}

}  // namespace gpuprof::collector
