// The elapsed time of a comparison, and its causes, in words.
#pragma once

#include "analysis/compare/comparison.h"

namespace gpuprof::output {

/// "+1.20 ms"
std::string signed_duration(double nanoseconds);

/// "a step went from 16.7 ms to 19.4 ms (+16.0%)"
std::string describe_elapsed(const analysis::ElapsedChange& elapsed);

/// One sentence: slower, faster or the same, and by how much.
std::string elapsed_headline(const analysis::ElapsedChange& elapsed);

/// What was measured, how surely, and what that leaves out.
std::vector<std::string> elapsed_notes(const analysis::ElapsedChange& elapsed);

/// The repeats leave room for both no change and a large one.
bool is_too_noisy(const analysis::ElapsedChange& elapsed);

enum class Spelling : uint8_t { kFull, kShort };

/// The parts that its name gives are nearly all of it.
bool is_all_named(const analysis::Cause& cause);

/// "idle, host working in step # > load"
std::string cause_name(const analysis::Cause& cause, Spelling spelling);
std::string part_name(const analysis::Cause& cause, const analysis::Cause::Part& part,
                      Spelling spelling);
std::string component_name(const analysis::Component& whole);

struct CauseLine {
  std::string name;
  int64_t change = 0;
  /// Null on the last line, if that is for the causes that are left.
  const analysis::Cause* cause = nullptr;
};

/// Up to `most` causes that matter, and one line for the rest, so that they still add up.
std::vector<CauseLine> main_causes(const analysis::ElapsedChange& elapsed, size_t most);

/// The last parts of a region's path, which say the most.
std::string shorten_path(std::string_view path, size_t width);

}  // namespace gpuprof::output
