#pragma once

// How the reader learns that a writer has gone, so that it can take its room back.

#include <cstdint>

#include "inject/spool/layout.h"

namespace gpuprof::spool {

/// For a process whose pid means nothing to the reader. Locks a byte of the spool's file until the
/// process ends or calls exec, without keeping a descriptor. False if that cannot be done.
bool take_life_lock(const char* spool_path, uint32_t serial);

/// `spool_descriptor` is the spool's file, or negative. In doubt, the process lives.
bool is_gone(const ProcessIdentity& identity, int spool_descriptor = -1);

/// True if `later` can exist only because `earlier` has called exec or ended.
bool replaces(const ProcessIdentity& later, const ProcessIdentity& earlier);

}  // namespace gpuprof::spool
