// The format of .nsys-rep and .qdrep files is not public, so nsys itself must open them.

#include <sys/wait.h>
#include <unistd.h>

#include "base/text/text.h"
#include "storage/import/importer.h"

namespace gpuprof::storage {

bool is_nsys_report(const InputFile& input) {
  return input.head.starts_with("NVIDIA Tegra Profiler Report");
}

std::string export_nsys_report(const InputFile& input, const ScratchFolder& scratch) {
  // Under a plain name, since nsys goes by extensions and expands % in paths.
  const std::string link =
      scratch / (input.path.ends_with(".qdrep") ? "report.qdrep" : "report.nsys-rep");
  const std::string log = scratch / "log";
  std::string database = scratch / "report.sqlite";
  check_call(symlink(absolute_path(input.path).c_str(), link.c_str()) == 0, "write", link);

  const auto run_export = [&](const std::vector<std::string>& more) {
    std::vector<std::string> words{"nsys", "export", "--type", "sqlite", "--output", database};
    append(words, more);
    words.push_back(link);
    const pid_t child = spawn(words, log);
    if (child < 0) {
      fail(
          "{} is an Nsight Systems report, which only nsys can open, and nsys {}; put it on PATH, "
          "or run nsys export --type sqlite where it is",
          input.path, child == -ENOENT ? "is not on PATH" : "cannot run: " + errno_text(-child));
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status != 0) unlink(database.c_str());
    return path_exists(database);
  };
  // Python's samples are JSON payloads. An older nsys may not know the flag.
  if (!run_export({"--include-json", "true"}) && !run_export({})) {
    const std::string said(trim(try_read_file(log).value_or("")));
    fail("nsys export could not convert {}: {}", input.path,
         said.substr(said.find_last_of("\r\n") + 1));
  }
  return database;
}

}  // namespace gpuprof::storage
