#include "base/console.h"
#include "cli/commands.h"
#include "cli/trace_input.h"
#include "report/diagnosis_report.h"

namespace gpuprof::commands {

int analyze(Options& options, const Words& words) {
  TraceInput input;
  FormatOptions format;
  std::string path = "-";
  bool overwrite = false;
  options.parsed("-f,--format", "FORMAT",
                 "column (default), json, markdown; csv or tsv for the findings alone",
                 [&](const std::string& name) { format.format = parse_format(name); });
  options.text("-o,--output", path, "FILE", "Write to a file, not to the console");
  options.flag("--force-overwrite", overwrite, "Replace a file that exists");
  options.number("--limit", "Hot kernels to list, 0 for all (default: 5)",
                 [&](size_t rows) { format.row_limit = rows; });
  options.lacking("-r,--rule");
  input.declare(options);
  options.examples(
      "  gpuprof analyze run.sqlite\n  gpuprof analyze --skip-first 'step *:3' -f json "
      "run_*.sqlite");
  if (!options.parse(words)) return 0;

  OutputFile file(path, overwrite);
  if (path == "-") format.terminal_width = terminal_width();
  const Trace trace = input.load(kDiagnosisParts);
  const Analysis analysis(trace, {input.region_options().same_thread, true});
  write_diagnosis(DiagnosisReport(analysis), format, file);
  file.commit();
  return 0;
}

}  // namespace gpuprof::commands
