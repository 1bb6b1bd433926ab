#include "record/recovery/recovery.h"

#include <filesystem>

#include "base/system/console.h"
#include "base/text/text.h"
#include "record/control/output_name.h"
#include "record/drain/recorder.h"

namespace gpuprof::record {
namespace {

std::string run_name(std::string_view given) {
  while (given.ends_with('/')) given.remove_suffix(1);
  if (!given.ends_with(WorkFolder::kSuffix)) return stem_of(given);
  return std::string(given.substr(0, given.size() - WorkFolder::kSuffix.size()));
}

/// Gives the recorder all that is left. Returns the pids of the processes that are still writing.
std::vector<int32_t> catch_up(Recorder& recorder) {
  const bool target_lives = !spool::is_gone(recorder.plan().target);
  // A process is met in one pass, found dead in the next, and an exec takes one more.
  for (int pass = 0; pass < 3; ++pass) recorder.drain(true);
  return target_lives ? std::vector{recorder.plan().target.pid} : recorder.reader().living_pids();
}

}  // namespace

std::vector<Outcome> recover(const std::string& given, bool overwrite) {
  const std::string name = run_name(given);
  const std::string path = WorkFolder::path_for(name);
  if (!path_exists(path)) {
    fail(
        "nothing to recover: {} does not exist{}", path,
        path_exists(name + ".sqlite") ? ", and the trace is finished" : "; give the run's -o name");
  }
  WorkFolder leftover(absolute_path(path));
  RunPlan plan = leftover.read_plan();
  // The folder may have been moved, or be mounted elsewhere on this host.
  const std::string old_stem = std::exchange(plan.stem, absolute_path(name));
  plan.overwrite |= overwrite;
  const spool::Spool spool = spool::map_spool(plan.spool_path.c_str());

  // It works on a copy, so that a failure loses nothing and a later attempt can find more.
  const std::string attempt = leftover.path() + "/attempt";
  std::error_code error;
  std::filesystem::remove_all(attempt, error);
  std::filesystem::create_directory(attempt, error);
  for (const auto& entry : std::filesystem::directory_iterator(leftover.path())) {
    if (!error && entry.is_regular_file())
      std::filesystem::copy_file(entry.path(), attempt / entry.path().filename(), error);
  }
  if (error) fail("cannot copy {}: {}; free some space and try again", path, error.message());
  WorkFolder working(attempt);

  std::vector<Outcome> outcomes;
  std::vector<int32_t> living;
  {
    Recorder recorder(working, plan, spool);
    recorder.resume();
    std::vector<Diagnostic> notes = {
        {Severity::kInfo, "recovered", "gpuprof did not finish this trace; gpuprof recover did"}};
    if (!spool.is_mapped()) {
      add_note(notes, Severity::kLoss, "no-spool",
               "the spool ({} on {}) is not here, so all after gpuprof's last "
               "checkpoint is missing",
               plan.spool_path, plan.recording.host);
    } else if (living = catch_up(recorder); !living.empty()) {
      add_warning(notes, "still-running",
                  "process {} is still running; when it has ended, recover again "
                  "with --force-overwrite",
                  living.front());
    }
    if (Window* open = recorder.open_window()) open->close(recorder.last_event_time());
    if (plan.flight_span > 0)
      recorder.snapshot(recorder.last_event_time(), OutputTarget{plan.stem + ".sqlite"});
    for (const auto& window : recorder.windows()) {
      if (spool.is_mapped()) recorder.add_blocked_calls(*window);
      OutputTarget target = window->target();
      if (target.path.starts_with(old_stem + "."))
        target.path.replace(0, old_stem.size(), plan.stem);
      target.overwrite |= plan.overwrite;
      if (path_exists(parent_folder(target.path))) check_writable(target.path, target.overwrite);
      window->redirect(std::move(target));
    }
    while (!recorder.windows().empty())
      outcomes.push_back(recorder.finish(recorder.windows().front()->number(), notes));
  }
  working.remove();

  const bool spool_is_elsewhere = !spool.is_mapped() && plan.recording.host != host_name();
  if (living.empty() && !spool_is_elsewhere) leftover.discard();
  if (outcomes.empty())
    notice("the run had no capture window open, so there was no trace to finish");
  return outcomes;
}

std::optional<std::string> recovery_advice(const std::string& path) {
  const std::string name = run_name(path);
  if (!path_exists(WorkFolder::path_for(name))) return std::nullopt;
  return fmt::format(
      "the recording of {} has not finished; if its gpuprof was killed, run gpuprof recover {}",
      name, shell_quote(name));
}

std::vector<std::string> unfinished_runs(const std::string& folder) {
  const auto is_partial = [](const std::string& name) {
    return name.ends_with(WorkFolder::kSuffix);
  };
  return mapped(filtered(list_folder(folder), is_partial), run_name);
}

}  // namespace gpuprof::record
