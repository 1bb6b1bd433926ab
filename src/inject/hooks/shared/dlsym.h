#pragma once

#include <dlfcn.h>

#include <atomic>

namespace gpuprof::hooks {

using Dlsym = void*(void*, const char*);

/// Past all hooks of it, which have no version.
inline Dlsym* libc_dlsym() {
#if defined(__x86_64__)
  constexpr const char* kFirstVersion = "GLIBC_2.2.5";
#else
  constexpr const char* kFirstVersion = "GLIBC_2.17";
#endif
  static constinit std::atomic<Dlsym*> found = nullptr;
  if (found.load(std::memory_order_relaxed) == nullptr)
    found = reinterpret_cast<Dlsym*>(dlvsym(RTLD_NEXT, "dlsym", kFirstVersion));
  return found;
}

/// That of the next hooks, or else of the C library.
inline Dlsym* next_dlsym() {
  static constinit std::atomic<Dlsym*> found = nullptr;
  if (found.load(std::memory_order_relaxed) == nullptr)
    found = reinterpret_cast<Dlsym*>(libc_dlsym()(RTLD_NEXT, "dlsym"));
  return found;
}

}  // namespace gpuprof::hooks
