#pragma once

// Readers of the large tables. They run at the same time, so each numbers the threads or streams
// that it meets by itself, and read_trace() then renumbers them.

#include <map>

#include "base/dense_index.h"
#include "model/trace.h"
#include "storage/sqlite/sqlite_file.h"
#include "storage/sqlite/table_scan.h"
#include "storage/trace_file/schema.h"

namespace gpuprof::storage {

/// From the file's string ids to the pool's.
class StringTable {
 public:
  StringTable(const SqliteFile& file, std::string_view table, std::string_view id_column,
              StringPool& pool);

  StringId operator[](int64_t id) const {
    const StringId* found = ids_.find(id);
    return found != nullptr ? *found : StringId{};
  }

 private:
  DenseMap<int64_t, StringId> ids_;
};

/// The columns that nsys and nvprof both have for a kernel's geometry and resources.
class KernelShapeFields {
 public:
  explicit KernelShapeFields(TableScan& scan) : scan_(scan) {}

  Kernel read() const {
    return {{},
            {},
            {grid_[0].u32(), grid_[1].u32(), grid_[2].u32()},
            {block_[0].u32(), block_[1].u32(), block_[2].u32()},
            registers_.u32(),
            static_shared_.u32(),
            dynamic_shared_.u32(),
            graph_.u32(),
            static_cast<uint64_t>(graph_node_.integer())};
  }

 private:
  TableScan& scan_;
  std::array<Field, 3> grid_ = {scan_["gridX"], scan_["gridY"], scan_["gridZ"]};
  std::array<Field, 3> block_ = {scan_["blockX"], scan_["blockY"], scan_["blockZ"]};
  Field registers_ = scan_["registersPerThread"];
  Field static_shared_ = scan_["staticSharedMemory"];
  Field dynamic_shared_ = scan_["dynamicSharedMemory"];
  Field graph_ = scan_["graphId"];
  Field graph_node_ = scan_["graphNodeId"];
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

void read_calls(const SqliteFile& file, std::string_view table, const StringTable& strings,
                TableScope& scope, std::vector<Call>& calls);

/// Fills ops, kernels, transfers and syncs. Leaves the names of all but kernels blank.
void read_gpu_ops(const SqliteFile& file, Parts parts, const StringTable& strings,
                  TableScope& scope, Trace& trace);

/// Fills ranges, marks and range_details, and adds to the string pool. Ranges without an end get
/// kLeftOpen and no length. Gives the names that NVTX gave to threads.
std::map<GlobalId, StringId> read_ranges(const SqliteFile& file, Parts parts,
                                         const StringTable& strings, TableScope& scope,
                                         Trace& trace);

}  // namespace gpuprof::storage
