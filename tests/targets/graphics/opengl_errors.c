// State that a careless profiler would disturb: a pending error, an open timer query, and a query
// buffer, into which a read of any query's result would go. ES has only the first of these.

#include <stdio.h>
#include <string.h>

#include "opengl_renderer.h"

static const char contents[] = "No query's result belongs in this buffer.";
static GLuint query;
static GLuint buffer;

void create_own_state(void) {
  if (options.es) return;
  gl.GenQueries(1, &query);
  gl.GenBuffers(1, &buffer);
  gl.BindBuffer(GL_QUERY_BUFFER, buffer);
  gl.BufferData(GL_QUERY_BUFFER, sizeof contents, contents, GL_DYNAMIC_READ);
  EXPECT(gl.GetError() == GL_NO_ERROR);
}

void before_scene(void) {
  gl.Enable(GL_TRIANGLES);
  if (query) gl.BeginQuery(GL_TIME_ELAPSED, query);
}

void after_scene(void) {
  if (!query) return;
  GLint open_query = 0;
  gl.GetQueryiv(GL_TIME_ELAPSED, GL_CURRENT_QUERY, &open_query);
  EXPECT((GLuint)open_query == query);
  gl.EndQuery(GL_TIME_ELAPSED);
}

void after_swap(void) {
  EXPECT(gl.GetError() == GL_INVALID_ENUM);
  EXPECT(gl.GetError() == GL_NO_ERROR);
  if (!buffer) return;
  GLint bound_buffer = 0;
  gl.GetIntegerv(GL_QUERY_BUFFER_BINDING, &bound_buffer);
  EXPECT((GLuint)bound_buffer == buffer);
}

static void check_buffer_and_query(void) {
  const void* mapped = gl.MapBufferRange(GL_QUERY_BUFFER, 0, sizeof contents, GL_MAP_READ_BIT);
  EXPECT(mapped && memcmp(mapped, contents, sizeof contents) == 0);
  EXPECT(gl.UnmapBuffer(GL_QUERY_BUFFER));
  gl.BindBuffer(GL_QUERY_BUFFER, 0);
  GLuint elapsed_ns = 0;
  gl.GetQueryObjectuiv(query, GL_QUERY_RESULT, &elapsed_ns);
  EXPECT(elapsed_ns > 0 || workload.draws == 0);
}

void check_own_state(void) {
  if (buffer) check_buffer_and_query();
  EXPECT(gl.GetError() == GL_NO_ERROR);
  puts("errors ok");
}
