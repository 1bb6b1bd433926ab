// libcudnn is only a front: it finds each function in a library such as libcudnn_graph with
// dlsym(). So wrapping what dlsym() gives it catches every call, whether the program linked cuDNN
// or loaded it, and defines no symbol that could pass for cuDNN.

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "inject/hooks/cudnn/wrappers.h"

// dlsym() searches from its caller, so it must be reached by a jump that leaves the return address
// alone. C++ cannot promise that.
#if defined(__x86_64__)
#define GPUPROF_FIRST_GLIBC "GLIBC_2.2.5"
#define GPUPROF_JUMP_TO_CHOICE   \
  "endbr64\n"                    \
  "sub $24, %rsp\n"              \
  ".cfi_adjust_cfa_offset 24\n"  \
  "mov %rdi, (%rsp)\n"           \
  "mov %rsi, 8(%rsp)\n"          \
  "call gpuprof_choose_dlsym\n"  \
  "mov (%rsp), %rdi\n"           \
  "mov 8(%rsp), %rsi\n"          \
  "add $24, %rsp\n"              \
  ".cfi_adjust_cfa_offset -24\n" \
  "jmp *%rax\n"
#elif defined(__aarch64__)
#define GPUPROF_FIRST_GLIBC "GLIBC_2.17"
#define GPUPROF_JUMP_TO_CHOICE   \
  "hint 34\n" /* bti c */        \
  "stp x0, x1, [sp, -32]!\n"     \
  ".cfi_adjust_cfa_offset 32\n"  \
  "str x30, [sp, 16]\n"          \
  ".cfi_rel_offset x30, 16\n"    \
  "bl gpuprof_choose_dlsym\n"    \
  "mov x16, x0\n"                \
  "ldr x30, [sp, 16]\n"          \
  ".cfi_restore x30\n"           \
  "ldp x0, x1, [sp], 32\n"       \
  ".cfi_adjust_cfa_offset -32\n" \
  "br x16\n"
#else
#error "cuDNN runs only on x86-64 and aarch64"
#endif

__asm__(
    ".pushsection .text\n"
    ".balign 16\n"
    ".globl dlsym\n"
    ".type dlsym, %function\n"
    "dlsym:\n"
    ".cfi_startproc\n" GPUPROF_JUMP_TO_CHOICE
    ".cfi_endproc\n"
    ".size dlsym, . - dlsym\n"
    ".popsection\n");

namespace gpuprof::hooks {
namespace {

using Dlsym = void*(void*, const char*);

std::atomic<Dlsym*> next_dlsym;

Dlsym* real_dlsym() {
  if (next_dlsym.load(std::memory_order_relaxed) == nullptr)
    next_dlsym = reinterpret_cast<Dlsym*>(dlvsym(RTLD_NEXT, "dlsym", GPUPROF_FIRST_GLIBC));
  return next_dlsym;
}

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
  void* found = real_dlsym()(library, name);
  const int error = errno;
  if (found != nullptr && is_function_behind_cudnn(found)) found = wrap_cudnn_function(name, found);
  errno = error;
  return found;
}

}  // namespace

extern "C" [[gnu::used]] Dlsym* gpuprof_choose_dlsym(void* library, const char* name) {
  const bool depends_on_caller = library == RTLD_DEFAULT || library == RTLD_NEXT;
  return !depends_on_caller && is_worth_tracing(name) ? find_and_wrap : real_dlsym();
}

}  // namespace gpuprof::hooks
