#include "x11_window.h"

#include <dlfcn.h>

#include "workload.h"

#define XLIB(name) ((__typeof__(&(name)))find_in_xlib(#name))

static void* find_in_xlib(const char* name) {
  static void* xlib;
  if (!xlib) xlib = dlopen("libX11.so.6", RTLD_NOW | RTLD_LOCAL);
  if (!xlib) fail(dlerror());
  void* function = dlsym(xlib, name);
  if (!function) fail(name);
  return function;
}

Display* open_display(void) {
  // Drivers present from threads of their own.
  EXPECT(XLIB(XInitThreads)());
  Display* display = XLIB(XOpenDisplay)(NULL);
  if (!display) fail("cannot open the X display");
  return display;
}

Window open_window(Display* display, Visual* visual, int depth) {
  const Window root = DefaultRootWindow(display);
  if (!visual) {
    visual = DefaultVisual(display, DefaultScreen(display));
    depth = DefaultDepth(display, DefaultScreen(display));
  }
  // With override_redirect, no window manager changes its size.
  XSetWindowAttributes attributes = {
      .override_redirect = True,
      .colormap = XLIB(XCreateColormap)(display, root, visual, AllocNone)};
  // Side by side, so that none covers another.
  static int opened;
  const Window window =
      XLIB(XCreateWindow)(display, root, kSide * opened++, 0, kSide, kSide, 0, depth, InputOutput,
                          visual, CWOverrideRedirect | CWColormap | CWBorderPixel, &attributes);
  XLIB(XMapWindow)(display, window);
  XLIB(XSync)(display, False);
  return window;
}

void close_display(Display* display) { XLIB(XCloseDisplay)(display); }
