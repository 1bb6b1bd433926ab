#include "storage/sqlite/database.h"

#include <sqlite3.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuprof::storage {

Statement::Statement(const Database& database, sqlite3_stmt* handle)
    : database_(&database), handle_(handle, sqlite3_finalize) {}

bool Statement::step() {
  const int status = sqlite3_step(handle());
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_->fail_with_last_error();
  return status == SQLITE_ROW;
}

int Statement::column_count() const { return sqlite3_column_count(handle()); }
std::string Statement::column_name(int column) const {
  return sqlite3_column_name(handle(), column);
}
int64_t Statement::integer(int column) const { return sqlite3_column_int64(handle(), column); }
double Statement::real(int column) const { return sqlite3_column_double(handle(), column); }

int Statement::type(int column) const { return sqlite3_column_type(handle(), column); }

std::string_view Statement::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(handle(), column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(handle(), column))};
}

Database::Database(const std::string& uri, int flags, std::string subject)
    : handle_(nullptr, sqlite3_close_v2), subject_(std::move(subject)) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(uri.c_str(), &opened,
                                     flags | SQLITE_OPEN_URI | SQLITE_OPEN_FULLMUTEX, nullptr);
  handle_.reset(opened);
  if (status != SQLITE_OK) fail_with_last_error();
  // Traces come from anywhere.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
}

bool Database::has_pending_changes(const std::string& path) {
  const auto has_content = [](const std::string& side_file) {
    struct stat status {};
    return stat(side_file.c_str(), &status) == 0 && status.st_size > 0;
  };
  // They lie beside the file itself, not beside a link to it.
  std::error_code ignored;
  const std::string real_path = std::filesystem::canonical(path, ignored);
  return has_content(real_path + "-wal") || has_content(real_path + "-journal");
}

Database Database::open_for_reading(const std::string& path) {
  std::string uri = "file://";
  for (const char c : absolute_path(path)) {
    uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02X}", int{c}) : std::string(1, c);
  }
  if (!has_pending_changes(path)) uri += "?immutable=1";
  return {uri, SQLITE_OPEN_READONLY, "cannot read " + path};
}

Database Database::open_for_writing(const std::string& path) {
  return {absolute_path(path), SQLITE_OPEN_READWRITE, path};
}

Database Database::in_memory() { return {":memory:", SQLITE_OPEN_READWRITE, "SQLite failed"}; }

void Database::execute(const std::string& sql) const {
  if (sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    fail_with_last_error();
}

Statement Database::prepare(std::string_view sql, std::string_view* rest) const {
  sqlite3_stmt* compiled = nullptr;
  const char* tail = nullptr;
  if (sqlite3_prepare_v2(handle(), sql.data(), static_cast<int>(sql.size()), &compiled, &tail) !=
      SQLITE_OK) {
    fail_with_last_error();
  }
  if (rest != nullptr) *rest = sql.substr(tail - sql.data());
  return {*this, compiled};
}

std::string Database::image() const {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(handle(), "main", &size, 0), sqlite3_free);
  if (!bytes) fail_with_last_error();
  return {reinterpret_cast<const char*>(bytes.get()), static_cast<size_t>(size)};
}

void Database::fail_with_last_error() const {
  fail("{}: {}", subject_,
       sqlite3_errcode(handle()) == SQLITE_INTERRUPT
           ? "a view in place of a table takes too long; make it a table with CREATE TABLE ... AS"
           : sqlite3_errmsg(handle()));
}

std::string quote_identifier(std::string_view name) {
  std::string out = "\"";
  for (const char c : name) out.append(c == '"' ? 2 : 1, c);
  return out + '"';
}

}  // namespace gpuprof::storage
