// X windows through a libX11 loaded on demand, so that headless runs do not need it.

#pragma once

#include <X11/Xlib.h>

Display* open_display(void);
// A null `visual` means the screen's default.
Window open_window(Display* display, Visual* visual, int depth);
// Its windows go with it.
void close_display(Display* display);
