// What the Recorder says about a whole run.

#include <sys/stat.h>

#include "record/drain/recorder.h"
#include "record/launch/pytorch.h"
#include "record/python/python_stacks.h"

namespace gpuprof::record {
namespace {

bool has_nvidia_driver() {
  constexpr std::array kSigns = {"/proc/driver/nvidia/version", "/dev/nvidia0", "/dev/dxg",
                                 "/dev/nvgpu"};
  return std::ranges::any_of(kSigns, path_exists);
}

bool is_removed(const File& file) {
  struct stat status {};
  return fstat(file.descriptor(), &status) == 0 && status.st_nlink == 0;
}

}  // namespace

std::vector<Diagnostic> Recorder::run_diagnostics() const {
  std::vector<Diagnostic> notes = plan_.recording.diagnostics;
  const CountReporter report{notes};
  report(damaged_, Severity::kLoss, "damaged", "damaged piece",
         "of the spool left out; the target may have written over it");
  report(matcher_.surplus_ends(), Severity::kWarning, "surplus-ends", "NVTX range end",
         "with no range open, ignored");
  report(off_clock_, Severity::kLoss, "off-clock", "event",
         "timed outside the run: a process changed its clock, as by entering a time namespace");
  report(lasting_count_ - std::min(lasting_count_, kMostLastingEvents), Severity::kInfo,
         "many-graph-nodes", "graph node",
         "came after the first million, and so may be missing from later capture windows");
  if (spool_.is_mapped()) {
    report(reader_.stray_records(), Severity::kLoss, "taken-for-dead", "record",
           "left out: gpuprof took their process for dead, since a sandbox hid it");
    explain_session_losses(spool_.header(), notes);
    explain_missing_pytorch(plan_.recording, spool_.header(), notes);
    const spool::Settings& settings = spool_.header().settings;
    if (spool_.header().has_attached == 0 &&
        (settings.injects_nvtx || (settings.injects_cuda && has_nvidia_driver()))) {
      add_warning(
          notes, "no-collector",
          "no process loaded the collector: the program used neither NVTX nor CUDA, or first "
          "cleared its environment, changed its user or root folder, or ran out of descriptors");
    }
  }
  if (is_removed(spool_file_)) {
    add_warning(notes, "spool-removed",
                "the spool ({}) was removed during the run, so a program started in a container "
                "after that was not recorded; choose another --spool-dir",
                plan_.spool_path);
  }
  append(notes, catalog_.machine().notes);
  explain_python(*this, is_recovering_, notes);
  if (plan_.traces_cuda && !catalog_.has_met_cuda()) {
    notes.push_back({Severity::kWarning, "no-cuda",
                     has_nvidia_driver()
                         ? "CUDA was not traced: no process initialised it"
                         : "CUDA was not traced: this machine has no NVIDIA driver loaded"});
  }
  return notes;
}

}  // namespace gpuprof::record
