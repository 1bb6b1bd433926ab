#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace gpuprof::storage {

class Database;

class Statement {
 public:
  /// False after the last row.
  bool step();

  int column_count() const;
  std::string column_name(int column) const;
  /// SQLITE_NULL, SQLITE_INTEGER and so on.
  int type(int column) const;
  int64_t integer(int column) const;
  double real(int column) const;
  /// Valid until the next step.
  std::string_view text(int column) const;

  sqlite3_stmt* handle() const { return handle_.get(); }

 private:
  friend class Database;
  Statement(const Database& database, sqlite3_stmt* handle);

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

/// A connection. Every failure throws an Error that names the file.
class Database {
 public:
  /// Takes no locks and makes no side files unless a journal or log shows that another program
  /// has changes pending, so read-only folders work.
  static Database open_for_reading(const std::string& path);
  static Database open_for_writing(const std::string& path);
  static Database in_memory();
  static bool has_pending_changes(const std::string& path);

  void execute(const std::string& sql) const;

  /// Compiles the first statement. `rest`, if given, receives the text after it.
  Statement prepare(std::string_view sql, std::string_view* rest = nullptr) const;

  /// The bytes that the database would have as a file.
  std::string image() const;

  /// From here on, errors are blamed on `subject` and not on the file.
  void blame(std::string subject) { subject_ = std::move(subject); }
  [[noreturn]] void fail_with_last_error() const;

  sqlite3* handle() const { return handle_.get(); }

 private:
  Database(const std::string& uri, int flags, std::string subject);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::string subject_;
};

std::string quote_identifier(std::string_view name);

}  // namespace gpuprof::storage
