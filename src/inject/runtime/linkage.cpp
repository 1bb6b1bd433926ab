#include <dlfcn.h>
#include <link.h>

#include "inject/runtime/process.h"

namespace gpuprof::collector {

// The dynamic loader is then only a library that came with us, and never started.
bool is_static_program() { return _r_debug.r_version == 0; }

void* entry_in_first_namespace(const char* symbol) {
  Dl_info self{};
  void* handle = nullptr;
  Lmid_t space = LM_ID_BASE;
  if (is_static_program() ||
      dladdr1(reinterpret_cast<void*>(&is_static_program), &self, &handle, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(handle, RTLD_DI_LMID, &space) != 0 || space == LM_ID_BASE)
    return nullptr;
  void* first = dlmopen(LM_ID_BASE, self.dli_fname, RTLD_NOW);
  return first != nullptr ? dlsym(first, symbol) : nullptr;
}

}  // namespace gpuprof::collector
