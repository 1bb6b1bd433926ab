#include "inject/hooks/opengl/timer.h"

#include <cstring>
#include <optional>

namespace gpuprof::hooks {
namespace {

constexpr uint32_t kRenderer = 0x1F01;
constexpr uint32_t kVersion = 0x1F02;
constexpr uint32_t kExtensions = 0x1F03;
constexpr uint32_t kExtensionCount = 0x821D;
constexpr uint32_t kCounterBits = 0x8864;
constexpr uint32_t kResult = 0x8866;
constexpr uint32_t kResultAvailable = 0x8867;
constexpr uint32_t kTimestamp = 0x8E28;
constexpr uint32_t kQueryBuffer = 0x9192;
constexpr uint32_t kQueryBufferBinding = 0x9193;

}  // namespace

bool Timer::has_extension(const char* name) const {
  if (version_ < 30 || gl_.get_string_at == nullptr) {
    const char* all = gl_.get_string(kExtensions);
    return all != nullptr && std::strstr(all, name) != nullptr;
  }
  int32_t count = 0;
  gl_.get_integer(kExtensionCount, &count);
  for (int32_t i = 0; i < count; ++i) {
    const char* one = gl_.get_string_at(kExtensions, i);
    if (one != nullptr && std::strcmp(one, name) == 0) return true;
  }
  return false;
}

void Timer::set_up(GetProcAddress* find) {
  const auto load = [find]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(find(name));
    return function != nullptr;
  };
  if (!load(gl_.get_string, "glGetString") || !load(gl_.get_integer, "glGetIntegerv")) return;
  const char* version = gl_.get_string(kVersion);
  const char* digits = version != nullptr ? std::strpbrk(version, "123456789") : nullptr;
  if (digits == nullptr || digits[1] != '.') return;
  version_ = 10 * (digits[0] - '0') + digits[2] - '0';
  load(gl_.get_string_at, "glGetStringi");
  const bool is_es = digits != version;
  if (is_es ? !has_extension("GL_EXT_disjoint_timer_query")
            : version_ < 33 && !has_extension("GL_ARB_timer_query"))
    return;
  if (!load(gl_.generate_queries, is_es ? "glGenQueriesEXT" : "glGenQueries") ||
      !load(gl_.query_counter, is_es ? "glQueryCounterEXT" : "glQueryCounter") ||
      !load(gl_.get_query, is_es ? "glGetQueryivEXT" : "glGetQueryiv") ||
      !load(gl_.get_result, is_es ? "glGetQueryObjectui64vEXT" : "glGetQueryObjectui64v") ||
      !load(gl_.get_integer64, is_es && version_ < 30 ? "glGetInteger64vEXT" : "glGetInteger64v") ||
      !load(gl_.bind_buffer, "glBindBuffer") || !load(gl_.flush, "glFlush"))
    return;
  int32_t bits = 0;
  gl_.get_query(kTimestamp, kCounterBits, &bits);
  if (bits < 30 || bits > 64) return;
  clock_ = GpuClock(1, bits);
  has_query_buffers_ = !is_es && (version_ >= 44 || has_extension("GL_ARB_query_buffer_object"));
  // llvmpipe draws all up to a flush tile by tile, so its timestamps are right only at a flush.
  const char* renderer = gl_.get_string(kRenderer);
  must_flush_ = renderer != nullptr && std::strstr(renderer, "llvmpipe") == renderer;
  is_usable_ = true;
}

Timer::Query Timer::begin() {
  if (!is_usable_) return 0;
  collector::gpuprof_count(spool::kPendingGpuTimes);
  return mark();
}

Timer::Query Timer::mark() {
  if (spare_count_ == 0) {
    gl_.generate_queries(kQueriesAtOnce, spare_.data());
    spare_count_ = kQueriesAtOnce;
  }
  const Query query = spare_[--spare_count_];
  if (must_flush_) gl_.flush();
  gl_.query_counter(query, kTimestamp);
  if (must_flush_) gl_.flush();
  return query;
}

void Timer::end(Query start, const GraphicsEvent& event) {
  if (start == 0) return;
  if (end_of_pending_ - first_pending_ == kMostPending) collect();
  if (end_of_pending_ - first_pending_ == kMostPending) {
    spare_[spare_count_++] = start;
    collector::gpuprof_uncount(spool::kPendingGpuTimes);
    return collector::gpuprof_count(spool::kUntimedWorkloads);
  }
  pending_[end_of_pending_++ % kMostPending] = {event, start, mark()};
}

void Timer::record(const Pending& span) {
  const auto time_of = [&](Query query) {
    uint64_t ticks = 0;
    gl_.get_result(query, kResult, &ticks);
    spare_[spare_count_++] = query;
    // The host's time stands for the GPU's until now.
    return Nanos(clock_.to_time(ticks, span.event.time.start.count()));
  };
  GraphicsEvent event = span.event;
  event.time = {time_of(span.start), time_of(span.end)};
  collector::gpuprof_uncount(spool::kPendingGpuTimes);
  // A GPU that was reset or powered down meanwhile gives times that cannot be true.
  constexpr Nanos kSlack = std::chrono::milliseconds(1);
  if (event.time.is_nothing() || event.time.start < span.event.time.start - kSlack ||
      event.time.end > Nanos(collector::gpuprof_now()) + kSlack)
    return collector::gpuprof_count(spool::kUntimedWorkloads);
  event.event_class == GraphicsClass::kOpenGlWork
      ? collector::record_event<kOpenGlWork>(event)
      : collector::record_event<kOpenGlGroupWork>(event);
}

void Timer::collect() {
  if (first_pending_ == end_of_pending_) return;
  if (clock_.needs_calibration(collector::gpuprof_now())) {
    const auto read = [this] {
      uint64_t ticks = 0;
      gl_.get_integer64(kTimestamp, &ticks);
      return std::optional(ticks);
    };
    clock_.calibrate_with(read, collector::gpuprof_now);
  }
  // With a buffer bound there, results would go into it.
  int32_t buffer = 0;
  if (has_query_buffers_) gl_.get_integer(kQueryBufferBinding, &buffer);
  if (buffer != 0) gl_.bind_buffer(kQueryBuffer, 0);
  for (; first_pending_ < end_of_pending_; ++first_pending_) {
    const Pending& span = pending_[first_pending_ % kMostPending];
    uint64_t is_ready = 0;
    gl_.get_result(span.end, kResultAvailable, &is_ready);
    if (is_ready == 0) break;
    record(span);
  }
  if (buffer != 0) gl_.bind_buffer(kQueryBuffer, buffer);
}

}  // namespace gpuprof::hooks
