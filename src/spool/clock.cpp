#include "spool/clock.h"

#include <dlfcn.h>

#include <initializer_list>

namespace gpuprof::spool {

void use_kernel_clock() {
  void* vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
  for (const char* name : {"__vdso_clock_gettime", "__kernel_clock_gettime"}) {
    if (void* found = vdso != nullptr ? dlsym(vdso, name) : nullptr) {
      clock_function = reinterpret_cast<ClockFunction*>(found);
      break;
    }
  }
  dlerror();
}

}  // namespace gpuprof::spool
