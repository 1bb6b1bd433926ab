// Files that are taken for traces, and what to use in their place.

#include "base/text/text.h"
#include "storage/import/importer.h"
#include "storage/import/ncu/ncu_files.h"

namespace gpuprof::storage {

void refuse_look_alike(const InputFile& input) {
  constexpr std::string_view kLogCommand =
      "log with nvidia-smi --query-gpu=timestamp,index,utilization.gpu,memory.used --format=csv -l "
      "1, or with gpuprof monitor";
  const std::string_view text = input.text;
  if (text.starts_with("version https://git-lfs."))
    fail("{} is a Git LFS pointer, not the trace itself; fetch that with git lfs pull", input.path);
  if (contains(text, "| NVIDIA-SMI") || contains(text, "==NVSMI LOG=="))
    fail("{} is nvidia-smi's report for people, which gpuprof does not read; {}", input.path,
         kLogCommand);
  for (const std::string& line : split(text, '\n')) {
    if (!line.starts_with('#') || !contains(line, " gpu ") || !contains(line, " sm ")) continue;
    fail("{} is the output of nvidia-smi {}, which gpuprof does not read; {}", input.path,
         contains(line, " pid ") ? "pmon" : "dmon", kLogCommand);
  }
  if (input.path.ends_with(".xplane.pb")) refuse_xla_trace(input.path);
  if (is_ncu_report(input.head) || is_ncu_csv(input.head))
    fail(
        "{} is an Nsight Compute report, which has no timeline; record one with gpuprof profile, "
        "or read this with gpuprof analyze, stats or view",
        input.path);
}

void refuse_xla_trace(const std::string& path) {
  fail(
      "{} is from the JAX or TensorFlow profiler, which gpuprof does not read; record the program "
      "with gpuprof profile, which also gets XLA's ranges",
      path);
}

}  // namespace gpuprof::storage
