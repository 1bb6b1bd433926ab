#include <fmt/format.h>

#include "base/system/file.h"
#include "base/text/text.h"
#include "machine/monitor/readouts.h"

namespace gpuprof::machine {
namespace {

struct PmonLine {
  char lead = ' ';
  std::string date = {};
  std::string time = {};
  std::string gpu = {};
  std::string pid = "-";
  std::string kind = "-";
  std::string command = {};
  std::array<std::string, 6> usage = {"-", "-", "-", "-", "-", "-"};
  std::array<std::string, 2> memory = {"-", "-"};
};

std::string pmon_text(const PmonColumns& columns, const PmonLine& line) {
  std::string text(1, line.lead);
  if (columns.date) text += fmt::format("{:<11}", line.date);
  if (columns.time) text += fmt::format("{:<11}", line.time);
  // In nvidia-smi the titles stand to the right of their values.
  const size_t shift = line.lead == '#' ? 1 : 0;
  text += fmt::format("{:>4}{:>{}}{:>{}}", line.gpu, line.pid, 11 + shift, line.kind, 6 + shift);
  if (columns.usage) text += fmt::format("{:>7}", fmt::join(line.usage, ""));
  if (columns.memory) text += fmt::format("{:>7}", fmt::join(line.memory, ""));
  return text + "    " + line.command + '\n';
}

/// pmon has a dash for an engine that a process did not use.
std::string pmon_percent(std::optional<unsigned> percent) {
  return percent && *percent > 0 ? std::to_string(*percent) : "-";
}

/// As long as the kernel's name for a process.
std::string pmon_command(std::string_view name) {
  constexpr size_t kLength = 15;
  return fmt::format("{:<{}}", printable(name.substr(0, kLength)), kLength);
}

}  // namespace

std::string pmon_header(const PmonColumns& columns) {
  PmonLine titles{'#', "Date", "Time", "gpu", "pid", "type", "command "};
  titles.usage = {"sm", "mem", "enc", "dec", "jpg", "ofa"};
  titles.memory = {"fb", "ccpm"};
  PmonLine units{'#', "YYYYMMDD", "HH:MM:SS", "Idx", "#", "C/G", "name "};
  units.usage.fill("%");
  units.memory.fill("MB");
  return pmon_text(columns, titles) + pmon_text(columns, units);
}

std::string pmon_rows(const PmonColumns& columns, const WatchedGpus& gpus, WallTime time) {
  std::string text;
  for (const WatchedGpu& gpu : gpus) {
    PmonLine line{' ', local_time(time, "%Y%m%d"), local_time(time, "%H:%M:%S"),
                  std::to_string(gpu.device().index)};
    const auto& processes = gpu.now().processes;
    if (!processes || processes->empty()) {
      line.command = pmon_command("-");
      text += pmon_text(columns, line);
      continue;
    }
    for (const NamedProcess& process : *processes) {
      line.pid = std::to_string(process.pid);
      line.kind = process_kind(process);
      std::ranges::transform(
          std::array{process.sm, process.memory, process.encoder, process.decoder},
          line.usage.begin(), pmon_percent);
      line.memory[0] =
          process.memory_bytes ? std::to_string(whole_mebibytes(*process.memory_bytes)) : "-";
      line.command = pmon_command(file_name(process.name.value_or("-")));
      text += pmon_text(columns, line);
    }
  }
  return text;
}

}  // namespace gpuprof::machine
