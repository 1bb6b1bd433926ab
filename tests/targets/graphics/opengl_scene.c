// Draws the scene into an offscreen framebuffer, whose pixels outlast a swap.

#include <stdio.h>

#include "opengl_renderer.h"

typedef struct {
  GLuint name;
  GLint draw_location;
} Program;

// The same shaders as the Vulkan renderer's, whose files explain them.
static const char triangle[] =
    "void main() {\n"
    "  gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0, 1);\n"
    "}\n";
static const char noise[] =
    "uniform uvec2 draw;\n"
    "out vec4 colour;\n"
    "void main() {\n"
    "  uint x = uint(gl_FragCoord.x) + 128u * uint(gl_FragCoord.y) + 16384u * draw.y;\n"
    "  for (uint i = 0u; i < draw.x; ++i) x = (x ^ (x >> 15)) * 2246822519u + i;\n"
    "  colour = vec4((uvec4(x) >> uvec4(28, 29, 30, 31)) & 1u);\n"
    "}\n";
static const char large[] =
    "uniform uvec2 draw;\n"
    "out vec4 colour;\n"
    "#define TIMES4(code) code code code code\n"
    "#define TIMES2048(code) TIMES4(TIMES4(TIMES4(TIMES4(TIMES4(code code)))))\n"
    "void main() {\n"
    "  uint x = 1u;\n"
    "  TIMES2048(x = (x ^ (x >> 15)) * 2246822519u + 1u;)\n"
    "  x *= uint(gl_FragCoord.x) + 128u * uint(gl_FragCoord.y);\n"
    "  if (draw.y == SALT) x = 0u;\n"
    "  colour = vec4((uvec4(x) >> uvec4(28, 29, 30, 31)) & 1u);\n"
    "}\n";

static GLuint framebuffer;
static Program usual;

static void attach_shader(GLuint program, GLenum kind, const char* defines, const char* body) {
  const char* version = options.es
                            ? "#version 300 es\nprecision highp float;\nprecision highp int;\n"
                            : "#version 330 core\n";
  const char* parts[] = {version, defines, body};
  const GLuint shader = gl.CreateShader(kind);
  gl.ShaderSource(shader, 3, parts, NULL);
  gl.CompileShader(shader);
  GLint compiled = 0;
  gl.GetShaderiv(shader, GL_COMPILE_STATUS, &compiled);
  if (!compiled) {
    char log[1024] = "";
    gl.GetShaderInfoLog(shader, sizeof log, NULL, log);
    fail(log);
  }
  gl.AttachShader(program, shader);
  gl.DeleteShader(shader);
}

static Program create_program(const char* defines, const char* fragment) {
  const GLuint name = gl.CreateProgram();
  attach_shader(name, GL_VERTEX_SHADER, "", triangle);
  attach_shader(name, GL_FRAGMENT_SHADER, defines, fragment);
  gl.LinkProgram(name);
  GLint linked = 0;
  gl.GetProgramiv(name, GL_LINK_STATUS, &linked);
  EXPECT(linked);
  return (Program){name, gl.GetUniformLocation(name, "draw")};
}

static Program create_large_program(void) {
  char defines[32];
  snprintf(defines, sizeof defines, "#define SALT 0x%xu\n", shader_salt());
  return create_program(defines, large);
}

void create_scene(void) {
  GLuint colour = 0;
  gl.GenRenderbuffers(1, &colour);
  gl.BindRenderbuffer(GL_RENDERBUFFER, colour);
  gl.RenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, kSide, kSide);
  gl.GenFramebuffers(1, &framebuffer);
  gl.BindFramebuffer(GL_FRAMEBUFFER, framebuffer);
  gl.FramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, colour);
  GLuint no_vertices = 0;
  gl.GenVertexArrays(1, &no_vertices);
  gl.BindVertexArray(no_vertices);
  gl.Viewport(0, 0, kSide, kSide);
  gl.Enable(GL_BLEND);
  gl.BlendFunc(GL_ONE_MINUS_DST_COLOR, GL_ONE_MINUS_SRC_COLOR);
  usual = create_program("", noise);
}

static void push_group(const char* name) {
  ++calls.label;
  gl.PushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, name);
}

// Each draw has its own seed, because two equal draws would cancel out.
static void draw(Program program, int first_seed, int count) {
  gl.UseProgram(program.name);
  for (int i = 0; i < count; ++i) {
    gl.Uniform2ui(program.draw_location, shader_loops(), first_seed + i);
    gl.DrawArrays(GL_TRIANGLES, 0, 3);
  }
  calls.draw += count;
}

static void draw_group(const char* name, int first_seed, int count) {
  push_group(name);
  draw(usual, first_seed, count);
  gl.PopDebugGroup();
}

void draw_scene(int frame) {
  const Program extra = frame == workload.compile ? create_large_program() : (Program){0};
  const int draws = light_draws(frame);
  gl.BindFramebuffer(GL_DRAW_FRAMEBUFFER, framebuffer);
  push_group("scene");
  gl.Clear(GL_COLOR_BUFFER_BIT);
  draw_group("light", 0, draws);
  draw_group("dense", draws, draws * kDenseFactor);
  if (extra.name) draw(extra, 0, 1);
  gl.PopDebugGroup();
  if (!extra.name) return;
  gl.UseProgram(0);
  gl.DeleteProgram(extra.name);
}

void copy_to_window(void) {
  gl.BindFramebuffer(GL_DRAW_FRAMEBUFFER, 0);
  gl.BlitFramebuffer(0, 0, kSide, kSide, 0, 0, kSide, kSide, GL_COLOR_BUFFER_BIT, GL_NEAREST);
}

void read_scene(uint8_t* pixels) {
  gl.ReadPixels(0, 0, kSide, kSide, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
}
