#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdlib>

#include "base/system/console.h"
#include "cli/commands/commands.h"
#include "cli/flags/job_diagnosis.h"
#include "cli/flags/layer_input.h"
#include "output/viewer/page.h"

namespace gpuprof::cli::commands {
namespace {

/// Empty where there is no browser to open, as over ssh.
Words browser_command() {
  const std::string_view chosen = environment_variable("BROWSER");
  if (!chosen.empty()) return split_shell_words(chosen.substr(0, chosen.find(':')));
  if (environment_variable("DISPLAY").empty() && environment_variable("WAYLAND_DISPLAY").empty())
    return {};
  return {"xdg-open"};
}

/// The browser outlives this command, so it gets a session of its own and none of our streams.
void open_in_browser(const std::string& path) {
  Words words = browser_command();
  if (words.empty()) return notice("there is no browser here; open this file in one:");
  std::erase(words, "%s");
  words.push_back(path);
  if (const pid_t child = spawn(words, "/dev/null", POSIX_SPAWN_SETSID); child < 0)
    notice("cannot run {}: {}; open this file in a browser:", words[0], errno_text(-child));
}

}  // namespace

int view(Options& options, const Words& words) {
  TraceInput input;
  LayerInput layers;
  std::string path;
  bool overwrite = false;
  bool skips_browser = false;
  options.text("-o,--output", path, "FILE", "Where to write (default: a temporary folder)");
  options.flag("-f,--force-overwrite", overwrite, "Replace a file that exists");
  options.flag("--no-browser", skips_browser, "Only write the page, and print its path");
  layers.declare(options);
  input.declare_counters(options);
  input.declare_peaks(options);
  input.declare(options);
  input.declare_step(options);
  options.examples(
      "  gpuprof view run.sqlite\n  gpuprof view --skip-first 'step *:3' -o job.html run_*.sqlite");
  if (!options.parse(words)) return 0;
  if (path == "-") fail("view needs a file to open; use gpuprof export --type html -o -");
  if (!path.empty()) {
    input.check_is_not_read(path);
    check_writable(path, overwrite);
  }

  // Not before the traces have been read, so that a bad one leaves no folder behind.
  std::optional<OutputFile> file;
  const auto sink = [&]() -> Sink& {
    // The folder stays, since the browser reads it after we end.
    if (path.empty())
      path = fmt::format("{}/{}.html", make_private_folder("gpuprof-view", "name a file with -o"),
                         file_name(input.stem()));
    return file.emplace(path, overwrite);
  };
  if (layers.engine() != nullptr || !write_page_of_job(input, sink)) {
    const Trace trace = input.load(kEverything);
    const Analysis analysis(trace, input.region_options().folded());
    output::ExportOptions settings;
    std::optional<analysis::LayerLink> link;
    if (layers.engine() != nullptr) settings.layers = &link.emplace(analysis, layers.engine());
    Sink& page = sink();
    const Progress progress("writing " + path);
    output::write_trace_page(analysis, settings, page);
  }
  file->commit();
  output::warn_if_page_is_large(file->bytes_written());
  if (!skips_browser) open_in_browser(absolute_path(path));
  fmt::print("{}\n", printable(absolute_path(path)));
  return 0;
}

}  // namespace gpuprof::cli::commands
