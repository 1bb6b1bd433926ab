// What a program that is being profiled calls.

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdlib>
#include <string_view>

#include "gpuprof/c_api.h"
#include "inject/spool/layout.h"

namespace gpuprof::api {
namespace {

void switch_recording(int is_on) {
  using Switch = void(int);
  static Switch* const kSwitch = []() -> Switch* {
    // gpuprof names its collector in these. Another profiler's library is not loaded for nothing.
    for (const char* name : {spool::kNvtxVariable, spool::kCudaVariable}) {
      const char* path = std::getenv(name);
      if (path == nullptr || !std::string_view(path).ends_with("libgpuprof_collector.so")) continue;
      if (void* collector = dlopen(path, RTLD_NOW))
        return reinterpret_cast<Switch*>(dlsym(collector, "gpuprof_switch_recording"));
    }
    return nullptr;
  }();
  if (kSwitch != nullptr) kSwitch(is_on);
}

}  // namespace
}  // namespace gpuprof::api

void gpuprof_range_push(const char* name) { nvtxRangePushA(name != nullptr ? name : ""); }
void gpuprof_range_pop() { nvtxRangePop(); }
void gpuprof_start() { gpuprof::api::switch_recording(1); }
void gpuprof_stop() { gpuprof::api::switch_recording(0); }
