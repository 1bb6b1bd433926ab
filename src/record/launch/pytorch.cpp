#include "record/launch/pytorch.h"

#include "base/system/console.h"
#include "base/text/text.h"
#include "inject/runtime/pytorch_api.h"
#include "record/launch/target.h"

namespace gpuprof::record {

std::vector<std::string> pytorch_domains(const CaptureOptions& options) {
  if (!records_pytorch(options)) return {};
  return {std::string(kPytorchDomain), std::string(kPytorchBackwardDomain),
          std::string(kPytorchOperatorDomain)};
}

void switch_on_pytorch_hooks(const CaptureOptions& options, const std::string& folder,
                             Environment& environment) {
  // That of a gpuprof that is recording this one.
  environment.erase(collector::kPytorchVariable);
  if (!records_pytorch(options)) return;
  const std::string scripts = folder + "/python";
  if (!path_exists(scripts + "/sitecustomize.py"))
    throw StatusError(kOwnFailureStatus,
                      fmt::format("{} is missing; build or install gpuprof again", scripts));
  if (contains(scripts, ":"))
    throw StatusError(
        kOwnFailureStatus,
        fmt::format("--pytorch: PYTHONPATH cannot name {}; install gpuprof elsewhere", scripts));
  environment[collector::kPytorchVariable] = join(*options.pytorch, ",");
  // An empty entry would stand for the current folder.
  std::string& path = environment["PYTHONPATH"];
  path = path.empty() ? scripts : fmt::format("{}:{}", scripts, path);
}

void explain_missing_pytorch(const Recording& recording, const spool::Header& header,
                             std::vector<Diagnostic>& notes) {
  if (recording.setting("pytorch").empty()) return;
  constexpr std::string_view kCauses =
      "python -I, -E and -S skip the hooks, as does replacing PYTHONPATH";
  if (const uint32_t missed = header.unhooked_pytorch; missed > 0) {
    add_warning(notes, "pytorch-unhooked", "--pytorch missed {} that loaded PyTorch: {}",
                counted(missed, "process", "processes"), kCauses);
  } else if (header.hooked_pytorch == 0) {
    add_warning(notes, "no-pytorch", "--pytorch saw no process import torch; {}", kCauses);
  }
}

void add_pytorch_version(const spool::Header& header, Recording& recording) {
  const std::string_view stored(header.pytorch_version.data(), header.pytorch_version.size());
  if (stored.front() != '\0')
    recording.settings["pytorch_version"] = stored.substr(0, stored.find('\0'));
}

void hint_at_pytorch(const CaptureOptions& options, const spool::Header& header) {
  // Once for all the runs of --repeat.
  static bool has_hinted = false;
  if (!options.pytorch && header.unhooked_pytorch > 0 && !std::exchange(has_hinted, true))
    notice("the program loaded PyTorch; add --pytorch to record its steps and modules");
}

}  // namespace gpuprof::record
