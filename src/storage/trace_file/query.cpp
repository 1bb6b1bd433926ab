#include "storage/trace_file/query.h"

#include <sqlite3.h>

#include "base/text/text.h"
#include "storage/trace_file/file_reader.h"
#include "storage/trace_file/query_extras.h"
#include "storage/trace_file/schema.h"

namespace gpuprof::storage {
namespace {

bool is_used_by_views(const std::string& name) {
  static const auto views = view_definitions();
  return std::ranges::any_of(views, [&](auto& view) { return contains(view.select, name); });
}

std::string labels_for(const std::string& table) {
  std::string sql;
  for (const EnumTable& labels : enum_tables()) {
    for (int id = 0; labels.table == table && id < std::ssize(labels.values); ++id)
      sql += fmt::format("INSERT INTO temp.{} (id, label) VALUES ({}, '{}');", table, id,
                         labels.label(id));
  }
  return sql;
}

/// Temporary tables and views, which hide the file's own, make up for what its version lacks.
std::string stand_ins(const SqliteFile& file) {
  const Database blank = Database::in_memory();
  blank.execute(table_definitions());
  std::string sql;
  Statement tables = blank.prepare(
      "SELECT name, replace(sql, 'CREATE TABLE', 'CREATE TEMP TABLE') FROM sqlite_master WHERE "
      "type = 'table'");
  while (tables.step()) {
    const std::string table(tables.text(0));
    if (!is_used_by_views(table)) continue;
    const std::optional<TableLayout> layout = file.layout(table);
    const auto has = [&](std::string_view name) { return holds(layout->columns, to_lower(name)); };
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

Database open_for_queries(const std::string& path,
                          const std::map<std::string, ColumnTable>& extra) {
  const SqliteFile file(path);
  read_recording(file);
  Database database = Database::open_for_reading(path);
  for (const auto& [name, table] : extra) add_temporary_table(database, name, table);
  add_percentile_functions(database);
  database.execute(stand_ins(file) + "PRAGMA query_only = ON");
  database.blame("the query failed");
  sqlite3_set_authorizer(database.handle(), allow_reading, nullptr);
  return database;
}

}  // namespace

Query::Query(const std::string& path, const std::string& sql,
             const std::map<std::string, ColumnTable>& extra)
    : database_(open_for_queries(path, extra)) {
  std::string_view rest;
  const Statement& statement = statement_.emplace(database_.prepare(sql, &rest));
  if (statement.handle() == nullptr)
    fail("the query is empty; try 'SELECT * FROM kernels LIMIT 5'");
  if (sqlite3_stmt_readonly(statement.handle()) == 0 || statement.column_count() == 0)
    fail("a query may only read; use SELECT");
  if (database_.prepare(rest).handle() != nullptr) fail("give one SQL statement at a time");
  width_ = statement.column_count();
}

std::vector<std::string> Query::columns() const {
  return mapped(IdRange<int>(width_), [this](int i) { return statement_->column_name(i); });
}

size_t Query::read_page(size_t most) {
  constexpr size_t kPageBytes = size_t{8} << 20;
  values_.clear();
  texts_ = {};
  size_t rows = 0;
  for (size_t bytes = 0; rows < most && bytes < kPageBytes && !is_done_; ++rows) {
    if ((is_done_ = !statement_->step())) break;
    for (int i = 0; i < static_cast<int>(width_); ++i) {
      Value& value = values_.emplace_back();
      switch (statement_->type(i)) {
        case SQLITE_NULL: break;
        case SQLITE_INTEGER: value = statement_->integer(i); break;
        case SQLITE_FLOAT: value = statement_->real(i); break;
        default:
          bytes +=
              value.emplace<std::string_view>(texts_[texts_.intern(statement_->text(i))]).size();
      }
      bytes += sizeof value;
    }
  }
  return rows;
}

}  // namespace gpuprof::storage
