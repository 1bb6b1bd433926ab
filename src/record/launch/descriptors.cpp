#include "record/launch/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "base/file.h"
#include "base/text.h"

namespace gpuprof::record {

std::vector<int> inherited_descriptors() {
  std::vector<int> descriptors;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error)) {
    const auto number =
        static_cast<int>(parse_integer(entry.path().filename().string()).value_or(0));
    if (number > STDERR_FILENO && fcntl(number, F_GETFD) == 0 && !entry.is_directory(error))
      descriptors.push_back(number);
  }
  return descriptors;
}

void release_inherited_descriptors(bool keeps_stdout) {
  for (const int descriptor : inherited_descriptors()) close(descriptor);
  const File nothing(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null");
  if (!nothing.is_open()) return;
  dup2(nothing.descriptor(), STDIN_FILENO);
  if (!keeps_stdout) dup2(nothing.descriptor(), STDOUT_FILENO);
}

}  // namespace gpuprof::record
