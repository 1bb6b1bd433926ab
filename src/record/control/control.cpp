#include "record/control/control.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/containers/sorting.h"
#include "base/text/text.h"

namespace gpuprof::record {
namespace {

constexpr size_t kLongestMessage = 32768;
constexpr int kDescribeTimeoutSeconds = 5;

std::string socket_path(int64_t id) { return fmt::format("{}/{}", session_folder(), id); }

/// Makes a socket and binds or connects it. It is not open if that failed, and errno says why.
File open_socket(const std::string& path, int flags,
                 int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.size() >= sizeof address.sun_path)
    fail("{} is too long for a socket; set GPUPROF_SESSION_DIR to a shorter path", path);
  path.copy(address.sun_path, path.size());
  File result(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), path);
  if (result.is_open() &&
      attach(result.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  return result;
}

void send_message(const File& socket, std::string_view message) {
  send(socket.descriptor(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

/// Empty if the other side has gone. Zero seconds waits for ever.
std::string receive_message(const File& socket, int seconds) {
  const timeval timeout{seconds, 0};
  setsockopt(socket.descriptor(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  std::string message(kLongestMessage, '\0');
  message.resize(
      std::max<ssize_t>(recv(socket.descriptor(), message.data(), message.size(), 0), 0));
  return message;
}

/// Nothing if the session does not answer.
std::optional<std::string> ask(int64_t id, const ControlRequest& request, int seconds) {
  const std::string path = socket_path(id);
  const File socket = open_socket(path, 0, connect);
  if (!socket.is_open()) {
    // Its gpuprof was killed, unless it has only just made the socket.
    if (errno == ECONNREFUSED && !path_exists(fmt::format("/proc/{}/fd/0", id)))
      unlink(path.c_str());
    return std::nullopt;
  }
  send_message(socket, to_bytes(request));
  const std::string reply = receive_message(socket, seconds);
  if (reply.empty()) return std::nullopt;
  bool is_success = false;
  std::string text;
  from_bytes(reply, is_success, text);
  if (!is_success) fail("session {}: {}", id, text);
  return text;
}

int64_t find_session(const std::string& wanted) {
  // A session that is busy writing a trace is slow to describe itself, so ids are taken on trust.
  if (const auto id = parse_integer(wanted);
      id && check_private(session_folder()) && path_exists(socket_path(*id)))
    return *id;
  std::vector<SessionInfo> sessions = list_sessions();
  if (!wanted.empty())
    std::erase_if(sessions, [&](const SessionInfo& session) { return session.name != wanted; });
  if (sessions.size() == 1) return sessions.front().id;
  if (!sessions.empty())
    fail("{} sessions are running; pass --session with an ID from gpuprof sessions list",
         sessions.size());
  if (wanted.empty()) fail("no session is running; start one with gpuprof profile --start-later");
  fail("there is no session '{}'; gpuprof sessions list shows those that are running", wanted);
}

}  // namespace

void ControlClient::reply(bool is_success, std::string_view text) const {
  send_message(socket_, to_bytes(is_success, std::string(text)));
}

void ControlClient::describe(const SessionInfo& info) const {
  constexpr size_t kLongestText = 4096;
  SessionInfo brief = info;
  for (std::string* text : {&brief.name, &brief.state, &brief.command})
    text->resize(std::min(text->size(), kLongestText));
  succeed(to_bytes(brief));
}

ControlServer::ControlServer() {
  const std::string folder = session_folder();
  const std::string path = socket_path(getpid());
  // The last session to end removes the folder, which can come between these steps.
  for (int attempt = 0; attempt < 3 && !socket_.is_open(); ++attempt) {
    mkdir(folder.c_str(), 0700);
    if (!check_private(folder)) continue;
    unlink(path.c_str());
    socket_ = open_socket(path, SOCK_NONBLOCK, bind);
  }
  if (!socket_.is_open() || chmod(path.c_str(), 0600) != 0 ||
      listen(descriptor(), SOMAXCONN) != 0) {
    fail("cannot make the control socket {}: {}; set GPUPROF_SESSION_DIR to a writable folder",
         path, errno_text());
  }
}

ControlServer::~ControlServer() {
  unlink(socket_.name().c_str());
  rmdir(parent_folder(socket_.name()).c_str());
}

std::optional<std::pair<ControlRequest, ControlClient>> ControlServer::accept() const {
  while (true) {
    File client(accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC), "a control client");
    if (!client.is_open()) return std::nullopt;
    const std::string message = receive_message(client, 1);
    try {
      return std::pair(first_value<ControlRequest>(message), ControlClient(std::move(client)));
    } catch (const Error&) {
      // Not one of our commands; the recording goes on.
    }
  }
}

std::vector<SessionInfo> list_sessions() {
  std::vector<SessionInfo> sessions;
  if (!check_private(session_folder())) return sessions;
  for (const int id : list_numbers(session_folder())) {
    if (const auto reply = ask(id, {}, kDescribeTimeoutSeconds))
      sessions.emplace_back(first_value<SessionInfo>(*reply)).id = id;
  }
  sort_by(sessions, [](const SessionInfo& session) { return session.id; });
  return sessions;
}

std::string send_to_session(const std::string& session, const ControlRequest& request) {
  const int64_t id = find_session(session);
  const std::optional<std::string> reply = ask(id, request, 0);
  if (!reply)
    fail("session {} ended before it answered; see its output, or try gpuprof recover", id);
  return *reply;
}

// Not under TMPDIR or XDG_RUNTIME_DIR, which differ between a job and a login to its node.
std::string session_folder() {
  const std::string chosen(environment_variable("GPUPROF_SESSION_DIR"));
  return chosen.empty() ? fmt::format("/tmp/gpuprof-{}", geteuid()) : chosen;
}

bool check_private(const std::string& folder) {
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0) return false;
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0) {
    fail("{} is not a folder private to this user; remove it, or set GPUPROF_SESSION_DIR", folder);
  }
  return true;
}

}  // namespace gpuprof::record
