#pragma once

#include "analysis/diagnosis/origin.h"

namespace gpuprof::analysis {

/// What the slow instances of a range do that the typical ones do not.
struct TailContrast {
  /// As "50.1 ms more in reload (server.py:12)". Several may be views of the same time.
  std::vector<std::string> differences = {};
  /// The most telling of those that explain over half, as "reload (server.py:12)". Or empty.
  std::string cause = {};
  std::vector<Origin::Line> lines = {};
};

/// Neither list may be empty.
TailContrast contrast_instances(const Analysis& analysis, const std::vector<Range>& slow,
                                const std::vector<Range>& typical);

}  // namespace gpuprof::analysis
