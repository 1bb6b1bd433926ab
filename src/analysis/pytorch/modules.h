#pragma once

#include <string>

#include "analysis/core/analysis.h"
#include "analysis/core/stretches.h"

namespace gpuprof::analysis {

enum class ModuleId : uint32_t {};

/// Forward and backward together, and the backward part of that.
struct ModuleTime {
  Nanos all{};
  Nanos backward{};

  void add(Nanos time, bool is_backward) {
    add_to(all, time);
    if (is_backward) add_to(backward, time);
  }
};

/// The calls of a module from one parent.
struct Module {
  /// kNone for the outermost.
  ModuleId parent;
  uint32_t depth;
  /// Its path, as "Net.blocks.0", or the class and number that PyTorch's profiler gives it, as
  /// "Linear_3". It belongs to the trace.
  std::string_view name;
  /// Empty if it is not known.
  std::string type;
  /// Forward calls, without those that checkpointing repeats.
  int64_t calls = 0;
  /// Without its children.
  ModuleTime host = {};
  ModuleTime gpu = {};
};

/// What a thread works on.
struct ModuleWork {
  ModuleId module = kNone<ModuleId>;
  bool is_backward = false;
};

/// A model's modules, from `--pytorch`, nsys's functions-trace or the calls that PyTorch's profiler
/// traced. The trace should have kAttribution, kRangeDetails and kPythonCall.
struct Modules {
  /// A parent comes before its children.
  IdVector<ModuleId, Module> tree;
  /// Empty if there are no modules.
  IdVector<ThreadId, std::vector<Stretch<ModuleWork>>> timelines;
  IdVector<OpId, ModuleId> of_ops;

  bool empty() const { return tree.empty(); }
  ModuleWork at(ThreadId thread, Nanos time) const;
  /// One that tells it from all others: "Net.blocks.0" or "Net_0 > Block_0".
  std::string path(ModuleId id) const;
  /// Short enough for a sentence: "Net.blocks.0" or "Block_0 > Linear_3".
  std::string title(ModuleId id) const;
};

Modules find_modules(const Analysis& analysis);

struct HeavyModule {
  ModuleId id;
  Nanos time;
  /// Starts with "the rest of" if some of the modules within it are listed apart.
  std::string title;
};

/// Up to three of the innermost modules that have a tenth of `whole`, largest first. A module
/// counts with those of its children that are not listed.
std::vector<HeavyModule> heaviest_modules(const Modules& modules,
                                          const IdVector<ModuleId, Nanos>& own, Nanos whole);

}  // namespace gpuprof::analysis
