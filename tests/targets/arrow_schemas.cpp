// Hands the kinds' Arrow schemas to Python.

#include "events/registry.h"
#include "storage/arrow/arrow_schema.h"

/// The kind's table, or null past the last kind.
extern "C" const char* export_schema(size_t number, gpuprof::storage::ArrowSchema* schema) {
  if (number >= gpuprof::kKinds.size()) return nullptr;
  const gpuprof::Kind& kind = *gpuprof::kKinds.at(number);
  *schema = gpuprof::storage::arrow_schema(kind);
  return kind.table.data();
}
