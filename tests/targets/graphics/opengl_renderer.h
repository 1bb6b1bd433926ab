// What the parts of the OpenGL renderer share.

#pragma once

#define GL_GLEXT_PROTOTYPES
#include <GL/glcorearb.h>

#include "workload.h"

// clang-format off
#define GL_FUNCTIONS(X) \
  X(AttachShader) X(BeginQuery) X(BindBuffer) X(BindFramebuffer) X(BindRenderbuffer) \
  X(BindVertexArray) X(BlendFunc) X(BlitFramebuffer) X(BufferData) X(Clear) X(CompileShader) \
  X(CreateProgram) X(CreateShader) X(DeleteProgram) X(DeleteShader) X(DrawArrays) X(Enable) \
  X(EndQuery) X(Finish) X(FramebufferRenderbuffer) X(GenBuffers) X(GenFramebuffers) X(GenQueries) \
  X(GenRenderbuffers) X(GenVertexArrays) X(GetError) X(GetIntegerv) X(GetProgramiv) X(GetQueryiv) \
  X(GetQueryObjectuiv) X(GetShaderInfoLog) X(GetShaderiv) X(GetString) X(GetUniformLocation) \
  X(LinkProgram) X(MapBufferRange) X(PopDebugGroup) X(PushDebugGroup) X(ReadPixels) \
  X(RenderbufferStorage) X(ShaderSource) X(Uniform2ui) X(UnmapBuffer) X(UseProgram) X(Viewport)
// clang-format on

enum { kMaxWindows = 2 };
enum { kEgl, kGlx };
enum { kLinked, kProc, kDlsym };

typedef struct {
  int system, finish, es, load, errors, windows;
} Options;

// Every call goes through this table, so that `load` decides how all of them were found.
typedef struct {
#define DECLARE(name) __typeof__(&gl##name) name;  // NOLINT(bugprone-macro-parentheses)
  GL_FUNCTIONS(DECLARE)
#undef DECLARE
} Functions;

typedef void (*Function)(void);

// EGL or GLX, with one context and `options.windows` surfaces.
typedef struct {
  void (*open)(void);
  void (*make_current)(int window);
  void (*swap)(int window);
  void (*close)(void);
  Function (*get_proc_address)(const char* name);
} WindowSystem;

extern Options options;
extern Functions gl;
extern const WindowSystem egl_system;
extern const WindowSystem glx_system;
extern const WindowSystem* window_system;

// opengl_functions.c
Function find_function(const char* library, const char* name, Function linked);
void load_functions(void);

// opengl_scene.c
void create_scene(void);
void draw_scene(int frame);
void copy_to_window(void);
void read_scene(uint8_t* pixels);

// opengl_errors.c
void create_own_state(void);
void before_scene(void);
void after_scene(void);
void after_swap(void);
void check_own_state(void);
