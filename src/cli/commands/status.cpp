#include "base/json/json.h"
#include "base/text/text.h"
#include "cli/checks/machine_checks.h"
#include "cli/commands/commands.h"
#include "cli/flags/table_output.h"

namespace gpuprof::cli::commands {
namespace {

std::string_view verdict_name(MachineCheck::Verdict verdict) {
  switch (verdict) {
    case MachineCheck::kOk: return "ok";
    case MachineCheck::kUnknown: return "unknown";
    case MachineCheck::kWarning: return "warning";
    default: return "fail";
  }
}

std::string machine_checks_text(const std::vector<MachineCheck>& checks, bool is_ready) {
  std::string text;
  for (const MachineCheck& check : checks) {
    text += fmt::format("{:<9}{:<21}{}\n", verdict_name(check.verdict), check.name,
                        printable(check.detail));
    if (!check.remedy.empty()) text += fmt::format("{:30}Fix: {}\n", "", printable(check.remedy));
  }
  return text + (is_ready ? "\nNo check failed. To try tracing, run gpuprof selftest.\n"
                          : "\nFix what fails before tracing CUDA.\n");
}

std::string machine_checks_json(const std::vector<MachineCheck>& checks, bool is_ready) {
  const Json list = json_array(checks, [](const MachineCheck& check) -> Json {
    return {{"name", check.name},
            {"status", verdict_name(check.verdict)},
            {"detail", check.detail},
            {"remedy", unless_empty(check.remedy)}};
  });
  const Json json = {{"gpuprof_version", GPUPROF_VERSION}, {"ready", is_ready}, {"checks", list}};
  return json_text(json, 2) + '\n';
}

}  // namespace

int status(Options& options, const Words& words) {
  bool is_json = false;
  bool environment = true;
  options.flag("-e,--environment", environment, "As in nsys; status always checks it");
  declare_table_or_json(options, is_json);
  options.examples("  gpuprof status\n  gpuprof status -f json");
  if (!options.parse(words)) return 0;

  const std::vector<MachineCheck> checks = check_machine();
  const bool is_ready =
      std::ranges::count(checks, MachineCheck::kFailure, &MachineCheck::verdict) == 0;
  OutputFile out("-", false);
  out.write(is_json ? machine_checks_json(checks, is_ready)
                    : machine_checks_text(checks, is_ready));
  out.commit();
  return 0;
}

}  // namespace gpuprof::cli::commands
