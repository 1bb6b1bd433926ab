#include "cli/trace_input.h"

#include "base/console.h"
#include "base/error.h"
#include "base/file.h"
#include "capture/outcome.h"
#include "capture/recovery.h"
#include "import/import.h"

namespace gpuprof {

void TraceInput::declare(Options& options) {
  options.positional("TRACE", paths_, 0, 1, "A trace (default: the newest in this folder)");
  options.flag("--same-thread", region_options_.same_thread, "Give a launch the ranges of its own thread only, as nsys does");
  options.flag("--fold-numbers", region_options_.fold_numbered_names, "Count 'step 1', 'step 2'... as one region, 'step #'");
}

const std::vector<std::string>& TraceInput::paths() {
  if (!paths_.empty()) return paths_;
  const std::optional<std::string> newest = newest_trace_in(".");
  for (const std::string& name : unfinished_runs(".")) {
    const std::string advice = recovery_advice(name).value_or("");
    if (!newest) throw Error(advice);
    warn("{}", advice);
  }
  if (!newest) fail("there is no trace in this folder; name one, or record one with gpuprof profile");
  notice("reading {}", *newest);
  return paths_ = {*newest};
}

Trace TraceInput::load(Parts parts) {
  for (const std::string& path : paths()) {
    const std::optional<std::string> advice = recovery_advice(path);
    if (advice && (!path_exists(path) || path.ends_with(".partial"))) throw Error(*advice);
    if (advice) warn("{}", *advice);
  }
  Trace trace = load_trace(paths().front(), parts);
  for (const Recording& recording : trace.recordings) print_diagnostics(recording.diagnostics, Severity::kLoss);
  return trace;
}

std::string TraceInput::stem() {
  std::string path = paths().front();
  for (const std::string_view extension : {".gz", ".json", ".sqlite", ".sql", ".nsys-rep", ".qdrep", ".nvvp", ".nvprof"}) {
    if (path.ends_with(extension)) path.resize(path.size() - extension.size());
  }
  return path;
}

}  // namespace gpuprof
