#include "record/control/repeats.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/system/console.h"
#include "base/text/text.h"
#include "record/control/output_name.h"

namespace gpuprof::record {
namespace {

/// What a session changes in this process, and the next target would inherit.
class InheritedState {
 public:
  InheritedState() {
    for (auto& [resource, limit] : limits_) getrlimit(resource, &limit);
    sigaction(SIGCHLD, nullptr, &on_child_);
  }

  void restore() const {
    for (const auto& [resource, limit] : limits_) setrlimit(resource, &limit);
    sigaction(SIGCHLD, &on_child_, nullptr);
    if (input_offset_ >= 0) lseek(STDIN_FILENO, input_offset_, SEEK_SET);
  }

 private:
  std::array<std::pair<int, rlimit>, 2> limits_ = {{{RLIMIT_NOFILE, {}}, {RLIMIT_MEMLOCK, {}}}};
  struct sigaction on_child_ {};
  off_t input_offset_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
};

/// Before the first run, so that a name that is taken does not end the series halfway.
void check_names(const std::string& stem, size_t count, const CaptureOptions& options) {
  for (size_t run = 1; run <= count; ++run) {
    check_writable(fmt::format("{}.{}.sqlite", stem, run), options.overwrite);
    for (const std::string& extension : options.companions)
      check_writable(fmt::format("{}.{}{}", stem, run, extension), options.overwrite);
  }
  if (const std::string more = fmt::format("{}.{}.sqlite", stem, count + 1); path_exists(more))
    warn("{} is from an earlier series; remove it before you compare these runs", more);
}

}  // namespace

SessionResult run_repeats(CaptureOptions options, size_t count) {
  if (options.kill_signal == 0)
    fail("--repeat with --kill=none would let the runs overlap; leave one of them out");
  const std::string stem = stem_of(options.output);
  const bool is_numbered = contains(stem, "%n");
  if (file_name(stem).empty() || stem == "-")
    fail("-o '{}' names no file; give a name such as -o run", stem);
  if (!contains(stem, "%")) check_names(stem, count, options);

  const InheritedState inherited;
  SessionResult all;
  for (size_t run = 1; run <= count; ++run) {
    if (!is_numbered) options.output = fmt::format("{}.{}", stem, run);
    options.keeps_descriptors = run < count;
    if (run > 1) inherited.restore();
    notice("run {} of {}", run, count);
    SessionResult result = run_session(options);
    result.traces.insert(result.traces.begin(), all.traces.begin(), all.traces.end());
    all = std::move(result);
    if (run < count && (all.status != 0 || all.was_asked_to_quit)) {
      warn("stopped after run {} of {}, which {}", run, count,
           all.was_asked_to_quit ? "was asked to quit"
                                 : fmt::format("ended with status {}", all.status));
      break;
    }
  }
  return all;
}

}  // namespace gpuprof::record
