#include "storage/trace_file/query.h"

#include <sqlite3.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "events/cuda_enums.h"
#include "storage/trace_file/read_metadata.h"
#include "storage/trace_file/schema.h"

namespace gpuprof::storage {
namespace {

bool is_used_by_views(const std::string& name) {
  const auto views = view_definitions();
  return std::any_of(views.begin(), views.end(),
                     [&](const ViewDefinition& view) { return contains(view.select, name); });
}

std::string labels_for(const std::string& table) {
  std::string sql;
  const auto add = [&](int id, std::string_view text) {
    sql += fmt::format("INSERT INTO temp.{} (id, label) VALUES ({}, '{}');", table, id, text);
  };
  for (int id = 0; table == "ENUM_CUDA_MEMCPY_OPER" && id < kCopyKindCount; ++id)
    add(id, label(to_copy_kind(id)));
  for (int id = 0; table == "ENUM_CUDA_MEM_KIND" && id < kMemoryKindCount; ++id)
    add(id, label(to_memory_kind(id)));
  return sql;
}

/// Temporary tables and views, which hide the file's own, make up for what its version lacks.
std::string stand_ins(const SqliteFile& file) {
  const Database blank = Database::in_memory();
  blank.execute(std::string(table_definitions()));
  std::string sql = "PRAGMA temp_store = MEMORY;";
  Statement tables = blank.prepare(
      "SELECT name, replace(sql, 'CREATE TABLE', 'CREATE TEMP TABLE') FROM sqlite_master WHERE "
      "type = 'table'");
  while (tables.step()) {
    const std::string table(tables.text(0));
    if (!is_used_by_views(table)) continue;
    const std::optional<TableLayout> layout = file.layout(table);
    const auto has = [&](const std::string& column) {
      return std::count(layout->columns.begin(), layout->columns.end(), to_lower(column)) > 0;
    };
    if (!layout || (table.starts_with("ENUM_") && !has("label"))) {
      sql += fmt::format("{};{}", tables.text(1), labels_for(table));
      continue;
    }
    std::string missing;
    const Statement wanted = blank.prepare("SELECT * FROM " + table);
    for (int i = 0; i < wanted.column_count(); ++i) {
      const std::string column = wanted.column_name(i);
      if (!has(column) && is_used_by_views(column)) missing += ", NULL AS " + column;
    }
    if (!missing.empty())
      sql += fmt::format("CREATE TEMP VIEW {0} AS SELECT *, rowid AS rowid{1} FROM main.{0};",
                         table, missing);
  }
  for (const ViewDefinition& view : view_definitions())
    sql += fmt::format("CREATE TEMP VIEW {} AS {};", view.name, view.select);
  return sql;
}

// The file is open read-only, but ATTACH and VACUUM INTO could still write elsewhere.
int allow_reading(void* /*unused*/, int action, const char* /*first*/, const char* /*second*/,
                  const char* /*schema*/, const char* /*view*/) {
  return action == SQLITE_ATTACH || action == SQLITE_DETACH ? SQLITE_DENY : SQLITE_OK;
}

QueryResult::Value value_of(const Statement& statement, int column) {
  switch (statement.type(column)) {
    case Statement::Type::kNull: return {};
    case Statement::Type::kInteger: return statement.integer(column);
    case Statement::Type::kReal: return statement.real(column);
    default: return std::string(statement.text(column));
  }
}

}  // namespace

QueryResult run_query(const std::string& path, const std::string& sql) {
  const SqliteFile file(path);
  read_recording(file);
  Database database = Database::open_for_reading(path);
  database.execute(stand_ins(file) + "PRAGMA query_only = ON");
  database.blame("the query failed");
  sqlite3_set_authorizer(database.handle(), allow_reading, nullptr);

  std::string_view rest;
  Statement statement = database.prepare(sql, &rest);
  if (statement.handle() == nullptr)
    fail("the query is empty; try 'SELECT * FROM kernels LIMIT 5'");
  if (sqlite3_stmt_readonly(statement.handle()) == 0 || statement.column_count() == 0)
    fail("a query may only read; use SELECT");
  if (database.prepare(rest).handle() != nullptr) fail("give one SQL statement at a time");
  QueryResult result;
  for (int i = 0; i < statement.column_count(); ++i)
    result.columns.push_back(statement.column_name(i));
  while (statement.step()) {
    for (int i = 0; i < statement.column_count(); ++i)
      result.values.push_back(value_of(statement, i));
  }
  return result;
}

}  // namespace gpuprof::storage
