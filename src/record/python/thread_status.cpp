#include "record/python/thread_status.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace gpuprof::record {
namespace {

/// Traces need descriptors too.
bool can_keep_open(int descriptor) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(descriptor) < limit.rlim_cur / 2;
}

}  // namespace

ThreadStatus::ThreadStatus(int32_t pid, int32_t tid)
    : path_(fmt::format("/proc/{}/task/{}/stat", pid, tid)) {}

std::optional<ThreadStatus::Answer> ThreadStatus::read() {
  const bool was_open = file_.descriptor() >= 0;
  if (!was_open) file_ = File(open(path_.c_str(), O_RDONLY | O_CLOEXEC), path_);
  std::array<char, 1024> line{};
  const ssize_t size = pread(file_.descriptor(), line.data(), line.size() - 1, 0);
  if (!was_open && !can_keep_open(file_.descriptor())) file_ = File();
  // The second field is the name, which may hold anything.
  enum { kState = 3, kProcessor = 39 };
  const char* at = size > 0 ? std::strrchr(line.data(), ')') : nullptr;
  bool runs = false;
  for (int field = kState; field <= kProcessor; ++field) {
    at = at != nullptr ? std::strchr(at + 1, ' ') : nullptr;
    if (at == nullptr) return std::nullopt;
    if (field == kState) runs = at[1] == 'R';
  }
  return Answer{runs, static_cast<int>(std::strtol(at, nullptr, 10))};
}

}  // namespace gpuprof::record
