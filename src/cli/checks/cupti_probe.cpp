#include "cli/checks/cupti_probe.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

namespace gpuprof::cli {
namespace {

/// The first character of the child's answer, before a path or a failure.
constexpr char kProbeFound = '+';
constexpr char kProbeFailed = '-';

std::string try_loading_cupti(const std::string& candidate) {
  void* handle = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    // The search's bare names are only guesses at what the loader's path holds.
    const bool is_guess = candidate.starts_with("libcupti.so.");
    return fmt::format("{}{}", kProbeFailed, is_guess ? "" : dlerror());
  }
  Dl_info found{};
  if (dladdr(dlsym(handle, "cuptiSubscribe"), &found) == 0)
    return fmt::format("{}{} is not CUPTI", kProbeFailed, candidate);
  return fmt::format("{}{}", kProbeFound, found.dli_fname);
}

/// Empty if the child died.
std::string ask_probing_child(const std::string& candidate) {
  Pipe pipe = make_pipe();
  const pid_t child = fork();
  if (child < 0) return fmt::format("{}cannot fork to try CUPTI: {}", kProbeFailed, errno_text());
  if (child == 0) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    const std::string answer = try_loading_cupti(candidate);
    _exit(write(pipe.writer.descriptor(), answer.data(), answer.size()) < 0 ? 1 : 0);
  }
  pipe.writer.close();
  std::string answer = pipe.reader.read_to_end();
  waitpid(child, nullptr, 0);
  return answer;
}

}  // namespace

CuptiProbe probe_cupti(const std::vector<std::string>& candidates) {
  CuptiProbe probe;
  for (const std::string& candidate : candidates) {
    const std::string answer = ask_probing_child(candidate);
    if (answer.empty()) return {"", candidate + " crashes when it is loaded"};
    if (answer.front() == kProbeFound) return {answer.substr(1), ""};
    if (answer.size() > 1) probe.failure = answer.substr(1);
  }
  return probe;
}

}  // namespace gpuprof::cli
