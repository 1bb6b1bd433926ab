// libcudnn is only a front: it finds each function in a library such as libcudnn_graph with
// dlsym(). So wrapping what dlsym() gives it catches every call, whether the program linked cuDNN
// or loaded it, and defines no symbol that could pass for cuDNN.

#include "inject/hooks/shared/dlsym_hook.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "inject/hooks/cudnn/wrappers.h"

namespace gpuprof::hooks {
namespace {

/// Calls that only fill in or read a structure outnumber the rest by dozens to one.
bool is_worth_tracing(const char* name) {
  constexpr std::array kBookkeeping = {"Descriptor", "Attribute", "Version",  "String",
                                       "Stream",     "Property",  "Callback", "Config",
                                       "Backdoor",   "Internal"};
  return std::strncmp(name, "cudnn", std::strlen("cudnn")) == 0 &&
         std::none_of(kBookkeeping.begin(), kBookkeeping.end(),
                      [name](const char* word) { return std::strstr(name, word) != nullptr; });
}

bool is_function_behind_cudnn(void* address) {
  Dl_info place{};
  void* symbol = nullptr;
  if (dladdr1(address, &place, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr) return false;
  return ELF64_ST_TYPE(static_cast<const Elf64_Sym*>(symbol)->st_info) == STT_FUNC &&
         std::strstr(basename(place.dli_fname), "libcudnn_") != nullptr;
}

void* find_and_wrap(void* library, const char* name) {
  void* found = next_dlsym()(library, name);
  const int error = errno;
  if (found != nullptr && is_function_behind_cudnn(found)) found = wrap_cudnn_function(name, found);
  errno = error;
  return found;
}

}  // namespace

Dlsym* gpuprof_choose_dlsym(void* library, const char* name, const void* /*caller*/) {
  const bool depends_on_caller = library == RTLD_DEFAULT || library == RTLD_NEXT;
  return !depends_on_caller && is_worth_tracing(name) ? find_and_wrap : next_dlsym();
}

}  // namespace gpuprof::hooks
