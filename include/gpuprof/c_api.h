#pragma once

// What libgpuprof exports. No C++ type crosses it, so a program may use any compiler and any
// standard library. gpuprof.h is the same for C++.

// NOLINTBEGIN(modernize-use-using): this is C.
#include <stddef.h>
#include <stdint.h>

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

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)
