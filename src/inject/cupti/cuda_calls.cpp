#include "inject/cupti/cuda_calls.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace gpuprof::collector {
namespace {

constexpr CUpti_CallbackId kIdLimit = 2048;

/// Calls that only read or set host-side state. Frameworks make several per launch.
constexpr auto kTrivialCalls = std::to_array<std::string_view>({"cudaGetDevice",
                                                                "cudaSetDevice",
                                                                "cudaGetDeviceCount",
                                                                "cudaGetLastError",
                                                                "cudaPeekAtLastError",
                                                                "cudaGetErrorString",
                                                                "cudaGetErrorName",
                                                                "cudaDeviceGetAttribute",
                                                                "cudaPointerGetAttributes",
                                                                "cudaDriverGetVersion",
                                                                "cudaRuntimeGetVersion",
                                                                "cudaStreamGetPriority",
                                                                "cudaDeviceGetStreamPriorityRange",
                                                                "cuCtxGetCurrent",
                                                                "cuCtxSetCurrent",
                                                                "cuCtxPushCurrent",
                                                                "cuCtxPopCurrent",
                                                                "cuCtxGetDevice",
                                                                "cuDeviceGet",
                                                                "cuDeviceGetCount",
                                                                "cuDeviceGetAttribute",
                                                                "cuDeviceGetName",
                                                                "cuDeviceGetUuid",
                                                                "cuDeviceTotalMem",
                                                                "cuDevicePrimaryCtxGetState",
                                                                "cuDriverGetVersion",
                                                                "cuFuncGetAttribute",
                                                                "cuKernelGetAttribute",
                                                                "cuKernelGetName",
                                                                "cuGetProcAddress",
                                                                "cuGetExportTable",
                                                                "cuModuleGetLoadingMode",
                                                                "cuPointerGetAttribute",
                                                                "cuPointerGetAttributes",
                                                                "cuStreamGetCtx"});

bool is_trivial(std::string_view name) {
  return std::find(kTrivialCalls.begin(), kTrivialCalls.end(), name) != kTrivialCalls.end();
}

}  // namespace

CallTable::CallTable(const CuptiLibrary& cupti, CUpti_CallbackDomain domain,
                     bool keep_trivial_calls)
    : calls_(kIdLimit) {
  for (CUpti_CallbackId id = 1; id < kIdLimit; ++id) {
    const char* name = nullptr;
    if (cupti.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
    calls_[id].name = name;
    calls_[id].is_skipped = !keep_trivial_calls && is_trivial(plain_name(id));
  }
}

std::string_view CallTable::plain_name(CUpti_CallbackId id) const {
  if (id >= calls_.size() || calls_[id].name == nullptr) return {};
  const std::string_view name = calls_[id].name;
  // Some names start with two underscores.
  return name.substr(0, name.find('_', 2));
}

std::vector<CUpti_CallbackId> CallTable::skipped_ids() const {
  std::vector<CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 0; id < kIdLimit; ++id) {
    if (is_skipped(id)) ids.push_back(id);
  }
  return ids;
}

uint32_t CallTable::name_of(CUpti_CallbackId id, Process& process) {
  Entry& call = calls_[id < kIdLimit ? id : 0];
  if (call.string == 0) {
    call.string = process.define_string(spool::RecordType::kString,
                                        call.name != nullptr ? call.name : "[unknown CUDA call]");
  }
  return call.string;
}

}  // namespace gpuprof::collector
