// The three ways in which programs find OpenGL's functions.

#include <dlfcn.h>

#include "opengl_renderer.h"

Functions gl;

static Function look_up(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail(dlerror());
  return (Function)dlsym(handle, name);
}

Function find_function(const char* library, const char* name, Function linked) {
  Function function = linked;
  if (options.load == kProc) function = window_system->get_proc_address(name);
  if (options.load == kDlsym) function = look_up(library, name);
  if (!function) fail(name);
  return function;
}

static const char* gl_library(void) {
  if (options.es) return "libGLESv2.so.2";
  return options.system == kGlx ? "libGL.so.1" : "libOpenGL.so.0";
}

void load_functions(void) {
#define LOAD(name) \
  gl.name = (__typeof__(gl.name))find_function(gl_library(), "gl" #name, (Function)gl##name);
  GL_FUNCTIONS(LOAD)
#undef LOAD
  if (!options.es) return;
  // The ES library exports no extensions, so there is only one way to these.
  gl.PushDebugGroup =
      (PFNGLPUSHDEBUGGROUPPROC)window_system->get_proc_address("glPushDebugGroupKHR");
  gl.PopDebugGroup = window_system->get_proc_address("glPopDebugGroupKHR");
  EXPECT(gl.PushDebugGroup && gl.PopDebugGroup);
}
