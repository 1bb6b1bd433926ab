// Pbuffers through EGL, which need no display server.

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <string.h>

#include "opengl_renderer.h"

enum { kMaxDevices = 32 };

static EGLDisplay display;
static EGLContext context;
static EGLSurface surfaces[kMaxWindows];
static __typeof__(&eglSwapBuffers) swap_buffers;

static EGLDisplay if_usable(EGLDisplay candidate) {
  return candidate && eglInitialize(candidate, NULL, NULL) ? candidate : EGL_NO_DISPLAY;
}

static EGLDisplay first_hardware_display(void) {
  const PFNEGLQUERYDEVICESEXTPROC list =
      (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
  const PFNEGLQUERYDEVICESTRINGEXTPROC describe =
      (PFNEGLQUERYDEVICESTRINGEXTPROC)eglGetProcAddress("eglQueryDeviceStringEXT");
  EGLDeviceEXT devices[kMaxDevices];
  EGLint count = 0;
  if (!list || !describe || !list(kMaxDevices, devices, &count)) return EGL_NO_DISPLAY;
  for (int i = 0; i < count; ++i) {
    const char* extensions = describe(devices[i], EGL_EXTENSIONS);
    if (extensions && strstr(extensions, "EGL_MESA_device_software")) continue;
    EGLDisplay found = if_usable(eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[i], NULL));
    if (found) return found;
  }
  return EGL_NO_DISPLAY;
}

static EGLDisplay pick_display(void) {
  EGLDisplay found = first_hardware_display();
  if (!found) found = if_usable(eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL));
  if (!found) found = if_usable(eglGetDisplay(EGL_DEFAULT_DISPLAY));
  if (!found) fail("there is no EGL display");
  return found;
}

static EGLConfig pick_config(void) {
  // clang-format off
  const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT,
                           EGL_RENDERABLE_TYPE, options.es ? EGL_OPENGL_ES3_BIT : EGL_OPENGL_BIT,
                           EGL_NONE};
  // clang-format on
  EGLConfig config = NULL;
  EGLint count = 0;
  EXPECT(eglChooseConfig(display, wanted, &config, 1, &count) && count == 1);
  return config;
}

static void open_egl(void) {
  // clang-format off
  const EGLint core[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 3,
                         EGL_CONTEXT_OPENGL_PROFILE_MASK, EGL_CONTEXT_OPENGL_CORE_PROFILE_BIT,
                         EGL_NONE};
  // clang-format on
  const EGLint es[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
  const EGLint size[] = {EGL_WIDTH, kSide, EGL_HEIGHT, kSide, EGL_NONE};
  display = pick_display();
  EXPECT(eglBindAPI(options.es ? EGL_OPENGL_ES_API : EGL_OPENGL_API));
  EGLConfig config = pick_config();
  context = eglCreateContext(display, config, EGL_NO_CONTEXT, options.es ? es : core);
  EXPECT(context);
  for (int i = 0; i < options.windows; ++i) {
    surfaces[i] = eglCreatePbufferSurface(display, config, size);
    EXPECT(surfaces[i]);
  }
  swap_buffers = (__typeof__(swap_buffers))find_function("libEGL.so.1", "eglSwapBuffers",
                                                         (Function)eglSwapBuffers);
}

static void make_current(int window) {
  EXPECT(eglMakeCurrent(display, surfaces[window], surfaces[window], context));
}

static void swap(int window) { EXPECT(swap_buffers(display, surfaces[window])); }

static void close_egl(void) {
  EXPECT(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT));
  for (int i = 0; i < options.windows; ++i) EXPECT(eglDestroySurface(display, surfaces[i]));
  EXPECT(eglDestroyContext(display, context));
  EXPECT(eglTerminate(display));
}

const WindowSystem egl_system = {open_egl, make_current, swap, close_egl, eglGetProcAddress};
