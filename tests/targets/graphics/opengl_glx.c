// X windows through GLX.

#include "opengl_renderer.h"
#include "x11_window.h"

// Its gl.h must come after glcorearb.h.
#include <GL/glx.h>

static Display* display;
static GLXContext context;
static Window windows[kMaxWindows];
static __typeof__(&glXSwapBuffers) swap_buffers;

static Function get_proc_address(const char* name) {
  return glXGetProcAddressARB((const GLubyte*)name);
}

static GLXFBConfig pick_config(void) {
  const int wanted[] = {GLX_X_RENDERABLE, True, GLX_DOUBLEBUFFER, True, None};
  int count = 0;
  GLXFBConfig* configs = glXChooseFBConfig(display, DefaultScreen(display), wanted, &count);
  EXPECT(configs && count > 0);
  GLXFBConfig config = configs[0];
  XFree(configs);
  return config;
}

static GLXContext create_context(GLXFBConfig config) {
  const int profile =
      options.es ? GLX_CONTEXT_ES_PROFILE_BIT_EXT : GLX_CONTEXT_CORE_PROFILE_BIT_ARB;
  // clang-format off
  const int wanted[] = {GLX_CONTEXT_MAJOR_VERSION_ARB, 3,
                        GLX_CONTEXT_MINOR_VERSION_ARB, options.es ? 0 : 3,
                        GLX_CONTEXT_PROFILE_MASK_ARB, profile,
                        None};
  // clang-format on
  const PFNGLXCREATECONTEXTATTRIBSARBPROC create =
      (PFNGLXCREATECONTEXTATTRIBSARBPROC)get_proc_address("glXCreateContextAttribsARB");
  EXPECT(create);
  return create(display, config, NULL, True, wanted);
}

static void open_glx(void) {
  display = open_display();
  GLXFBConfig config = pick_config();
  XVisualInfo* visual = glXGetVisualFromFBConfig(display, config);
  EXPECT(visual);
  for (int i = 0; i < options.windows; ++i) {
    windows[i] = open_window(display, visual->visual, visual->depth);
  }
  XFree(visual);
  context = create_context(config);
  EXPECT(context);
  swap_buffers = (__typeof__(swap_buffers))find_function("libGL.so.1", "glXSwapBuffers",
                                                         (Function)glXSwapBuffers);
}

static void make_current(int window) { EXPECT(glXMakeCurrent(display, windows[window], context)); }

static void swap(int window) { swap_buffers(display, windows[window]); }

static void close_glx(void) {
  EXPECT(glXMakeCurrent(display, None, NULL));
  glXDestroyContext(display, context);
  close_display(display);
}

const WindowSystem glx_system = {open_glx, make_current, swap, close_glx, get_proc_address};
