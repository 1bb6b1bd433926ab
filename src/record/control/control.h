#pragma once

// Live control of a running `gpuprof profile`, over a socket in a folder that only its user can
// enter.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/system/file.h"

namespace gpuprof::record {

struct ControlRequest {
  enum class Command : uint8_t { kDescribe, kStart, kStop, kSnapshot };
  Command command = Command::kDescribe;
  /// An absolute path, or empty for the session's own naming.
  std::string output = {};
  bool overwrite = false;

  void serialize(auto& archive) { archive(command, output, overwrite); }
};

struct SessionInfo {
  /// The pid of its gpuprof.
  int64_t id = 0;
  std::string name;
  std::string state;
  int64_t seconds = 0;
  int64_t target_pid = 0;
  std::string command;

  void serialize(auto& archive) { archive(name, state, command, seconds, target_pid); }
};

/// A client that waits for its answer.
class ControlClient {
 public:
  explicit ControlClient(File socket) : socket_(std::move(socket)) {}

  void succeed(std::string_view text) const { reply(true, text); }
  void refuse(std::string_view reason) const { reply(false, reason); }
  void describe(const SessionInfo& info) const;

 private:
  void reply(bool is_success, std::string_view text) const;
  File socket_;
};

class ControlServer : Pinned {
 public:
  ControlServer();
  ~ControlServer();

  int descriptor() const { return socket_.descriptor(); }

  /// Nothing if no client is waiting.
  std::optional<std::pair<ControlRequest, ControlClient>> accept() const;

 private:
  File socket_;
};

/// This user's sessions on this machine.
std::vector<SessionInfo> list_sessions();

/// `session` is an id or a name, or empty if there is only one. Returns the answer's text, or
/// throws the reason for a refusal.
std::string send_to_session(const std::string& session, const ControlRequest& request);

/// Where this user's sessions keep what other processes must find. It may not exist yet.
std::string session_folder();

/// False if the folder does not exist. Throws if others could write to it.
bool check_private(const std::string& folder);

}  // namespace gpuprof::record
