#pragma once

#include "inject/hooks/opengl/timer.h"
#include "inject/hooks/shared/word_map.h"

namespace gpuprof::hooks {

/// What is known of an OpenGL context. Only the thread that it is current in uses it.
class Context {
 public:
  /// The calling thread's, or null.
  static Context* current() { return current_; }
  /// After the window system has done so. `handle` is zero for none.
  static void make_current(Word display, Word handle, GetProcAddress* find);
  /// With no handle, all of the display's. One that is current lives until it no longer is.
  static void destroy(Word display, Word handle);

  uint32_t number() const { return number_; }

  /// Before a command that gives the GPU work. Returns the id of the workload if this starts one.
  uint32_t before_work(collector::LibraryName& name) {
    return is_workload_open_ || !may_mark() ? 0 : open_workload(name);
  }
  /// Returns an id for the call if it ends a workload.
  uint32_t before_flush();
  void collect() {
    if (may_mark()) timer_.collect();
  }

  /// Before the call that pushes it.
  void push_group(uint32_t id, const char* text, size_t size);
  /// On the host, a group lasts from the return of that call to the start of its pop.
  void enter_group(Nanos time);
  void pop_group(Nanos time);

  // No query may be made in a display list, or between glBegin() and glEnd().
  bool is_in_list = false;
  bool is_in_primitive = false;

 private:
  struct Open {
    GraphicsEvent event;
    Timer::Query start = 0;
  };
  /// OpenGL promises no more.
  static constexpr size_t kMostGroups = 64;

  Context(Word display, Word handle) : display_(display), handle_(handle) {}
  bool may_mark() const { return timer_.is_usable() && !is_in_list && !is_in_primitive; }
  uint32_t open_workload(collector::LibraryName& name);
  void release();

  [[gnu::tls_model("initial-exec")]] static inline thread_local constinit Context* current_ =
      nullptr;

  Word display_;
  Word handle_;
  uint32_t number_ = collector::gpuprof_next_context();
  /// The list of contexts holds one, and the thread that it is current in another.
  std::atomic<int> users_ = 1;
  Context* next_ = nullptr;
  bool is_workload_open_ = false;
  Open workload_;
  size_t depth_ = 0;
  std::array<Open, kMostGroups> groups_{};
  Timer timer_;
};

}  // namespace gpuprof::hooks
