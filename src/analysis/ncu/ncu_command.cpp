#include "analysis/ncu/ncu_command.h"

#include "analysis/ncu/launch_order.h"
#include "base/text/text.h"
#include "model/secrets/secrets.h"

namespace gpuprof::analysis {
namespace {

/// A kernel's symbol if the trace has it, and otherwise its demangled name.
StringId exact_name(const Trace& trace, const GpuOp& op) {
  const StringId mangled = trace.kernels[op.row].mangled_name;
  return mangled != StringId{} ? mangled : op.name;
}

/// The name of an extern "C" kernel is its symbol too.
bool is_symbol(std::string_view name) { return !contains_any(name, {"(", "<", ":"}); }

class NcuCommandMaker {
 public:
  NcuCommandMaker(const Trace& trace, std::span<const OpId> launches)
      : trace_(trace), whole_(trace.whole != nullptr ? *trace.whole : trace), order_(whole_) {
    for (const OpId id : launches) matches_[exact_name(trace, trace.ops[id])];
    DenseIndex<StringId> names;
    for (const OpId id : whole_.ops.ids()) {
      const GpuOp& op = whole_.ops[id];
      if (op.kind != OpKind::kKernel) continue;
      const StringId name = exact_name(whole_, op);
      names.insert(name);
      if (std::vector<OpId>* matches = find_value(matches_, name)) matches->push_back(id);
    }
    for (const StringId name : names.keys()) {
      if (!is_symbol(whole_.strings[name]))
        ++names_by_regex_[signature_regex(whole_.strings[name])];
    }
  }

  NcuCommand make(const GpuOp& op) const {
    const std::string_view name = trace_.strings[op.name];
    if (name.empty() || name == "[unknown]") return {{}, false, {"The kernel's name was lost."}};
    if (waits_for_other_gpus(name))
      return {{},
              false,
              {"By its name, it waits for kernels on other GPUs. ncu replays a kernel alone, so it "
               "would hang."}};

    LaunchPlace place = order_.place_of(op, matches_.at(exact_name(trace_, op)));
    if (trace_.parent_threads && trace_.whole == nullptr)
      place.doubts.emplace_back("Launches outside the selection were not counted.");
    std::vector<std::string> words = {"ncu", "--set", "full"};
    if (place.counts_from_profiler_start) {
      append(words, {"--profile-from-start", "off"});
    } else if (place.stops_profiler) {
      words.emplace_back("--disable-profiler-start-stop");
    }
    add_name_filter(trace_.strings[exact_name(trace_, op)], words);
    append(words, {"--launch-skip", std::to_string(place.earlier_launches), "--launch-count", "1"});

    NcuCommand command{{}, place.doubts.empty(), {}, {words.begin() + 1, words.end()}};
    if (!command.is_exact)
      command.notes.push_back("This picks the right kernel, but perhaps another launch of it. " +
                              join(place.doubts, " "));
    add_program(trace_.processes[trace_.process_id(op)], words, command.notes);
    command.line = join(mapped(words, shell_quote), " ");
    return command;
  }

 private:
  /// By default ncu compares the function's bare name, which a template's instances share.
  void add_name_filter(std::string_view name, std::vector<std::string>& words) const {
    if (is_symbol(name)) {
      append(words, {"--kernel-name-base", "mangled", fmt::format("--kernel-name={}", name)});
      return;
    }
    std::string regex = signature_regex(name);
    if (names_by_regex_.at(regex) > 1) regex = signature_regex(name, true);
    // Renaming would shorten the names that are compared.
    append(words, {"--rename-kernels", "off", "--kernel-name-base", "demangled",
                   "--kernel-name=regex:" + regex});
  }

  /// The stored command is split and quoted again, since a file can hold anything.
  void add_program(const Process& process, std::vector<std::string>& words,
                   std::vector<std::string>& notes) const {
    const Recording& recording = trace_.recordings[process.recording];
    std::vector<std::string> program = split_shell_words(recording.command);
    if (program.empty()) {
      program = {"PROGRAM"};
      notes.emplace_back("Put your command in place of PROGRAM.");
    }
    if (program.front().starts_with('-')) program.front().insert(0, "./");
    append(words, program);
    if (contains(recording.command, kRedacted))
      notes.push_back(
          fmt::format("The trace keeps no secrets: put the value back in place of {}.", kRedacted));
    if (recording.rank)
      notes.push_back(fmt::format(
          "This is for rank {}: start it through the job's launcher, beside the other ranks.",
          *recording.rank));
  }

  const Trace& trace_;
  const Trace& whole_;
  const LaunchOrder order_;
  std::map<StringId, std::vector<OpId>> matches_;
  std::map<std::string, size_t> names_by_regex_;
};

}  // namespace

std::vector<NcuCommand> ncu_commands(const Trace& trace, std::span<const OpId> launches) {
  const NcuCommandMaker maker(trace, launches);
  return mapped(launches, [&](OpId id) { return maker.make(trace.ops[id]); });
}

}  // namespace gpuprof::analysis
