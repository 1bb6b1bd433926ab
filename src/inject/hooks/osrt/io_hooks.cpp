#include <cstdio>

#include "inject/hooks/osrt/timed_call.h"

// NOLINTBEGIN(bugprone-reserved-identifier,performance-no-int-to-ptr)
namespace gpuprof::hooks {

// Files
GPUPROF_TIMED(open)
GPUPROF_TIMED(open64)
GPUPROF_TIMED(openat)
GPUPROF_TIMED(openat64)
GPUPROF_TIMED(close)
GPUPROF_TIMED(read)
GPUPROF_TIMED(pread)
GPUPROF_TIMED(pread64)
GPUPROF_TIMED(readv)
GPUPROF_TIMED(preadv)
GPUPROF_TIMED(preadv64)
GPUPROF_TIMED(write)
GPUPROF_TIMED(pwrite)
GPUPROF_TIMED(pwrite64)
GPUPROF_TIMED(writev)
GPUPROF_TIMED(pwritev)
GPUPROF_TIMED(pwritev64)
GPUPROF_TIMED(sendfile)
GPUPROF_TIMED(sendfile64)
GPUPROF_TIMED(splice)
GPUPROF_TIMED(fsync)
GPUPROF_TIMED(fdatasync)
GPUPROF_TIMED(msync)
GPUPROF_TIMED(flock)
GPUPROF_TIMED(fcntl)
GPUPROF_TIMED(ioctl)
GPUPROF_TIMED(ftruncate)
GPUPROF_TIMED(ftruncate64)
GPUPROF_TIMED_AT(fcntl64, fcntl64, "GLIBC_2.28")
GPUPROF_TIMED_AT(stat, stat, "GLIBC_2.33")
GPUPROF_TIMED_AT(stat64, stat64, "GLIBC_2.33")
GPUPROF_TIMED_AT(fstat, fstat, "GLIBC_2.33")
GPUPROF_TIMED_AT(fstat64, fstat64, "GLIBC_2.33")

// Sockets
GPUPROF_TIMED(accept)
GPUPROF_TIMED(accept4)
GPUPROF_TIMED(connect)
GPUPROF_TIMED(recv)
GPUPROF_TIMED(recvfrom)
GPUPROF_TIMED(recvmsg)
GPUPROF_TIMED(recvmmsg)
GPUPROF_TIMED(send)
GPUPROF_TIMED(sendto)
GPUPROF_TIMED(sendmsg)
GPUPROF_TIMED(sendmmsg)
GPUPROF_TIMED(getaddrinfo)

// What _FORTIFY_SOURCE calls in their place
GPUPROF_TIMED_AS(__open_2, open, kNumber)
GPUPROF_TIMED_AS(__open64_2, open64, kNumber)
GPUPROF_TIMED_AS(__read_chk, read, kNumber)
GPUPROF_TIMED_AS(__pread_chk, pread, kNumber)
GPUPROF_TIMED_AS(__pread64_chk, pread64, kNumber)
GPUPROF_TIMED_AS(__recv_chk, recv, kNumber)
GPUPROF_TIMED_AS(__recvfrom_chk, recvfrom, kNumber)
GPUPROF_TIMED_AS(__fread_chk, fread, kNumber)
GPUPROF_TIMED_AS(__fgets_chk, fgets, kPointer)

// Streams. The reads and writes within libc cannot be hooked.
GPUPROF_TIMED_AS(fopen, fopen, kPointer)
GPUPROF_TIMED_AS(fopen64, fopen64, kPointer)
GPUPROF_TIMED(fclose)
GPUPROF_TIMED(fflush)
GPUPROF_TIMED(pclose)

namespace {

// A call that the stream's buffer can serve takes less time than the clock does. These are the
// fields that getc_unlocked() compiles into programs; a stale look only times one call more or
// less.
bool can_read(Word stream, size_t size) {
  const auto* file = reinterpret_cast<const FILE*>(stream);
  return file != nullptr && static_cast<size_t>(file->_IO_read_end - file->_IO_read_ptr) >= size;
}

bool can_write(Word stream, size_t size) {
  const auto* file = reinterpret_cast<const FILE*>(stream);
  return file != nullptr && file->_IO_write_end > file->_IO_write_ptr &&
         static_cast<size_t>(file->_IO_write_end - file->_IO_write_ptr) >= size;
}

}  // namespace

GPUPROF_HOOK_AS("fread", fread, fread, kNumber) {
  return can_read(d, static_cast<size_t>(b) * c) ? real_of(hook_of_fread)(a, b, c, d)
                                                 : GPUPROF_CALL_TIMED(fread);
}

GPUPROF_HOOK_AS("fgets", fgets, fgets, kPointer) {
  return can_read(c, static_cast<uint32_t>(b)) ? real_of(hook_of_fgets)(a, b, c)
                                               : GPUPROF_CALL_TIMED(fgets);
}

GPUPROF_HOOK_AS("fwrite", fwrite, fwrite, kNumber) {
  return can_write(d, static_cast<size_t>(b) * c) ? real_of(hook_of_fwrite)(a, b, c, d)
                                                  : GPUPROF_CALL_TIMED(fwrite);
}

}  // namespace gpuprof::hooks
// NOLINTEND(bugprone-reserved-identifier,performance-no-int-to-ptr)
