#pragma once

// Readers of the large tables. They run at the same time, so each numbers the threads or streams
// that it meets by itself, and read_trace() then renumbers them.

#include <map>

#include "base/dense_index.h"
#include "store/schema.h"
#include "store/sqlite_file.h"
#include "trace/trace.h"

namespace gpuprof {

/// From the file's string ids to the pool's.
class StringTable {
 public:
  StringTable(const SqliteFile& file, std::string_view table, std::string_view id_column, StringPool& pool);

  StringId operator[](int64_t id) const {
    const StringId* found = ids_.find(id);
    return found != nullptr ? *found : StringId{};
  }

 private:
  DenseMap<int64_t, StringId> ids_;
};

/// What rows without a globalPid or globalTid are filed under.
inline constexpr GlobalId kUnknownProcess{-1 & ~kIdMask};

struct StreamKey {
  GlobalId process;
  uint32_t device;
  uint32_t context;
  uint32_t green_context;
  uint32_t number;
  bool operator==(const StreamKey&) const = default;
};

struct TableScope {
  DenseIndex<GlobalId> threads;
  DenseIndex<StreamKey> streams;
  /// Rows that end before they start, or at an impossible time.
  uint64_t bad_rows = 0;
};

void read_calls(const SqliteFile& file, std::string_view table, const StringTable& strings, TableScope& scope, std::vector<Call>& calls);

/// Fills ops, kernels and transfers. Leaves the names of all but kernels blank.
void read_gpu_ops(const SqliteFile& file, Parts parts, const StringTable& strings, TableScope& scope, Trace& trace);

/// Fills ranges, marks and range_details, and adds to the string pool. Ranges without an end get
/// kLeftOpen and no length. Gives the names that NVTX gave to threads.
std::map<GlobalId, StringId> read_ranges(const SqliteFile& file, Parts parts, const StringTable& strings, TableScope& scope, Trace& trace);

}  // namespace gpuprof
