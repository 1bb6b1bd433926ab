#include "inject/spool/clock.h"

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

// The coarse clocks stand still between ticks, so readings within one tick are simultaneous.
int64_t wall_clock_lead() {
  constexpr int kAttempts = 4;
  int64_t lead = 0;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const Timestamp before = read_clock(CLOCK_MONOTONIC_COARSE);
    lead = read_clock(CLOCK_REALTIME_COARSE) - before;
    if (read_clock(CLOCK_MONOTONIC_COARSE) == before) break;
  }
  return lead;
}

}  // namespace gpuprof::spool
