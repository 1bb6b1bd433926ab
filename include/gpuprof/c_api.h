#pragma once

// What libgpuprof exports. No C++ type crosses it, so a program may use any compiler and any
// standard library. gpuprof.h has its reports for C++. A null argument is a failure like any other,
// and freeing null does nothing.

// NOLINTBEGIN(modernize-use-using): this is C.
#include <stddef.h>
#include <stdint.h>

#include "gpuprof/arrow.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct GpuprofTrace GpuprofTrace;

typedef enum { kGpuprofMissing, kGpuprofInteger, kGpuprofReal, kGpuprofText } GpuprofKind;

/// Only the fields of its kind are set.
typedef struct {
  GpuprofKind kind;
  int64_t integer;
  double real;
  /// Ends with a zero, and may hold more of them.
  const char* text;
  size_t text_size;
} GpuprofValue;

typedef struct {
  size_t column_count;
  size_t row_count;
  const char* const* columns;
  /// Row after row.
  const GpuprofValue* values;
} GpuprofTable;

/// Null on failure.
GpuprofTrace* gpuprof_open(const char* path);
void gpuprof_close(GpuprofTrace* trace);

/// Null on failure. The table may outlive the trace, and threads may share both.
GpuprofTable* gpuprof_report(const GpuprofTrace* trace, const char* name);
void gpuprof_free_table(GpuprofTable* table);

/// Null past the last report.
const char* gpuprof_report_name(size_t index);

/// Why this thread's last failed call failed.
const char* gpuprof_last_error(void);

/// Rises when functions are added. All below came with 2.
#define GPUPROF_API_VERSION 2
int gpuprof_api_version(void);
/// Such as "0.1.0".
const char* gpuprof_version(void);

/// `words` are the traces or a folder, and any flags that select, as `gpuprof analyze` takes them.
/// A job is not read until something is asked of it. Null on failure.
GpuprofTrace* gpuprof_open_with(const char* const* words, size_t count);

/// Bytes that the caller frees. A zero follows them.
typedef struct {
  const char* data;
  size_t size;
} GpuprofBytes;
void gpuprof_free_bytes(GpuprofBytes* bytes);

// Each of these gives null on failure. `format` is as for -f, such as "json" or "column".
GpuprofBytes* gpuprof_analyze(const GpuprofTrace* trace, const char* format);
/// `reports` are as for -r.
GpuprofBytes* gpuprof_stats(const GpuprofTrace* trace, const char* reports, const char* format);
GpuprofBytes* gpuprof_diff(const GpuprofTrace* before, const GpuprofTrace* after,
                           const char* format);
/// The page that `gpuprof view` writes.
GpuprofBytes* gpuprof_html(const GpuprofTrace* trace);
/// What is lost or damaged, as far as it has been found since the last call: a JSON array of texts.
GpuprofBytes* gpuprof_take_warnings(const GpuprofTrace* trace);

/// A table that is read through Arrow. It may outlive its trace.
typedef struct GpuprofColumns GpuprofColumns;
/// Null past the last table.
const char* gpuprof_table_name(size_t index);
/// Both give null on failure. The first is for "gpu_work", "kernels" and the like.
GpuprofColumns* gpuprof_table_columns(const GpuprofTrace* trace, const char* name);
GpuprofColumns* gpuprof_report_columns(const GpuprofTrace* trace, const char* name);
/// -1 on failure.
int64_t gpuprof_count_rows(const GpuprofColumns* columns);
/// Fills in a new stream of all rows, which may outlive the table. Zero on success.
int gpuprof_stream(const GpuprofColumns* columns, struct ArrowArrayStream* stream);
void gpuprof_free_columns(GpuprofColumns* columns);

// A job on several machines: a summary of each file, merged in any order, and then opened. `words`
// are flags that select, -r for the reports to keep, and --per-rank; give all calls the same.
// Summaries are for this version of gpuprof alone, and must come from a source that you trust.

/// `words` are files and folders. Gives the files, each with a zero after it. Null on failure, as
/// below.
GpuprofBytes* gpuprof_list_files(const char* const* words, size_t count);
/// `place` is the file's among all. One that cannot be read gives a summary that says so.
GpuprofBytes* gpuprof_summarize(const char* path, size_t place, const char* const* words,
                                size_t count);
GpuprofBytes* gpuprof_merge(const GpuprofBytes* summaries, size_t count);
/// Only its analysis, its page and the reports that were kept can be had of it.
GpuprofTrace* gpuprof_open_summary(const GpuprofBytes* summary, const char* const* words,
                                   size_t count);

// For a program that is being profiled. Without a profiler they do nothing.

/// An NVTX range on this thread.
void gpuprof_range_push(const char* name);
void gpuprof_range_pop(void);
/// Start and stop recording, as `gpuprof start` and `gpuprof stop` do. With
/// --capture-range=cudaProfilerApi they count as cudaProfilerStart and cudaProfilerStop.
void gpuprof_start(void);
void gpuprof_stop(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)
