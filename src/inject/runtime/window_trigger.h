#pragma once

#include "inject/runtime/process.h"

namespace gpuprof::collector {

/// True if this call opened a capture window, and its counterpart should close it.
inline bool fire_trigger() {
  spool::Header& header = *attachment.header;
  const bool is_armed =
      header.edges.is_disarmed == 0 && header.edges.published / 2 < settings().trigger_limit;
  if (!is_armed || !spool::switch_window(header, true) || !settings().trigger_closes_window)
    return false;
  if (settings().trigger == spool::Trigger::kNvtx)
    header.edges.opener = shielded([] { return current_process().slot().identity.serial; });
  return true;
}

inline void release_trigger() {
  if (settings().trigger_closes_window) spool::switch_window(*attachment.header, false);
}

}  // namespace gpuprof::collector
