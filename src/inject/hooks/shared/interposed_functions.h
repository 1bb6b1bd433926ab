#pragma once

// Defines the wrappers and the dlsym() of a library of hooks. One of its files includes this, after
// it has named its list in GPUPROF_FUNCTIONS and declared the class TracedCall.

#include "inject/hooks/shared/dlsym_hook.h"
#include "inject/hooks/shared/interposer.h"

namespace gpuprof::hooks {

using Hooks = Interposer<TracedCall>;

// NOLINTBEGIN
#define GPUPROF_FUNCTION(name, role, parameters, ...)                                              \
  constinit Hooks::Function hooked_##name{{#name}, TracedCall::Role::role};                        \
  extern "C" [[gnu::visibility("default")]] Word name parameters {                                 \
    return Hooks::exported(hooked_##name, __builtin_return_address(0) __VA_OPT__(, ) __VA_ARGS__); \
  }
#include GPUPROF_FUNCTIONS
#undef GPUPROF_FUNCTION

#define GPUPROF_FUNCTION(name, ...)                                                             \
  {#name, &hooked_##name, [] { return Hooks::wrappers_of<hooked_##name>(decltype (&name)()); }, \
   [] { return reinterpret_cast<void*>(&name); }},
constexpr Hooks::Entry kEntries[] = {
#include GPUPROF_FUNCTIONS
};
#undef GPUPROF_FUNCTION

Dlsym* gpuprof_choose_dlsym(void* library, const char* name, const void* caller) {
  // A plug-in's functions are looked up before they are called.
  Hooks::give_back_variables(kEntries);
  return Hooks::choose_dlsym<kEntries>(library, name, caller);
}

[[gnu::constructor]] static void give_back_variables() { Hooks::give_back_variables(kEntries); }
// NOLINTEND

}  // namespace gpuprof::hooks
