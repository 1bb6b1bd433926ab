#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "base/system/console.h"
#include "cli/commands/commands.h"
#include "record/launch/target.h"

namespace {

constexpr int kBadInputStatus = 2;
constexpr int kLargeBlock = 32 << 20;

/// If we start with stderr closed, a trace would get its number, and our messages too.
void occupy_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

int report(const char* message, int status) {
  gpuprof::print_diagnostic_line("gpuprof: error: ", message);
  return status;
}

}  // namespace

#ifndef GPUPROF_SANITIZED
/// A large block is mapped afresh each time, and in huge pages that takes far fewer faults.
void* operator new(size_t size) {
  auto* block = static_cast<char*>(std::malloc(size));
  if (block == nullptr) throw std::bad_alloc();
  if (size >= kLargeBlock)
    madvise(block - reinterpret_cast<uintptr_t>(block) % getpagesize(), size, MADV_HUGEPAGE);
  return block;
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }
#endif

int main(int argc, char** argv) {
  occupy_standard_descriptors();
  // Fresh pages cost a third of a report's time, so what one step frees is kept for the next.
  mallopt(M_MMAP_THRESHOLD, kLargeBlock);
  mallopt(M_TRIM_THRESHOLD, 4 * kLargeBlock);
  try {
    return gpuprof::cli::commands::dispatch({argv + 1, argv + argc});
  } catch (const gpuprof::record::StatusError& error) {
    return report(error.what(), error.status());
  } catch (const std::bad_alloc&) {
    return report("out of memory; ask for fewer reports at a time", kBadInputStatus);
  } catch (const std::exception& error) {
    return report(error.what(), kBadInputStatus);
  }
}
