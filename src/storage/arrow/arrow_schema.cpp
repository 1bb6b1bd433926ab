#include "storage/arrow/arrow_schema.h"

#include <deque>
#include <memory>

namespace gpuprof::storage {
namespace {

/// A consumer may move a child out and release it later, so each schema owns only its own parts.
struct SchemaParts {
  std::string name;
  std::deque<ArrowSchema> inner;
  std::vector<ArrowSchema*> children;
};

void release(ArrowSchema* schema) {
  const std::unique_ptr<SchemaParts> parts(static_cast<SchemaParts*>(schema->owned));
  for (ArrowSchema& inner : parts->inner) {
    if (inner.release != nullptr) inner.release(&inner);
  }
  schema->release = nullptr;
}

ArrowSchema make_schema(const char* format, std::string_view name, bool is_nullable = false) {
  constexpr int64_t kNullable = 2;
  auto* parts = new SchemaParts{std::string(name), {}, {}};
  return {format,  parts->name.c_str(),
          nullptr, is_nullable ? kNullable : 0,
          0,       nullptr,
          nullptr, release,
          parts};
}

ArrowSchema* adopt(ArrowSchema& parent, const ArrowSchema& inner) {
  return &static_cast<SchemaParts*>(parent.owned)->inner.emplace_back(inner);
}

}  // namespace

ArrowSchema arrow_schema(const Kind& kind) {
  ArrowSchema table = make_schema("+s", kind.name);
  std::vector<ArrowSchema*>& children = static_cast<SchemaParts*>(table.owned)->children;
  for (const Field& field : kind.fields) {
    if (field.name.empty()) continue;
    // Times count from the start of the trace, so they are durations and not timestamps.
    const char* format = field.is_time() ? "tDn" : field.is_real() ? "g" : "l";
    ArrowSchema* child = adopt(table, make_schema(format, field.name, field.is_nullable));
    if (field.is_string() || !field.labels.table.empty())
      child->dictionary = adopt(*child, make_schema("u", ""));
    children.push_back(child);
  }
  table.child_count = std::ssize(children);
  table.children = children.data();
  return table;
}

}  // namespace gpuprof::storage
