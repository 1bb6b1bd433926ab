#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/compare/comparison.h"
#include "output/tables/table.h"
#include "output/timeline/formats.h"

namespace gpuprof::output {

/// An HTML file of the viewer and numbered blocks of data, which web/data/blocks.js unpacks. Blocks
/// are deflated and in base64, so nothing from a trace is ever parsed as markup.
class Page {
 public:
  using MakeBlock = std::function<std::string()>;

  /// Returns the block's number. `make` runs during write(), on any core.
  size_t add_block(MakeBlock make);

  /// `contents` is the JSON that the viewer starts from.
  void write(const std::string& contents, Sink& sink) const;

 private:
  std::vector<MakeBlock> blocks_;
};

/// A part of web/, as cmake/EmbedViewer.cmake put it together.
struct WebAsset {
  std::string_view text;
  /// Its 32 bytes.
  std::string_view sha256;
};

extern const WebAsset kViewerScript;
extern const WebAsset kViewerStyle;

/// A table with its column types, for web/widgets/table.js.
nlohmann::ordered_json page_table(const Table& table);

/// Whole numbers as varints. Values of a kind go in one column, where they deflate best.
class NumberColumn {
 public:
  void add(uint64_t value) {
    for (; value >= 128; value >>= 7) bytes_ += static_cast<char>(value | 128);
    bytes_ += static_cast<char>(value);
  }

  /// Adds the step from `previous`, with its sign in the lowest bit, and moves `previous` on.
  void add_step(int64_t& previous, int64_t value) {
    const uint64_t step = static_cast<uint64_t>(value) - std::exchange(previous, value);
    add(static_cast<int64_t>(step) < 0 ? ~(step << 1) : step << 1);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

void warn_if_page_is_large(uint64_t size);

/// One HTML file with the overview, timeline and tables. `analysis` should fold numbered names.
void write_trace_page(const Analysis& analysis, const ExportOptions& options, Sink& sink);

/// `failures` are those of the gate, if there is one.
void write_comparison_page(const analysis::Comparison& comparison,
                           const std::vector<std::string>& failures, Sink& sink);

}  // namespace gpuprof::output
