#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <new>

#include "base/console.h"
#include "cli/commands/commands.h"
#include "record/launch/target.h"

namespace {

constexpr int kBadInputStatus = 2;

/// If we start with stderr closed, a trace would get its number, and our messages too.
void occupy_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

/// Fresh pages cost a third of a report's time, so what one step frees is kept for the next.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

int report(const char* message, int status) {
  gpuprof::print_diagnostic_line("gpuprof: error: ", message);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  occupy_standard_descriptors();
  keep_freed_memory();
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
