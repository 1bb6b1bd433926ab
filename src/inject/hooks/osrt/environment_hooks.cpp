// Counts the programs that cannot be recorded for lack of gpuprof's variables.

#include "inject/hooks/osrt/timed_call.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration)

// NOLINTBEGIN(performance-no-int-to-ptr)
namespace gpuprof::hooks {
namespace {

Word own_environment() { return reinterpret_cast<Word>(environ); }

/// It counts first, since exec does not return if it succeeds. posix_spawn returns zero then.
template <class Start>
Word start_program(Word path, Word environment, Start start) {
  const bool is_counted = is_recording() && collector::gpuprof_count_if_unfollowed(
                                                reinterpret_cast<const char*>(path),
                                                reinterpret_cast<char* const*>(environment));
  const Word result = start();
  if (is_counted && static_cast<int>(result) != 0) collector::gpuprof_uncount_unfollowed();
  return result;
}

void count_shell_if_unfollowed(Word command) {
  if (command != 0 && is_recording()) collector::gpuprof_count_if_unfollowed("sh", environ);
}

}  // namespace

// glibc starts their shell by a way of its own, past the hooks below.
GPUPROF_HOOK_AS("system", system, system, kNumber) {
  count_shell_if_unfollowed(a);
  return GPUPROF_CALL_TIMED(system);
}
GPUPROF_UNTIMED_HOOK("popen", popen) {
  count_shell_if_unfollowed(a);
  return real_of(hook_of_popen)(a, b);
}

#define GPUPROF_STARTS_PROGRAM(exported, symbol, path, environment)                    \
  GPUPROF_UNTIMED_HOOK(exported, symbol) {                                             \
    return start_program(path, environment,                                            \
                         [&] { return real_of(hook_of_##symbol)(a, b, c, d, e, f); }); \
  }
GPUPROF_STARTS_PROGRAM("execv", execv, a, own_environment())
GPUPROF_STARTS_PROGRAM("execvp", execvp, a, own_environment())
GPUPROF_STARTS_PROGRAM("execve", execve, a, c)
GPUPROF_STARTS_PROGRAM("execvpe", execvpe, a, c)
GPUPROF_STARTS_PROGRAM("fexecve", fexecve, 0, c)
#if defined(__x86_64__)
// The older version runs a script without "#!" in a shell, and is left alone.
GPUPROF_ALSO_AT(posix_spawn, "GLIBC_2.15")
GPUPROF_ALSO_AT(posix_spawnp, "GLIBC_2.15")
GPUPROF_STARTS_PROGRAM("gpuprof_hook_posix_spawn", posix_spawn, b, f)
GPUPROF_STARTS_PROGRAM("gpuprof_hook_posix_spawnp", posix_spawnp, b, f)
#else
GPUPROF_STARTS_PROGRAM("posix_spawn", posix_spawn, b, f)
GPUPROF_STARTS_PROGRAM("posix_spawnp", posix_spawnp, b, f)
#endif

#define GPUPROF_READS_VARIABLE(symbol)                                       \
  GPUPROF_UNTIMED_HOOK(#symbol, symbol) {                                    \
    const Word value = real_of(hook_of_##symbol)(a);                         \
    if (value == 0 && a != 0 && is_recording())                              \
      collector::gpuprof_count_if_cleared(reinterpret_cast<const char*>(a)); \
    return value;                                                            \
  }
GPUPROF_READS_VARIABLE(getenv)
GPUPROF_READS_VARIABLE(secure_getenv)

}  // namespace gpuprof::hooks
// NOLINTEND(performance-no-int-to-ptr)
