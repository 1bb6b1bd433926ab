#pragma once

#include "collector/process.h"

namespace gpuprof::collector {

/// True if this call opened a capture window, and its counterpart should close it.
inline bool fire_trigger() {
  spool::Header& header = *attachment.header;
  const bool has_windows_left = header.edges.published / 2 < settings().trigger_limit;
  return has_windows_left && spool::switch_window(header, true) && settings().trigger_closes_window;
}

inline void release_trigger() {
  if (settings().trigger_closes_window) spool::switch_window(*attachment.header, false);
}

}  // namespace gpuprof::collector
