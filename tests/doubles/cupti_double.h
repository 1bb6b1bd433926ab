#pragma once

// A stand-in for libcupti, as strict as the real one's documentation. It aborts on any misuse.
// These functions are how a test plays the part of the driver and the GPU.
//
// REAL_CUPTI names the real library, which walks the buffers and names the calls.
// CUPTI_DOUBLE_FAIL lists functions to refuse, as in "cuptiSubscribe=39".

#include <cupti.h>

#include <cstddef>
#include <cstdint>

#if CUPTI_API_VERSION >= 130100
using KernelActivity = CUpti_ActivityKernel11;
#elif CUPTI_API_VERSION >= 130000
using KernelActivity = CUpti_ActivityKernel10;
#else
using KernelActivity = CUpti_ActivityKernel9;
#endif
#if CUPTI_API_VERSION >= 26
using CopyActivity = CUpti_ActivityMemcpy6;
using SyncActivity = CUpti_ActivitySynchronization2;
using ContextActivity = CUpti_ActivityContext3;
using MemoryActivity = CUpti_ActivityMemory4;
using UnifiedActivity = CUpti_ActivityUnifiedMemoryCounter3;
#else
using CopyActivity = CUpti_ActivityMemcpy5;
using SyncActivity = CUpti_ActivitySynchronization;
using ContextActivity = CUpti_ActivityContext2;
using MemoryActivity = CUpti_ActivityMemory3;
using UnifiedActivity = CUpti_ActivityUnifiedMemoryCounter2;
#endif

namespace cupti_double {

/// The time on CUPTI's clock.
uint64_t now();

/// What CUPTI would put in a record for the calling thread.
uint32_t thread_id();

bool is_enabled(CUpti_ActivityKind kind);

/// Zero if the real library knows no such function.
CUpti_CallbackId find_call(CUpti_CallbackDomain domain, const char* name);

/// Adds a record to the calling thread's buffer if its kind is enabled. An unfinished one holds its
/// buffer back until a flush is forced.
void emit_bytes(const void* record, size_t size, bool is_finished);

template <class Activity>
void emit(const Activity& record, bool is_finished = true) {
  emit_bytes(&record, sizeof record, is_finished);
}

/// Starts a new buffer, as if the last were full.
void retire_buffer();
void drop(size_t count);

/// Loses the buffers that are out, as when another tool registers its own callbacks.
void steal_buffers();

/// Calls the subscriber if it asked for this. Handles stand for their own ids.
void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

/// Loads CUDA_INJECTION64_PATH, as the driver does in cuInit.
void inject();

}  // namespace cupti_double
