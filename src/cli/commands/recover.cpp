#include "base/system/console.h"
#include "cli/commands/commands.h"
#include "record/recovery/recovery.h"

namespace gpuprof::cli::commands {

int recover(Options& options, const Words& words) {
  Words names;
  bool overwrite = false;
  options.positional("NAME", names, 1, 0, "The -o name of the run");
  options.flag("-f,--force-overwrite", overwrite, "Replace a trace that exists");
  options.examples("  gpuprof recover run\n  gpuprof recover *.sqlite.partial");
  if (!options.parse(words)) return 0;
  for (const std::string& name : names) {
    const Progress progress("recovering " + name);
    for (const record::Outcome& outcome : record::recover(name, overwrite))
      record::print_outcome(outcome);
  }
  return 0;
}

}  // namespace gpuprof::cli::commands
