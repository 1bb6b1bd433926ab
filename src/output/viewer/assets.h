#pragma once

#include <string_view>

namespace gpuprof::output {

/// A part of web/, as cmake/EmbedViewer.cmake put it together.
struct WebAsset {
  std::string_view text;
  /// Its 32 bytes.
  std::string_view sha256;
};

extern const WebAsset kViewerScript;
extern const WebAsset kViewerStyle;

}  // namespace gpuprof::output
