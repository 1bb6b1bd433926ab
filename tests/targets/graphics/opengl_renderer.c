// Renders frames of known cost with OpenGL. Besides the keys in workload.h, it takes:
//   system=egl|glx          glx only as opengl_window, the build that needs X's libraries to start
//   finish=0                leaves out the glFinish before each swap
//   es=1                    uses OpenGL ES 3, with the KHR names of the debug group functions
//   load=linked|proc|dlsym  how it finds the gl functions and the swap
//   errors=1                checks that its own errors and queries are left alone
//   windows=2               swaps two surfaces every frame
//   flood=N                 first times N calls of glClear that clear nothing
// It counts each glFinish as a submission.

#include "opengl_renderer.h"

Options options = {.finish = 1, .windows = 1};
const WindowSystem* window_system = &egl_system;

static const Key keys[] = {{"system", &options.system, "egl|glx"},
                           {"finish", &options.finish, NULL},
                           {"es", &options.es, NULL},
                           {"load", &options.load, "linked|proc|dlsym"},
                           {"errors", &options.errors, NULL},
                           {"windows", &options.windows, NULL},
                           {0}};

static void pick_window_system(void) {
#ifdef WITH_GLX
  if (options.system == kGlx) window_system = &glx_system;
#else
  refuse_if(options.system == kGlx, "system=glx needs opengl_window");
#endif
}

static void flood(void) {
  const int64_t start = now_ns();
  for (int i = 0; i < workload.flood; ++i) gl.Clear(0);
  print_flood(now_ns() - start);
}

static void show(int window) {
  if (options.windows > 1) window_system->make_current(window);
  copy_to_window();
  if (options.finish) {
    ++calls.submit;
    gl.Finish();
  }
  ++calls.present;
  window_system->swap(window);
}

static void render_frame(int frame) {
  do_host_work(frame);
  if (options.errors) before_scene();
  draw_scene(frame);
  if (options.errors) after_scene();
  for (int window = 0; window < options.windows; ++window) show(window);
  if (options.errors) after_swap();
  EXPECT(gl.GetError() == GL_NO_ERROR);
}

int main(int argc, char** argv) {
  parse_arguments(argc, argv, keys);
  refuse_if(options.windows < 1 || options.windows > kMaxWindows, "windows must be 1 or 2");
  pick_window_system();
  window_system->open();
  window_system->make_current(0);
  load_functions();
  create_scene();
  if (options.errors) create_own_state();
  if (workload.flood) flood();

  for (int frame = 1; frame <= workload.frames; ++frame) render_frame(frame);

  static uint8_t pixels[kImageBytes];
  read_scene(pixels);
  EXPECT(gl.GetError() == GL_NO_ERROR);
  if (options.errors) check_own_state();
  print_results((const char*)gl.GetString(GL_RENDERER), pixels, sizeof pixels);
  window_system->close();
  return 0;
}
