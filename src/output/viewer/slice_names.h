#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "analysis/diagnosis/idle.h"
#include "output/timeline/timeline.h"

namespace gpuprof::output {

/// Numbers what the page's slices are called, so that each slice needs only the number.
class SliceNames {
 public:
  explicit SliceNames(const Analysis& analysis) : analysis_(analysis) {}

  uint32_t of_slice(const Slice& slice);
  uint32_t of_idle(const analysis::IdleStretch& stretch);
  /// `kind` is one of kBusyKinds.
  uint32_t of_busy(std::string_view kind) { return add("busy", kind, kind); }

  nlohmann::ordered_json json() const;

 private:
  /// All in texts_.
  struct Name {
    StringId category;
    StringId text;
    /// What decides the colour: a kind of work, a class of kernel, an idle cause or a region's
    /// name.
    StringId family;
  };

  uint32_t add(std::string_view category, std::string_view text, std::string_view family);

  const Analysis& analysis_;
  StringPool texts_;
  DenseIndex<Name> names_;
  DenseMap<std::array<uint32_t, 2>, uint32_t> of_slices_;
  DenseMap<std::array<uint32_t, 3>, uint32_t> of_stretches_;
};

/// A kernel's name, short enough for a slice or a cell.
std::string short_signature(std::string_view name);

}  // namespace gpuprof::output
