#pragma once

// For the probes that ask CUPTI itself, with no gpuprof.

#include <cupti_activity.h>
#include <cupti_callbacks.h>

#include <initializer_list>
#include <vector>

#include "probe.h"

namespace probe {

/// The fields that the probes read have not moved since CUPTI 12.0.
using KernelRecord = CUpti_ActivityKernel9;

void check(CUptiResult result, const char* call);

/// Starts the driver, so that a machine with no GPU is told from a CUPTI that fails.
CUpti_SubscriberHandle subscribe(CUpti_CallbackFunc callback = nullptr);

/// Uses buffers as large as gpuprof's.
void start_activity(std::initializer_list<CUpti_ActivityKind> kinds);

int64_t buffers_requested();

/// CUPTI may hand buffers over after its flush has returned, so this waits up to 200 ms for them
/// all.
void flush(bool by_force);

/// The records of one kind that CUPTI has delivered. They are never freed.
std::vector<const CUpti_Activity*> delivered(CUpti_ActivityKind kind);

template <class Record>
std::vector<const Record*> delivered_as(CUpti_ActivityKind kind) {
  std::vector<const Record*> records;
  for (const CUpti_Activity* record : delivered(kind))
    records.push_back(reinterpret_cast<const Record*>(record));
  return records;
}

/// Writes each delivered buffer as buffer-N.bin, and in kernel-names.txt what its pointers meant.
void save_buffers();

}  // namespace probe
