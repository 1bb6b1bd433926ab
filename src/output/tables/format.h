#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/system/output.h"
#include "output/tables/table.h"

namespace gpuprof::output {

enum class Format { kColumn, kCsv, kTsv, kJson, kMarkdown };

Format parse_format(std::string_view name);
std::string_view file_extension(Format format);

struct TimeUnit {
  std::string_view name = "ns";
  double nanoseconds = 1;
  int places = 1;
};

TimeUnit parse_time_unit(std::string_view name);

struct FormatOptions {
  Format format = Format::kColumn;
  /// Without it, machines get nanoseconds and people a unit that suits each value.
  std::optional<TimeUnit> time_unit = std::nullopt;
  /// Set when writing to a terminal.
  std::optional<size_t> terminal_width = std::nullopt;
  /// Zero for no limit. Without it, only the column format on a terminal has one.
  std::optional<size_t> row_limit = std::nullopt;

  /// The row limit, or else `usual`, with SIZE_MAX for no limit.
  size_t max_rows(size_t usual = 0) const {
    const size_t limit = row_limit.value_or(usual);
    return limit == 0 ? SIZE_MAX : limit;
  }
};

struct NamedTable {
  std::string name;
  std::string title;
  Table table;
};

void write_tables(std::span<const NamedTable> tables, const FormatOptions& options, Sink& sink);

/// The format for people: aligned, in handy units, and no wider than the terminal.
void write_columns(const Table& table, const FormatOptions& options, Sink& sink);

/// Markdown for a pull request: the columns for people, in handy units, with C++ names shortened.
void write_readable_markdown(const Table& table, size_t max_rows, Sink& sink);

/// The header and the value that machine formats give, shared with the public API.
std::string machine_header(const Column& column, const TimeUnit& unit);
void append_machine_number(std::string& out, const Cell& cell, ColumnType type,
                           const TimeUnit& unit);

}  // namespace gpuprof::output
