#pragma once

#include "events/kind.h"

namespace gpuprof::storage {

/// The layout that Arrow's C data interface prescribes.
struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t child_count;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema* schema);
  void* owned;
};

/// A struct of the kind's stored columns, as a Batch holds them: 64 bits each, with strings and
/// labels as indices into dictionaries. The caller releases it.
ArrowSchema arrow_schema(const Kind& kind);

}  // namespace gpuprof::storage
