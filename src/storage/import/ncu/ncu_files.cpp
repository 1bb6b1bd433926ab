#include "storage/import/ncu/ncu_files.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "base/system/file.h"
#include "base/text/text.h"
#include "storage/import/importer.h"
#include "storage/sqlite/file_format.h"

namespace gpuprof::storage {
namespace {

/// Empty unless it is a plain file that can be read. The program's output may come first.
std::string head_of_counters(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  std::string head(file.is_open() ? 65536 : 0, '\0');
  if (file.is_open()) head.resize(file.read(head.data(), head.size()));
  return head;
}

}  // namespace

bool is_ncu_report(std::string_view head) { return head.starts_with(std::string_view("NVR\0", 4)); }

bool is_ncu_csv(std::string_view head) {
  // A trace can name the same metrics.
  if (head.starts_with(sqlite_format::kMagic) || is_nsys_report({"", std::string(head)}))
    return false;
  const std::string text = "\n" + to_lower(decode_text(std::string(head)));
  // The names of the metrics alone can fill the head.
  const bool has_columns = (contains(text, "kernel name") && contains(text, "process id")) ||
                           contains(text, ".pct_of_peak_sustained");
  return contains_any(text, {"\n==prof== ", "\n==error== "}) ||
         (has_columns && !contains(text, "\"traceevents\""));
}

bool holds_counters(const std::string& path) {
  const std::string head = head_of_counters(path);
  return is_ncu_report(head) || is_ncu_csv(head);
}

std::string ncu_errors(std::string_view output) {
  if (contains(output, "ERR_NVGPUCTRPERM")) return std::string(kNcuPermissionAdvice);
  constexpr std::string_view kMark = "==ERROR==";
  std::vector<std::string> errors;
  for (const std::string& line : split(output, '\n')) {
    const size_t at = line.find(kMark);
    if (at != std::string::npos && errors.size() < 3)
      errors.emplace_back(trim(std::string_view(line).substr(at + kMark.size())));
  }
  return join(errors, " ");
}

std::string export_ncu_report(const std::string& path) {
  const ScratchFolder scratch;
  // Under a plain name, so that ncu takes no part of it for a flag or a macro.
  const std::string link = scratch / "report.ncu-rep";
  check_call(symlink(absolute_path(path).c_str(), link.c_str()) == 0, "write", link);
  // A mangled name is exact. By default ncu shortens names.
  const pid_t child = spawn({"ncu", "--import", link, "--csv", "--page", "raw", "--print-units",
                             "base", "--print-kernel-base", "mangled"},
                            scratch / "csv");
  if (child < 0) {
    fail(
        "{} is an Nsight Compute report, which only ncu can open, and ncu {}; {}, or run ncu "
        "--import FILE --csv --page raw > FILE.csv where it is",
        path, child == -ENOENT ? "is not on PATH" : "cannot run: " + errno_text(-child),
        kNcuInstallAdvice);
  }
  int status = 0;
  waitpid(child, &status, 0);
  std::string text = try_read_file(scratch / "csv").value_or("");
  if (status != 0) {
    const std::string errors = ncu_errors(text);
    fail("ncu --import could not read {}: {}", path,
         errors.empty() ? trim(text).substr(0, 300) : std::string_view(errors));
  }
  return text;
}

std::vector<KernelCounters> read_counters(const std::string& path) {
  const std::string head = head_of_counters(path);
  if (head.starts_with(sqlite_format::kMagic))
    fail("{} is a database, not Nsight Compute's counters; name a trace without --counters", path);
  return parse_ncu_csv(
      is_ncu_report(head) ? export_ncu_report(path) : File::open(path, O_RDONLY).read_text(), path);
}

}  // namespace gpuprof::storage
