#include "storage/trace_file/schema.h"

#include <fmt/format.h>

#include <set>

#include "base/text/text.h"
#include "events/registry.h"
#include "storage/sqlite/database.h"

namespace gpuprof::storage {
namespace {

// Names, order and meaning are those of Nsight Systems' exports, except in the GPUPROF_ tables.
constexpr std::string_view kMetadataTables = R"sql(
CREATE TABLE StringIds (id INTEGER NOT NULL PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE MPI_RANKS (globalTid INTEGER NOT NULL, rank INTEGER NOT NULL);
CREATE TABLE TARGET_INFO_GPU_METRICS (
  typeId INTEGER NOT NULL, sourceId INTEGER NOT NULL, typeName TEXT NOT NULL,
  metricId INTEGER NOT NULL, metricName TEXT NOT NULL);
CREATE TABLE PROCESSES (globalPid INTEGER, pid INTEGER, name TEXT);
CREATE TABLE ThreadNames (nameId INTEGER NOT NULL, priority INTEGER, globalTid INTEGER);
CREATE TABLE TARGET_INFO_GPU (
  vmId INTEGER NOT NULL, id INTEGER NOT NULL, name TEXT, busLocation TEXT, l2CacheSize INTEGER,
  totalMemory INTEGER, memoryBandwidth INTEGER, clockRate INTEGER, smCount INTEGER, uuid TEXT,
  cuDevice INTEGER, computeMajor INTEGER, computeMinor INTEGER, maxShmemPerSm INTEGER,
  maxRegistersPerSm INTEGER, maxWarpsPerSm INTEGER, maxBlocksPerSm INTEGER);
CREATE TABLE TARGET_INFO_CUDA_DEVICE (
  gpuId INTEGER, cudaId INTEGER NOT NULL, pid INTEGER NOT NULL, uuid TEXT,
  numMultiprocessors INTEGER);
CREATE TABLE TARGET_INFO_NVTX_CUDA_STREAM (
  name TEXT NOT NULL, hwId INTEGER NOT NULL, vmId INTEGER NOT NULL, processId INTEGER NOT NULL,
  deviceId INTEGER NOT NULL, contextId INTEGER NOT NULL, streamId INTEGER NOT NULL);
CREATE TABLE TARGET_INFO_SESSION_START_TIME (
  utcEpochNs INTEGER, utcTime TEXT, localTime TEXT, systemClockNs INTEGER);
CREATE TABLE ANALYSIS_DETAILS (
  globalVid INTEGER NOT NULL, duration INTEGER NOT NULL, startTime INTEGER NOT NULL,
  stopTime INTEGER NOT NULL);
CREATE TABLE META_DATA_EXPORT (name TEXT NOT NULL, value TEXT);
CREATE TABLE GPUPROF_META (name TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE GPUPROF_ENVIRONMENT (name TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE GPUPROF_PROCESSES (
  globalPid INTEGER NOT NULL, parentPid INTEGER, start INTEGER, end INTEGER,
  cutOff INTEGER NOT NULL, rank INTEGER, cuptiPath TEXT, cuptiVersion INTEGER);
CREATE TABLE GPUPROF_DEVICES (
  globalPid INTEGER NOT NULL, deviceId INTEGER NOT NULL, gpuId INTEGER NOT NULL);
CREATE TABLE GPUPROF_DIAGNOSTICS (
  severity TEXT NOT NULL, code TEXT NOT NULL, count INTEGER NOT NULL, pid INTEGER,
  message TEXT NOT NULL);
CREATE TABLE GPUPROF_PARTIAL_RANGES (
  rangeRow INTEGER NOT NULL PRIMARY KEY, leftOpen INTEGER NOT NULL,
  clippedAtStart INTEGER NOT NULL, clippedAtEnd INTEGER NOT NULL);
CREATE TABLE GPUPROF_TOPOLOGY (
  fromIndex INTEGER NOT NULL, toIndex INTEGER NOT NULL, fromUuid TEXT, toUuid TEXT, connection TEXT,
  p2pRead TEXT, p2pWrite TEXT);
)sql";

std::string column_definition(const Field& field, std::string_view name, bool is_extra) {
  // A reader knows nothing else of an extra column.
  const bool is_reference = is_extra && field.is_string() && field.storage == Storage::kInteger;
  return fmt::format("{} {}{}{}{}", name,
                     field.storage == Storage::kText   ? "TEXT"
                     : field.storage == Storage::kReal ? "REAL"
                                                       : "INTEGER",
                     field.is_nullable ? "" : " NOT NULL",
                     field.is_primary_key ? " PRIMARY KEY" : "",
                     is_reference ? " REFERENCES StringIds" : "");
}

/// "eventSyncId" gives "event_sync_id".
std::string snake_case(std::string_view name) {
  std::string words;
  for (const char letter : name)
    letter >= 'A' && letter <= 'Z' ? words.append("_").push_back(letter) : words.push_back(letter);
  return to_lower(words);
}

/// A field's text if it has one, and else its number.
std::string value_sql(const Field& field) {
  if (!field.labels.table.empty())
    return fmt::format("(SELECT label FROM {} WHERE id = e.{})", field.labels.table, field.name);
  if (field.is_string() && field.storage == Storage::kInteger)
    return fmt::format("(SELECT value FROM StringIds WHERE id = e.{})", field.name);
  return field.hides_blank ? fmt::format("nullif({}, {})", field.name, field.blank)
                           : std::string(field.name);
}

std::string default_view(const Kind& kind) {
  std::vector<std::string> columns;
  const auto add = [&](Role role, std::string_view sql) {
    if (kind.has(role))
      columns.push_back(fmt::format(fmt::runtime(sql), kind.fields[kind.find(role)].name));
  };
  add(Role::kStart, kind.is_instant() ? "{} AS time" : "start, end, end - start AS duration");
  if (const size_t name =
          kind.naming.column.empty() ? kind.find(Role::kString) : kind.find(kind.naming.column);
      name != Kind::kNoField)
    columns.push_back(value_sql(kind.fields[name]) + " AS name");
  for (const Field& field : kind.fields) {
    if (!field.argument.empty() && field.role != Role::kCorrelation)
      columns.push_back(value_sql(field) + " AS " + snake_case(field.argument));
  }
  const Role owner = kind.has(Role::kThread) ? Role::kThread : Role::kProcess;
  add(owner, "{} >> 24 & 16777215 AS pid");
  add(Role::kThread, "{} & 16777215 AS tid");
  add(Role::kDevice, "nullif({}, 4294967295) AS device");
  add(Role::kStream, "nullif({}, 4294967295) AS stream");
  add(owner, "{} >> 24 << 24 AS process");
  add(Role::kCorrelation, "{} AS correlation");
  return fmt::format("SELECT {} FROM {} e", join(columns, ", "), kind.table);
}

}  // namespace

std::string table_definitions(const ExtraFields& extra) {
  std::string sql(kMetadataTables);
  std::set<std::string_view> made;
  for (const Kind* kind : kKinds) {
    if (!made.insert(kind->table).second) continue;
    std::vector<std::string> columns;
    for (const Field& field : kind->fields) {
      if (!field.name.empty()) columns.push_back(column_definition(field, field.name, false));
    }
    sql += fmt::format("CREATE TABLE {} ({});", kind->table, join(columns, ", "));
  }
  for (const EnumTable& labels : enum_tables())
    sql += fmt::format("CREATE TABLE {} (id INTEGER NOT NULL PRIMARY KEY, name TEXT, label TEXT);",
                       labels.table);
  for (const auto& [table, fields] : extra) {
    // Merged files may give one name to columns of different types.
    std::set<std::string> taken;
    for (const Field& field : fields) {
      std::string name(field.name);
      while (!taken.insert(to_lower(name)).second) name += '_';
      sql += fmt::format("ALTER TABLE {} ADD {};", table,
                         column_definition(field, quote_identifier(name), true));
    }
  }
  return sql;
}

std::vector<EnumTable> enum_tables() {
  std::vector<EnumTable> tables;
  for (const Kind* kind : kKinds) {
    for (const Field& field : kind->fields) {
      const std::string_view name = field.labels.table;
      if (!name.empty() && std::ranges::count(tables, name, &EnumTable::table) == 0)
        tables.push_back(field.labels);
    }
  }
  return tables;
}

std::vector<ViewDefinition> view_definitions() {
  return mapped(filtered(kKinds, [](auto* kind) { return !kind->view.empty(); }), [](auto* kind) {
    return ViewDefinition{
        kind->name, kind->view == kDefaultView ? default_view(*kind) : std::string(kind->view)};
  });
}

}  // namespace gpuprof::storage
