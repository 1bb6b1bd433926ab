#include <dlfcn.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <functional>

#include "base/bytes.h"
#include "base/system/file.h"
#include "base/text/text.h"
#include "cli/checks/machine_checks.h"
#include "machine/nvml/processes.h"
#include "machine/nvml/sampler.h"
#include "machine/nvml/topology.h"
#include "machine/selftest/driver.h"

namespace gpuprof::cli {
namespace {

/// The first character of the child's reply, before its answer or its error.
constexpr char kChildAnswered = '+';
constexpr char kChildThrew = '-';

/// Gives what `query` returns in a child, and throws what it throws there. Nothing if it crashes.
std::optional<std::string> run_in_child(std::string_view subject, Nanos time_limit,
                                        const std::function<std::string()>& query) {
  Pipe pipe = make_pipe();
  const pid_t child = fork();
  check_call(child >= 0, "fork to ask", subject);
  if (child == 0) {
    std::string reply;
    try {
      reply = kChildAnswered + query();
    } catch (const std::exception& error) {
      reply = kChildThrew + std::string(error.what());
    }
    _exit(write(pipe.writer.descriptor(), reply.data(), reply.size()) < 0 ? 1 : 0);
  }
  pipe.writer.close();
  pollfd watched{pipe.reader.descriptor(), POLLIN, 0};
  const int64_t milliseconds = std::chrono::ceil<std::chrono::milliseconds>(time_limit).count();
  if (poll(&watched, 1, static_cast<int>(std::min<int64_t>(milliseconds, INT_MAX))) <= 0) {
    // It is not waited for, since a process that is stuck in the driver may never die.
    kill(child, SIGKILL);
    fail("{} did not answer within {}; check the GPU with nvidia-smi, or raise --timeout", subject,
         human_duration(time_limit));
  }
  const std::string reply = pipe.reader.read_to_end();
  waitpid(child, nullptr, 0);
  if (reply.empty()) return std::nullopt;
  if (reply.front() == kChildThrew) throw Error(reply.substr(1));
  return reply.substr(1);
}

std::string ask_for_gpu(std::string_view subject, Nanos time_limit, std::string (*query)()) {
  const std::optional<std::string> answer = run_in_child(subject, time_limit, query);
  if (!answer) fail("{} crashed while it was asked for a GPU", subject);
  return *answer;
}

/// Gives its path, or "" for a bare name that the search only guessed at.
std::string load_cupti(const std::string& candidate) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  void* handle = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr && candidate.starts_with("libcupti.so.")) return "";
  if (handle == nullptr) throw Error(dlerror());
  Dl_info found{};
  if (dladdr(dlsym(handle, "cuptiSubscribe"), &found) == 0) fail("{} is not CUPTI", candidate);
  return found.dli_fname;
}

/// Gives the bytes of an NvmlBaseline.
std::string survey_gpus() {
  const auto start = std::chrono::steady_clock::now();
  const machine::Nvml nvml;
  // The recorder reads them too, before its first sample.
  machine::read_links(nvml);
  bool has_metrics = false;
  machine::selftest::NvmlBaseline baseline;
  for (const machine::Nvml::Device& device : nvml.devices()) {
    if (device.handle == nullptr) continue;
    has_metrics |= std::ranges::any_of(machine::DeviceSampler(nvml, device.handle).sample().values,
                                       [](const auto& value) { return value.has_value(); });
    if (const auto processes = machine::ProcessWatcher(nvml, device.handle).look())
      baseline.process_counts[machine::bare_uuid(device.uuid)] = std::ssize(*processes);
  }
  if (!has_metrics) fail("NVML reports nothing of any GPU");
  baseline.start_time = std::chrono::steady_clock::now() - start;
  return to_bytes(baseline);
}

}  // namespace

std::string probe_gpu(Nanos time_limit) {
  return ask_for_gpu("the NVIDIA driver", time_limit, machine::selftest::find_gpu);
}

machine::selftest::NvmlBaseline probe_nvml(Nanos time_limit) {
  machine::selftest::NvmlBaseline baseline;
  try {
    from_bytes(ask_for_gpu("NVML", time_limit, survey_gpus), baseline);
  } catch (const Error& error) {
    baseline.why_unusable = error.what();
  }
  return baseline;
}

CuptiProbe probe_cupti(const std::vector<std::string>& candidates) {
  CuptiProbe probe;
  for (const std::string& candidate : candidates) {
    try {
      const auto path = run_in_child("CUPTI", Nanos::max(), [&] { return load_cupti(candidate); });
      if (!path) return {"", candidate + " crashes when it is loaded"};
      if (!path->empty()) return {*path, ""};
    } catch (const Error& error) {
      probe.failure = error.what();
    }
  }
  return probe;
}

}  // namespace gpuprof::cli
