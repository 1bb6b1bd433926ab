#include "record/launch/target.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text/text.h"
#include "inject/spool/process_status.h"

namespace gpuprof::record {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr int kSignalBase = 128;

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
  for (const pid_t earlier : has_children_ ? processes() : std::vector<pid_t>())
    inherited_.insert(earlier);
  const auto assignments = mapped(environment, [](auto& it) { return it.first + '=' + it.second; });
  const std::vector<char*> argv = c_strings(command);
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
  for (const pid_t pid : list_numbers("/proc")) {
    if (pid == witness_ || inherited_.contains(pid)) continue;
    const auto status = spool::process_status(pid);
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

std::vector<int> inherited_descriptors() {
  return filtered(list_numbers("/proc/self/fd"), [](int number) {
    struct stat status {};
    return number > STDERR_FILENO && fcntl(number, F_GETFD) == 0 && fstat(number, &status) == 0 &&
           !S_ISDIR(status.st_mode);
  });
}

void release_inherited_descriptors(bool keeps_stdout) {
  for (const int descriptor : inherited_descriptors()) close(descriptor);
  const File nothing(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null");
  if (!nothing.is_open()) return;
  dup2(nothing.descriptor(), STDIN_FILENO);
  if (!keeps_stdout) dup2(nothing.descriptor(), STDOUT_FILENO);
}

}  // namespace gpuprof::record
