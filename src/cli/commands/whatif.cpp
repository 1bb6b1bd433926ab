#include "cli/commands/commands.h"
#include "cli/flags/result_output.h"
#include "cli/flags/trace_input.h"
#include "output/verdicts/what_if_report.h"

namespace gpuprof::cli::commands {

int whatif(Options& options, const Words& words) {
  TraceInput input;
  ResultOutput output;
  std::vector<analysis::replay::SpeedUp> speed_ups;
  options.parsed("--speed-up", "KIND:PATTERN=FACTOR",
                 "Make this that many times as fast. KIND is kernel, region, copy, host or "
                 "communication. Repeatable",
                 [&](const std::string& text) { speed_ups.emplace_back(text); });
  output.declare(options, "");
  input.declare(options);
  input.declare_step(options);
  options.examples(
      "  gpuprof whatif run.sqlite --speed-up 'kernel:*gemm*=2'\n"
      "  gpuprof whatif --speed-up 'host:load=inf' --speed-up copy:HtoD=2 -f json run.sqlite");
  if (!options.parse(words)) return 0;

  output.check(output.path());
  const Trace trace = input.load(analysis::replay::kReplayParts);
  const Analysis analysis(trace, input.region_options().folded());
  output.write([&](const output::FormatOptions& format, Sink& sink) {
    const Progress progress("replaying");
    output::write_what_if(speed_ups, what_if(analysis, speed_ups), format, sink);
  });
  return 0;
}

}  // namespace gpuprof::cli::commands
