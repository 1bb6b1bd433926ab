#include "model/tables/column_table.h"

#include "base/containers/string_pool.h"
#include "base/text/utf8.h"

namespace gpuprof {

ColumnTexts::ColumnTexts(const ColumnTable::Column& column, size_t row_count) {
  std::array<int64_t, 4096> block{};
  StringPool seen;
  DenseIndex<StringId> distinct;
  for (size_t first = 0; first < row_count; first += block.size()) {
    const std::span keys = std::span(block).first(std::min(block.size(), row_count - first));
    column.fill(first, keys);
    for (const int64_t key : keys) {
      if (key == ColumnTable::kNull) continue;
      if (key >= std::ssize(places)) places.resize(key + 1, -1);
      if (places[key] >= 0) continue;
      std::string text = repair_utf8(column.text_of(key));
      places[key] = static_cast<int32_t>(distinct.insert(seen.intern(text)));
      if (distinct.size() > texts.size()) texts.push_back(std::move(text));
    }
  }
}

}  // namespace gpuprof
