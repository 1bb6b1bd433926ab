#include "record/launch/target.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "inject/spool/process_status.h"

namespace gpuprof::record {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr int kSignalBase = 128;

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

Target::Target(const std::vector<std::string>& command, const Environment& environment,
               const SignalRelay& signals)
    : program_(command.at(0)), witness_(signals.witness()) {
  reap();
  if (has_children_) {
    const std::vector<pid_t> earlier = processes();
    inherited_.insert(earlier.begin(), earlier.end());
  }
  std::vector<std::string> arguments = command;
  std::vector<std::string> assignments;
  for (const auto& [name, value] : environment)
    assignments.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> argv = c_strings(arguments);
  std::vector<char*> envp = c_strings(assignments);

  // Orphans become our children, so that daemons can be waited for and ended.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const sighandler_t inherited_child_handler = std::signal(SIGCHLD, SIG_DFL);
  Pipe go = make_pipe();
  Pipe failure = make_pipe();
  pid_ = fork();
  if (pid_ < 0)
    throw StatusError(kOwnFailureStatus,
                      fmt::format("cannot start {}: {}", program_, errno_text()));
  if (pid_ == 0) {
    close(go.writer.descriptor());
    char byte = 0;
    if (read(go.reader.descriptor(), &byte, 1) != 1) _exit(kOwnFailureStatus);
    std::signal(SIGCHLD, inherited_child_handler);
    sigprocmask(SIG_SETMASK, &signals.original_mask(), nullptr);
    if (environment.contains("PATH")) environ = envp.data();
    execvpe(argv[0], argv.data(), envp.data());
    const int cause = errno;
    _exit(write(failure.writer.descriptor(), &cause, sizeof cause) > 0 ? kCannotRun
                                                                       : kOwnFailureStatus);
  }
  go_ = std::move(go.writer);
  failure_ = std::move(failure.reader);
}

Target::~Target() {
  if (!go_.is_open()) return;
  go_ = File();
  waitpid(pid_, nullptr, 0);
}

void Target::start() {
  go_.write("!");
  int cause = 0;
  if (failure_.read(&cause, sizeof cause) == 0) return go_.close();
  std::string remedy = cause == ENOENT ? "; check the name and PATH" : "";
  if (cause == ENOENT && path_exists(program_)) {
    remedy = contains(program_, "/") ? "; its interpreter is missing"
                                     : fmt::format("; did you mean ./{}?", program_);
  }
  throw StatusError(cause == ENOENT ? kNotFound : kCannotRun,
                    fmt::format("cannot run {}: {}{}", program_, errno_text(cause), remedy));
}

bool Target::reap() {
  bool any = false;
  int raw = 0;
  pid_t ended = 0;
  while ((ended = waitpid(-1, &raw, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
    const bool is_first = ended == pid_ && !status_;
    if (is_first) stop_signal_ = WIFSTOPPED(raw) ? WSTOPSIG(raw) : 0;
    if (WIFSTOPPED(raw) || WIFCONTINUED(raw)) continue;
    any = true;
    inherited_.erase(ended);
    if (!is_first) continue;
    fatal_signal_ = WIFSIGNALED(raw) ? WTERMSIG(raw) : 0;
    status_ = fatal_signal_ != 0 ? kSignalBase + fatal_signal_ : WEXITSTATUS(raw);
  }
  has_children_ = ended == 0;
  return any;
}

bool Target::has_descendants() const {
  return has_children_ && (inherited_.empty() || !processes().empty());
}

std::vector<pid_t> Target::processes() const {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    const auto pid =
        static_cast<pid_t>(parse_integer(entry.path().filename().string()).value_or(0));
    const auto status = pid > 0 && pid != witness_ && !inherited_.contains(pid)
                            ? spool::process_status(pid)
                            : std::nullopt;
    if (status && !status->is_zombie) children.emplace(status->parent_pid, pid);
  }
  if (children.empty() && pid_ != 0 && !status_) return {pid_};
  std::vector<pid_t> tree = {getpid()};
  for (size_t next = 0; next < tree.size(); ++next) {
    for (auto [child, end] = children.equal_range(tree[next]); child != end; ++child)
      tree.push_back(child->second);
  }
  tree.erase(tree.begin());
  return tree;
}

}  // namespace gpuprof::record
