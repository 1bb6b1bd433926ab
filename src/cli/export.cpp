#include "base/console.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/trace_input.h"
#include "export/chrome_json.h"

namespace gpuprof::commands {

int export_trace(Options& options, const Words& words) {
  TraceInput input;
  std::string path;
  std::string type = "json";
  bool is_json = false;
  bool overwrite = false;
  options.flag("--json", is_json, "The same as --type json");
  options.text("-t,--type", type, "TYPE", "json");
  options.text("-o,--output", path, "FILE", "Where to write; '-' is the console (default: after the trace)");
  options.flag("-f,--force-overwrite", overwrite, "Replace a file that exists");
  input.declare(options);
  if (!options.parse(words)) return 0;
  if (path.empty()) path = input.stem() + ".json";
  OutputFile file(path, overwrite);
  const Trace trace = input.load(kEverything);
  write_chrome_json(Analysis(trace, input.region_options()), file);
  file.commit();
  return 0;
}

}  // namespace gpuprof::commands
