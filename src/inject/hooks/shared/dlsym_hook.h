#pragma once

// Gives a library of hooks a dlsym() of its own. One of its files includes this, and defines
// gpuprof_choose_dlsym(). Several such libraries can be preloaded, and each hands on to the next.

#include "inject/hooks/shared/dlsym.h"

// dlsym() searches from its caller, so it must be reached by a jump that leaves the return address
// alone. C++ cannot promise that.
#if defined(__x86_64__)
#define GPUPROF_JUMP_TO_CHOICE   \
  "endbr64\n"                    \
  "sub $24, %rsp\n"              \
  ".cfi_adjust_cfa_offset 24\n"  \
  "mov %rdi, (%rsp)\n"           \
  "mov %rsi, 8(%rsp)\n"          \
  "mov 24(%rsp), %rdx\n"         \
  "call gpuprof_choose_dlsym\n"  \
  "mov (%rsp), %rdi\n"           \
  "mov 8(%rsp), %rsi\n"          \
  "add $24, %rsp\n"              \
  ".cfi_adjust_cfa_offset -24\n" \
  "jmp *%rax\n"
#elif defined(__aarch64__)
#define GPUPROF_JUMP_TO_CHOICE   \
  "hint 34\n" /* bti c */        \
  "stp x0, x1, [sp, -32]!\n"     \
  ".cfi_adjust_cfa_offset 32\n"  \
  "str x30, [sp, 16]\n"          \
  ".cfi_rel_offset x30, 16\n"    \
  "mov x2, x30\n"                \
  "bl gpuprof_choose_dlsym\n"    \
  "mov x16, x0\n"                \
  "ldr x30, [sp, 16]\n"          \
  ".cfi_restore x30\n"           \
  "ldp x0, x1, [sp], 32\n"       \
  ".cfi_adjust_cfa_offset -32\n" \
  "br x16\n"
#else
#error "dlsym() is hooked only on x86-64 and aarch64"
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

/// The function that answers this call of dlsym().
extern "C" [[gnu::used]] Dlsym* gpuprof_choose_dlsym(void* library, const char* name,
                                                     const void* caller);

}  // namespace gpuprof::hooks
