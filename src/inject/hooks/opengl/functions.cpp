#include <cstring>

#include "inject/hooks/opengl/context.h"
#include "inject/hooks/shared/interposer.h"
#include "inject/hooks/shared/surfaces.h"

namespace gpuprof::hooks {

/// A call into OpenGL, GLX or EGL.
class TracedCall {
 public:
  /// generate_wrappers.py gives each function its role.
  enum class Role : uint8_t {
    kPlain,
    kWork,
    kFlush,
    kSwap,
    kPushGroup,
    kPopGroup,
    kNewList,
    kEndList,
    kBegin,
    kEnd,
    kMakeCurrent,
    kReleaseThread,
    kDestroyContext,
    kTerminate,
    kGetProcAddress,
  };
  static constexpr Word kNoLibrary = 0;

  TracedCall(HookedFunction<Role>& function, void* real, const Arguments& arguments)
      : function_(function), real_(real), arguments_(arguments) {
    // The libraries call each other. A call that was left by a jump lies no deeper than this one.
    is_traced_ = (outermost_ == nullptr || outermost_ <= this) && collector::gpuprof_attach();
    if (!is_traced_) return;
    outermost_ = this;
    if (function.role == Role::kSwap) count_frame();
    // A wait that the call would have had can move into our own commands, so they count as its.
    event_.time.start = Nanos(collector::gpuprof_event_time());
    if (function.role != Role::kPlain) prepare();
  }

  Word finish(Word result);

 private:
  void count_frame();
  void prepare();
  void follow(Word result);
  void follow_in(Context& context);
  bool is_egl() const { return function_.name.text[0] == 'e'; }

  [[gnu::tls_model(
      "initial-exec")]] static inline thread_local constinit const TracedCall* outermost_ = nullptr;

  HookedFunction<Role>& function_;
  void* real_;
  const Arguments& arguments_;
  bool is_traced_ = false;
  collector::Surface* surface_ = nullptr;
  GraphicsEvent event_{.time = {}, .event_class = GraphicsClass::kOpenGlCall};
};

}  // namespace gpuprof::hooks

#define GPUPROF_FUNCTIONS "opengl.inc"
#include "inject/hooks/shared/interposed_functions.h"

namespace gpuprof::hooks {
namespace {

bool has_groups() { return collector::gpuprof_graphics_settings()->has_opengl_groups; }

/// That of the library which holds `function`, since a process can have several.
GetProcAddress* finder_beside(const void* function, bool is_egl) {
  const link_map* library = object_at(function);
  void* handle = library != nullptr ? dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (handle == nullptr) return nullptr;
  void* found = libc_dlsym()(handle, is_egl ? "eglGetProcAddress" : "glXGetProcAddressARB");
  dlclose(handle);
  return reinterpret_cast<GetProcAddress*>(found);
}

}  // namespace

void TracedCall::count_frame() {
  surface_ = &surface_of(arguments_[1]);
  collector::gpuprof_before_present(surface_);
  event_.surface = surface_->number;
  event_.frame = surface_->presents;
}

void TracedCall::prepare() {
  using enum Role;
  const Role role = function_.role;
  Context* context = Context::current();
  if (context == nullptr) return;
  event_.context = context->number();
  if (role == kWork || role == kBegin || (role == kPushGroup && has_groups()))
    event_.correlation = context->before_work(function_.name);
  if (role == kPopGroup && has_groups()) context->pop_group(event_.time.start);
  if (role == kPushGroup && has_groups()) {
    const auto size = static_cast<int32_t>(arguments_[2]);
    const char* text = arguments_[3] != 0 ? std::bit_cast<const char*>(arguments_[3]) : "";
    context->push_group(arguments_[1], text, strnlen(text, size < 0 ? INT32_MAX : size));
  }
  const bool may_leave = role >= kMakeCurrent && role <= kTerminate;
  if (role == kFlush || role == kSwap || may_leave) event_.correlation = context->before_flush();
  if (may_leave) context->collect();
}

void TracedCall::follow_in(Context& context) {
  switch (function_.role) {
    case Role::kFlush:
    case Role::kSwap: return context.collect();
    case Role::kNewList:
    case Role::kEndList: context.is_in_list = function_.role == Role::kNewList; return;
    case Role::kBegin:
    case Role::kEnd: context.is_in_primitive = function_.role == Role::kBegin; return;
    case Role::kPushGroup: return context.enter_group(event_.time.end);
    default: return;
  }
}

void TracedCall::follow(Word result) {
  const Role role = function_.role;
  if (role == Role::kMakeCurrent && static_cast<int32_t>(result) != 0) {
    // glXMakeCurrent() alone has no second drawable before its context.
    const bool is_short = std::strcmp(function_.name.text, "glXMakeCurrent") == 0;
    Context::make_current(arguments_[0], arguments_[is_short ? 2 : 3],
                          finder_beside(real_, is_egl()));
  }
  if (role == Role::kReleaseThread) Context::make_current(0, 0, nullptr);
  if (role == Role::kDestroyContext && arguments_[1] != 0)
    Context::destroy(arguments_[0], arguments_[1]);
  if (role == Role::kTerminate) Context::destroy(arguments_[0], 0);
  if (role == Role::kSwap) collector::gpuprof_after_present(surface_);
  if (Context* context = Context::current()) follow_in(*context);
}

Word TracedCall::finish(Word result) {
  if (!is_traced_) return result;
  const Role role = function_.role;
  const int error = errno;
  if (role == Role::kGetProcAddress) {
    const Hooks::Entry* entry =
        result != 0 ? Hooks::find(kEntries, std::bit_cast<const char*>(arguments_[0])) : nullptr;
    if (entry != nullptr)
      result = std::bit_cast<Word>(Hooks::wrap(*entry, std::bit_cast<void*>(result)));
  } else {
    if (role == Role::kSwap) event_.cpu_time = collector::gpuprof_thread_cpu_time();
    event_ = collector::record_call<kOpenGlCall>(function_.name, event_);
    if (role > Role::kWork) follow(result);
  }
  errno = error;
  outermost_ = nullptr;
  return result;
}

}  // namespace gpuprof::hooks
