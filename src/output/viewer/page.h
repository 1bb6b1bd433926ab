#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/output.h"

namespace gpuprof::output {

/// An HTML file of the viewer and numbered blocks of data, which web/blocks.js unpacks. Blocks are
/// deflated and in base64, so nothing from a trace is ever parsed as markup.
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

}  // namespace gpuprof::output
