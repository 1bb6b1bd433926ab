#include "inject/hooks/opengl/context.h"

#include <pthread.h>

#include <cstdlib>
#include <new>

namespace gpuprof::hooks {
namespace {

constinit pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
constinit Context* first_context = nullptr;

GraphicsEvent starting_now(GraphicsClass event_class, uint32_t context) {
  const Nanos now{collector::gpuprof_event_time()};
  return {.time = {now, now},
          .thread = id_at<ThreadId>(collector::gpuprof_thread_id()),
          .event_class = event_class,
          .correlation = collector::gpuprof_next_correlation(),
          .context = context};
}

}  // namespace

void Context::release() {
  if (--users_ == 0) std::free(this);
}

void Context::make_current(Word display, Word handle, GetProcAddress* find) {
  if (current_ != nullptr) std::exchange(current_, nullptr)->release();
  if (handle == 0) return;
  pthread_mutex_lock(&list_mutex);
  Context* context = first_context;
  while (context != nullptr && context->handle_ != handle) context = context->next_;
  void* memory = context == nullptr ? std::malloc(sizeof(Context)) : nullptr;
  if (memory != nullptr) {
    context = new (memory) Context(display, handle);
    context->next_ = std::exchange(first_context, context);
  }
  if (context != nullptr) ++context->users_;
  pthread_mutex_unlock(&list_mutex);
  current_ = context;
  if (context == nullptr) return collector::gpuprof_count_lack_of_memory();
  if (memory == nullptr || !collector::gpuprof_graphics_settings()->has_opengl_workloads) return;
  if (find != nullptr) context->timer_.set_up(find);
  if (static constinit std::atomic<bool> has_warned = false;
      !context->timer_.is_usable() && !has_warned.exchange(true))
    collector::gpuprof_warn("no-gpu-timer",
                            "has an OpenGL context without timer queries, so its work on the GPU "
                            "is not timed");
}

void Context::destroy(Word display, Word handle) {
  pthread_mutex_lock(&list_mutex);
  for (Context** link = &first_context; *link != nullptr;) {
    if (handle != 0 ? (*link)->handle_ == handle : (*link)->display_ == display) {
      std::exchange(*link, (*link)->next_)->release();
    } else {
      link = &(*link)->next_;
    }
  }
  pthread_mutex_unlock(&list_mutex);
}

uint32_t Context::open_workload(collector::LibraryName& name) {
  if (!collector::gpuprof_is_recording()) return 0;
  is_workload_open_ = true;
  workload_.event = starting_now(GraphicsClass::kOpenGlWork, number_);
  workload_.event.name = id_at<StringId>(collector::gpuprof_name_id(&name));
  workload_.start = timer_.begin();
  return workload_.event.correlation;
}

uint32_t Context::before_flush() {
  if (!may_mark() || !std::exchange(is_workload_open_, false)) return 0;
  workload_.event.last_correlation = collector::gpuprof_next_correlation();
  timer_.end(workload_.start, workload_.event);
  return workload_.event.last_correlation;
}

void Context::push_group(uint32_t id, const char* text, size_t size) {
  if (depth_++ >= kMostGroups) return collector::gpuprof_count(spool::kUntimedLabels);
  Open& group = groups_[depth_ - 1];
  group.event = starting_now(GraphicsClass::kOpenGlGroup, number_);
  group.event.text = id_at<StringId>(collector::gpuprof_label_id(text, size));
  group.event.id = id;
  group.start = may_mark() && collector::gpuprof_is_recording() ? timer_.begin() : 0;
}

void Context::enter_group(Nanos time) {
  if (depth_ > 0 && depth_ <= kMostGroups) groups_[depth_ - 1].event.time.end = time;
}

void Context::pop_group(Nanos time) {
  if (depth_ == 0 || --depth_ >= kMostGroups) return;
  GraphicsEvent event = groups_[depth_].event;
  const Nanos pushed = event.time.start;
  event.time = {event.time.end, std::max(event.time.end, time)};
  collector::record_event<kOpenGlGroup>(event);
  event.event_class = GraphicsClass::kOpenGlGroupWork;
  event.time.start = pushed;
  if (may_mark()) return timer_.end(groups_[depth_].start, event);
  if (timer_.is_usable()) collector::gpuprof_count(spool::kUntimedLabels);
}

}  // namespace gpuprof::hooks
