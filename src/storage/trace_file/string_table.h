#pragma once

#include "base/containers/string_pool.h"
#include "storage/sqlite/table_scan.h"

namespace gpuprof::storage {

/// From a file's string ids to a pool's.
class StringTable {
 public:
  StringTable(const SqliteFile& file, std::string_view table, std::string_view id_column,
              StringPool& pool) {
    TableScan scan(file, table);
    const ColumnCursor id = scan.required(id_column);
    const ColumnCursor value = scan.required("value");
    while (scan.next()) {
      if (!value.is_null())
        ids_[id.integer()] =
            value.is_text() ? pool.intern(value.text()) : pool.intern(value.string());
    }
  }

  const StringId* find(int64_t id) const { return ids_.find(id); }
  StringId operator[](int64_t id) const {
    const StringId* found = ids_.find(id);
    return found != nullptr ? *found : StringId{};
  }

 private:
  DenseMap<int64_t, StringId> ids_;
};

}  // namespace gpuprof::storage
