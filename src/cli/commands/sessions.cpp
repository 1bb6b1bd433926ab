#include "base/system/console.h"
#include "cli/commands/commands.h"
#include "cli/flags/table_output.h"
#include "record/control/control.h"
#include "record/control/output_name.h"

namespace gpuprof::cli::commands {
namespace {

int control(Options& options, const Words& words, record::ControlRequest::Command command) {
  std::string session;
  std::string name;
  record::ControlRequest request{command};
  options.text("--session", session, "ID", "The session's id or name (default: the only one)");
  options.text("-o,--output", name, "NAME",
               "Write NAME.sqlite (default: after the session's -o name)");
  options.flag("-f,--force-overwrite", request.overwrite, "Replace a file that exists");
  if (!options.parse(words)) return 0;
  if (!name.empty()) request.output = record::free_trace_path(name);
  const std::string path = record::send_to_session(session, request);
  // The path is the result, for scripts to pass on.
  path.empty() ? notice("recording") : fmt::print("{}\n", path);
  return 0;
}

}  // namespace

int start(Options& options, const Words& words) {
  options.examples(
      "  gpuprof profile --start-later --session-new web -- ./server &\n  gpuprof start --session "
      "web -o busy-hour");
  return control(options, words, record::ControlRequest::Command::kStart);
}
int stop(Options& options, const Words& words) {
  options.examples("  gpuprof stop\n  gpuprof analyze \"$(gpuprof stop --session web)\"");
  return control(options, words, record::ControlRequest::Command::kStop);
}
int snapshot(Options& options, const Words& words) {
  options.examples(
      "  gpuprof profile --flight-recorder 30 -- ./server &\n  gpuprof snapshot -o slow-request");
  return control(options, words, record::ControlRequest::Command::kSnapshot);
}

int sessions(Options& options, const Words& words) {
  Words action;
  TableOutput output;
  options.positional("list", action, 0, 1, "The only action");
  options.choices("list");
  options.examples("  gpuprof sessions list\n  gpuprof sessions list -f json");
  output.declare(options);
  if (!options.parse(words)) return 0;
  if (!action.empty() && action.front() != "list")
    fail("unknown action '{}'; use gpuprof sessions list", action.front());
  using enum output::ColumnType;
  output::Table table = output::make_table(
      {{"ID", kId}, {"TIME"}, {"STATE"}, {"PID", kId}, {"NAME"}, {"COMMAND"}},
      record::list_sessions(), [](const record::SessionInfo& session, output::Row& row) {
        row.add(session.id, fmt::format("{:02}:{:02}", session.seconds / 60, session.seconds % 60),
                session.state, session.target_pid, session.name, session.command);
      });
  if (table.row_count == 0) table.note = "No session is running.";
  output.write({{"sessions", "", std::move(table)}}, "gpuprof");
  return 0;
}

}  // namespace gpuprof::cli::commands
