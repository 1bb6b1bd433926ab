#pragma once

#include "analysis/diagnosis/idle.h"
#include "analysis/kernels/catalog.h"

namespace gpuprof::analysis {

/// Splits a GPU's busy time, largest first: by the class of kernel, and then as busy_by_kind()
/// does. Kernels that run at once give the moment to the one that started first.
BusyClasses busy_by_class(const Trace& trace, const KernelCatalog& kernels, const GpuAccount& gpu);

}  // namespace gpuprof::analysis
