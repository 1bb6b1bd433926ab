#pragma once

#include <array>

#include "inject/hooks/shared/gpu_clock.h"
#include "inject/runtime/graphics_api.h"

namespace gpuprof::hooks {

using GetProcAddress = void*(const char* name);

/// Times stretches of one context's commands with timestamp queries. It makes only calls that
/// cannot fail, so glGetError() gives the program what it would have. The context must be current.
class Timer {
 public:
  /// Zero for none.
  using Query = uint32_t;

  /// If the context has no timestamps, every query is zero.
  void set_up(GetProcAddress* find);
  bool is_usable() const { return is_usable_; }

  /// It counts as pending from now on.
  Query begin();
  /// Ends here what `start` began. Its time is recorded once the GPU has got that far.
  void end(Query start, const GraphicsEvent& event);
  /// Records all that is ready, and waits for nothing.
  void collect();

 private:
  struct Pending {
    GraphicsEvent event;
    Query start;
    Query end;
  };
  static constexpr size_t kMostPending = 2048;
  static constexpr size_t kQueriesAtOnce = 32;

  Query mark();
  bool has_extension(const char* name) const;
  void record(const Pending& span);

  struct {
    const char* (*get_string)(uint32_t name);
    const char* (*get_string_at)(uint32_t name, uint32_t index);
    void (*get_integer)(uint32_t name, int32_t* value);
    void (*get_integer64)(uint32_t name, uint64_t* value);
    void (*generate_queries)(int32_t count, Query* queries);
    void (*query_counter)(Query query, uint32_t target);
    void (*get_query)(uint32_t target, uint32_t name, int32_t* value);
    void (*get_result)(Query query, uint32_t name, uint64_t* value);
    void (*bind_buffer)(uint32_t target, uint32_t buffer);
    void (*flush)();
  } gl_{};
  /// Times ten, as 46.
  int version_ = 0;
  bool is_usable_ = false;
  bool has_query_buffers_ = false;
  bool must_flush_ = false;
  GpuClock clock_;
  /// These two count up for ever.
  size_t first_pending_ = 0;
  size_t end_of_pending_ = 0;
  size_t spare_count_ = 0;
  std::array<Pending, kMostPending> pending_{};
  std::array<Query, 2 * kMostPending + 8 * kQueriesAtOnce> spare_{};
};

}  // namespace gpuprof::hooks
