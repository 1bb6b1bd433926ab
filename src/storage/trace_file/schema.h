#pragma once

#include <map>
#include <string>
#include <vector>

#include "events/kind.h"

namespace gpuprof::storage {

/// Rises when a release could not read the files of the next. docs/trace-format.md has the rules.
inline constexpr int kFormatVersion = 1;

/// How GPUPROF_DIAGNOSTICS spells each Severity.
inline constexpr auto kSeverityNames = std::to_array<std::string_view>({"info", "warning", "loss"});

/// Columns to add to those that gpuprof declares, by table.
using ExtraFields = std::map<std::string_view, std::vector<Field>>;

/// The CREATE TABLE statements of an empty trace.
std::string table_definitions(const ExtraFields& extra = {});

/// The columns of TARGET_INFO_GPU that a Gpu keeps among its properties, and any trace has.
inline constexpr auto kGpuProperties = std::to_array<std::string_view>(
    {"busLocation", "l2CacheSize", "memoryBandwidth", "clockRate", "cuDevice", "maxShmemPerSm",
     "maxRegistersPerSm", "maxWarpsPerSm", "maxBlocksPerSm"});

/// Those that any field is labelled with.
std::vector<EnumTable> enum_tables();

struct ViewDefinition {
  std::string_view name;
  std::string select;
};
std::vector<ViewDefinition> view_definitions();

}  // namespace gpuprof::storage
