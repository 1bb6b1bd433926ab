#include <fcntl.h>
#include <sys/wait.h>

#include <filesystem>

#include "analysis/kernels/counter_join.h"
#include "base/system/console.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/result_output.h"
#include "cli/flags/trace_input.h"
#include "model/names/signatures.h"
#include "model/secrets/secrets.h"
#include "output/verdicts/counters_report.h"
#include "output/verdicts/diagnosis_report.h"
#include "storage/import/ncu/ncu_files.h"

namespace gpuprof::cli::commands {
namespace {

/// One run of the program. ncu has one count of launches to skip, so each kernel needs its own.
struct NcuRun {
  std::string kernel;
  std::string report;
  Words words;
  /// Why it may measure another launch than the trace's typical one.
  std::string doubt;
};

std::string as_typed(const Words& words) { return join(mapped(words, shell_quote), " "); }

Words program_in_trace(const Trace& trace, const analysis::HotKernel& kernel) {
  const Process& process = trace.processes[trace.process_id(trace.ops[kernel.example])];
  const Recording& recording = trace.recordings[process.recording];
  const auto refuse = [&](std::string_view why, std::string_view what) {
    fail("{} {}; give {} at the end, as in gpuprof counters {} -- PROGRAM ARGS", recording.path,
         why, what, shell_quote(recording.path));
  };
  Words program = split_shell_words(recording.command);
  if (program.empty()) refuse("does not say what command was run", "it");
  if (contains(recording.command, kRedacted))
    refuse("has its command with a secret blanked", "the whole command");
  DenseIndex<StringId> names;
  for (const GpuOp& op : trace.ops) names.insert(op.name);
  const auto communicates = [&](StringId name) { return trace.communicates(name); };
  if (recording.rank && (*recording.rank > 0 || trace.recordings.size() > 1 ||
                         std::ranges::any_of(names.keys(), communicates)))
    refuse("is one rank of a job, and would wait for the others", "the launcher's command");
  return program;
}

/// Passes on what ncu and the program print, as it comes. Gives that, and the wait status.
std::pair<std::string, int> run_ncu(const Words& words) {
  const ScratchFolder scratch;
  const File log = File::open(scratch / "log", O_RDONLY | O_CREAT, 0600);
  const pid_t child = spawn(words, scratch / "log");
  if (child < 0) {
    fail("ncu {}; {}", child == -ENOENT ? "is not on PATH" : "cannot run: " + errno_text(-child),
         storage::kNcuInstallAdvice);
  }
  std::string said;
  int status = 0;
  for (bool is_running = true; is_running;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    is_running = waitpid(child, &status, WNOHANG) == 0;
    const std::string more = log.read_to_end();
    std::fwrite(more.data(), 1, more.size(), stderr);
    said += more;
  }
  return {said, status};
}

class CounterCollector {
 public:
  void declare(Options& options) {
    options.text("-o,--output", path_, "FILE", "The CSV to write (default: TRACE.counters.csv)");
    options.flag("-f,--force-overwrite", overwrite_, "Replace files that exist");
    options.number("--limit", "Hot kernels to measure, in a run each; 0 for all (default: 3)",
                   [this](size_t count) { limit_ = count == 0 ? SIZE_MAX : count; });
    options.flag("--kill", kills_, "End the program once its kernel has been measured");
    options.flag("--dry-run", is_dry_run_, "Only print the ncu commands");
    input_.declare(options);
    input_.declare_step(options);
  }

  void run(const Words& program) {
    if (path_ == "-") fail("counters writes files; name one with -o");
    if (path_.empty()) path_ = input_.stem() + ".counters.csv";
    input_.check_is_not_read(path_);
    Trace trace = input_.load(analysis::kDiagnosisParts | kKernelDetails);
    const std::vector<NcuRun> runs = plan(trace, program);
    for (const NcuRun& run : runs) {
      if (!run.doubt.empty()) notice("{}: {}", run.kernel, run.doubt);
      if (is_dry_run_) fmt::print("{}\n", printable(as_typed(run.words)));
    }
    if (is_dry_run_) return;
    check_writable(path_, overwrite_);
    for (const NcuRun& run : runs) check_writable(run.report, overwrite_);

    try {
      for (size_t i = 0; i < runs.size(); ++i) {
        notice("run {} of {}, for {}: {}", i + 1, runs.size(), runs[i].kernel,
               as_typed(runs[i].words));
        measure(runs[i]);
      }
    } catch (const Error&) {
      if (!csv_.empty()) write_result_file(path_, csv_, overwrite_);
      throw;
    }
    if (csv_.empty())
      fail("ncu measured no kernel; the program must launch what it did in the trace");
    write_result_file(path_, csv_, overwrite_);
    print_limits(trace);
  }

 private:
  std::vector<NcuRun> plan(const Trace& trace, const Words& program) const {
    const Analysis analysis(trace, input_.region_options().folded());
    const output::DiagnosisReport diagnosis(analysis);
    if (diagnosis.hot_kernels.empty()) fail("the trace has no kernels to measure");
    std::vector<NcuRun> runs;
    for (const analysis::HotKernel& kernel : diagnosis.hot_kernels) {
      if (runs.size() == limit_) break;
      const std::string name = shorten_signature(kernel.full_name(trace), 60);
      if (!kernel.ncu.line || trace.communicates(kernel.name)) {
        notice("leaving out {}: {}", name,
               kernel.ncu.line ? "It communicates, and would hang when ncu replays it alone."
                               : join(kernel.ncu.notes, " "));
        continue;
      }
      const std::string report = fmt::format(
          "{}.{}.ncu-rep", path_.substr(0, path_.size() - (path_.ends_with(".csv") ? 4 : 0)),
          runs.size() + 1);
      runs.push_back(
          {name, report,
           command_for(kernel, report, program.empty() ? program_in_trace(trace, kernel) : program),
           kernel.ncu.is_exact ? "" : kernel.ncu.notes.front()});
    }
    if (runs.empty()) fail("ncu can measure none of the hot kernels; choose others with --kernel");
    return runs;
  }

  Words command_for(const analysis::HotKernel& kernel, const std::string& report,
                    Words program) const {
    // ncu would take these for a flag, and for a file of flags.
    const auto as_path = [](const std::string& word) {
      return word.starts_with('-') || word.starts_with('@') ? "./" + word : word;
    };
    program.front() = as_path(program.front());
    if (!is_dry_run_ && contains(program.front(), "/") && !path_exists(program.front()))
      fail(
          "the program {} is not here; go to the folder where it was recorded, or end with -- "
          "PROGRAM ARGS",
          program.front());
    Words words = {"ncu"};
    append(words, kernel.ncu.options);
    // ncu expands % in this name.
    append(words,
           {"--target-processes", "all", "--export", as_path(join(split(report, '%'), "%%"))});
    if (overwrite_) words.emplace_back("--force-overwrite");
    if (kills_) append(words, {"--kill", "yes"});
    append(words, program);
    return words;
  }

  void measure(const NcuRun& run) {
    std::error_code missing;
    const auto before = std::filesystem::last_write_time(run.report, missing);
    const auto [said, status] = run_ncu(run.words);
    std::string errors = storage::ncu_errors(said);
    if (errors.empty() && status != 0)
      errors = WIFEXITED(status) ? fmt::format("it ended with status {}", WEXITSTATUS(status))
                                 : fmt::format("it was killed by signal {}", WTERMSIG(status));
    if (std::filesystem::last_write_time(run.report, missing) == before) {
      if (!errors.empty()) fail("ncu could not measure {}: {}", run.kernel, errors);
      return warn("the program did not launch {} as often as in the trace, so it has no counters",
                  run.kernel);
    }
    if (!errors.empty() && !kills_) warn("{} was measured, but then: {}", run.kernel, errors);
    const std::string text = storage::export_ncu_report(run.report);
    append(launches_, storage::parse_ncu_csv(text, run.report));
    add_rows(text);
  }

  /// With the header and units only where they change, so that other tools read the file too.
  void add_rows(std::string_view text) {
    const Words lines = filtered(
        split(text, '\n'), [](auto& line) { return !line.empty() && !line.starts_with("=="); });
    const bool is_continued = lines.size() > 2 && lines[0] + lines[1] == heading_;
    if (lines.size() > 2) heading_ = lines[0] + lines[1];
    for (size_t i = is_continued ? 2 : 0; i < lines.size(); ++i) csv_ += lines[i] + '\n';
  }

  void print_limits(Trace& trace) {
    analysis::join_counters(trace, std::move(launches_));
    for (const Diagnostic& note : trace.recordings.front().diagnostics) {
      if (note.code.starts_with("counters-")) warn("{}", note.message);
    }
    StringSink text;
    output::write_kernel_limits(trace, {.terminal_width = terminal_width(), .row_limit = 0}, text);
    fmt::print("{}", text.text());
    std::fflush(stdout);
    notice("next: gpuprof analyze --counters {} {}", shell_quote(path_), as_typed(input_.paths()));
  }

  TraceInput input_;
  std::string path_;
  bool overwrite_ = false;
  bool kills_ = false;
  bool is_dry_run_ = false;
  size_t limit_ = 3;
  std::string csv_;
  std::string heading_;
  std::vector<KernelCounters> launches_;
};

}  // namespace

int counters(Options& options, const Words& words) {
  CounterCollector collector;
  collector.declare(options);
  options.examples(
      "  gpuprof counters --dry-run run.sqlite\n  gpuprof counters --kernel gemm run.sqlite\n  "
      "gpuprof counters model.pt.trace.json -- python train.py");
  const auto dashes = std::ranges::find(words, "--");
  if (!options.parse({words.begin(), dashes})) return 0;
  if (dashes != words.end() && dashes + 1 == words.end()) fail("the program is missing after --");
  collector.run(dashes == words.end() ? Words() : Words(dashes + 1, words.end()));
  return 0;
}

}  // namespace gpuprof::cli::commands
