#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gpuprof::spool {

/// The functions that `-t osrt` records. Records name them by their place here, since a hook can
/// run in a signal handler, where it could not define a string.
inline constexpr auto kOsCalls = std::to_array<std::string_view>({
    // clang-format off
    "open", "open64", "openat", "openat64", "close", "read", "pread", "pread64", "readv", "preadv",
    "preadv64", "write", "pwrite", "pwrite64", "writev", "pwritev", "pwritev64", "sendfile",
    "sendfile64", "splice", "fsync", "fdatasync", "msync", "flock", "fcntl", "fcntl64", "ioctl",
    "ftruncate", "ftruncate64", "stat", "stat64", "fstat", "fstat64",
    "fopen", "fopen64", "fclose", "fflush", "fread", "fwrite", "fgets", "pclose",
    "accept", "accept4", "connect", "recv", "recvfrom", "recvmsg", "recvmmsg", "send", "sendto",
    "sendmsg", "sendmmsg", "getaddrinfo",
    "sleep", "usleep", "nanosleep", "clock_nanosleep", "pause", "sigsuspend", "sigwait",
    "sigwaitinfo", "sigtimedwait",
    "poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait",
    "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_rwlock_rdlock",
    "pthread_rwlock_wrlock", "pthread_cond_wait", "pthread_cond_timedwait",
    "pthread_cond_clockwait", "pthread_barrier_wait", "pthread_join", "sem_wait", "sem_timedwait",
    "sem_clockwait", "futex",
    "wait", "wait3", "wait4", "waitid", "waitpid", "system",
    // clang-format on
});

/// Does not compile for a name that is not listed.
consteval uint32_t os_call_number(std::string_view name) {
  uint32_t number = 0;
  while (kOsCalls.at(number) != name) ++number;
  return number;
}

}  // namespace gpuprof::spool
