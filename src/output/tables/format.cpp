#include "output/tables/format.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::output {
namespace {

struct FormatName {
  Format format;
  std::string_view name;
  std::string_view extension;
};

constexpr auto kFormats = std::to_array<FormatName>({
    {Format::kColumn, "column", "txt"},
    {Format::kCsv, "csv", "csv"},
    {Format::kTsv, "tsv", "tsv"},
    {Format::kJson, "json", "json"},
    {Format::kMarkdown, "markdown", "md"},
    {Format::kColumn, "table", "txt"},
    {Format::kMarkdown, "md", "md"},
});

/// A spreadsheet would run it as a formula.
bool looks_like_formula(std::string_view text, ColumnType type) {
  if (text.empty() || !contains("=+-@\t\r", text.substr(0, 1))) return false;
  if (type != ColumnType::kDashedText) return true;
  // The dashes are nsys's indent and stay as they are, unless what follows could reach outside.
  return !text.starts_with("--") ||
         contains_any(to_lower(text), {"!", "hyperlink(", "webservice(", "import", "image(", "dde(",
                                       "call(", "rtd(", "exec("});
}

void append_delimited(std::string& out, std::string_view text, ColumnType type,
                      const FormatOptions& options) {
  std::string changed;
  if (options.terminal_width || !is_valid_utf8(text))
    text = changed = options.terminal_width ? printable(text) : repair_utf8(text);
  const char separator = options.format == Format::kTsv ? '\t' : ',';
  uint8_t special = 0;
  for (const char c : text)
    special |= static_cast<uint8_t>(c == separator || c == '"' || c == '\n' || c == '\r');
  if (special != 0) out += '"';
  if (looks_like_formula(text, type)) out += '\'';
  if (special == 0) {
    out += text;
    return;
  }
  for (size_t quote = 0; (quote = text.find('"')) != std::string_view::npos;
       text.remove_prefix(quote + 1)) {
    out.append(text.substr(0, quote + 1)) += '"';
  }
  out.append(text) += '"';
}

void append_readable_markdown(std::string& out, const Cell& cell, ColumnType type) {
  constexpr size_t kSignatureWidth = 80;
  const std::optional<double> number = number_in(cell);
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    append_markdown(out, type == ColumnType::kSignature
                             ? shorten_signature(printable(*text), kSignatureWidth)
                             : std::string(*text));
  } else if (number && type == ColumnType::kDuration) {
    out += human_duration(*number);
  } else if (number && type == ColumnType::kBytes) {
    out += human_bytes(*number);
  } else {
    append_machine_number(out, cell, type, {});
  }
}

/// Writes CSV, TSV, JSON or Markdown. Only Markdown can be for people.
class RowWriter {
 public:
  RowWriter(const Table& table, const FormatOptions& options, Audience audience)
      : table_(table),
        options_(options),
        unit_(options.time_unit.value_or(TimeUnit{})),
        is_for_people_(audience == Audience::kPeople) {
    for (size_t i = 0; i < table.columns.size(); ++i) {
      const Column& column = table.columns[i];
      if (column.audience != Audience::kAll && column.audience != audience) continue;
      std::string header;
      append_text(header, is_for_people_ ? column.name : machine_header(column, unit_),
                  ColumnType::kText);
      columns_.push_back({i, column.type, std::move(header)});
    }
  }

  void write(Sink& sink) const {
    size_t rows_left = options_.max_rows();
    size_t written = 0;
    sink.write(is_json() ? "[" : header_lines());
    for (size_t count = std::min(rows_left, table_.row_count); count > 0;
         count = table_.next_page && rows_left > 0 ? table_.next_page(rows_left) : 0) {
      sink.write_items(count, [&](size_t first, size_t last, std::string& out) {
        table_.for_each_row(first, last, [&](size_t index, const Row& row) {
          if (is_json()) out += written + index == 0 ? "\n" : ",\n";
          append_line(out,
                      [&](const Shown& column) { append_cell(out, row[column.index], column); });
        });
      });
      written += count;
      rows_left -= count;
    }
    if (is_json()) sink.write(written == 0 ? "]" : "\n]");
  }

 private:
  struct Shown {
    size_t index;
    ColumnType type;
    std::string header;
  };

  bool is_json() const { return options_.format == Format::kJson; }

  template <class AppendField>
  void append_line(std::string& out, AppendField append_field) const {
    struct Punctuation {
      std::string_view open, separator, close;
    };
    Punctuation marks{"", options_.format == Format::kTsv ? "\t" : ",", "\n"};
    if (is_json()) marks = {"  {", ", ", "}"};
    if (options_.format == Format::kMarkdown) marks = {"| ", " | ", " |\n"};
    out += marks.open;
    for (const Shown& column : columns_) {
      if (&column != columns_.data()) out += marks.separator;
      append_field(column);
    }
    out += marks.close;
  }

  std::string header_lines() const {
    std::string out;
    append_line(out, [&](const Shown& column) { out += column.header; });
    if (options_.format == Format::kMarkdown)
      append_line(out, [&](const Shown& column) { out += is_text(column.type) ? "---" : "--:"; });
    return out;
  }

  void append_text(std::string& out, std::string_view text, ColumnType type) const {
    if (is_json()) return append_json_string(out, text);
    if (options_.format == Format::kMarkdown) return append_markdown(out, text);
    append_delimited(out, text, type, options_);
  }

  void append_cell(std::string& out, const Cell& cell, const Shown& column) const {
    if (is_for_people_) return append_readable_markdown(out, cell, column.type);
    if (is_json()) out.append(column.header) += ": ";
    if (const auto* text = std::get_if<std::string_view>(&cell))
      return append_text(out, *text, column.type);
    const size_t before = out.size();
    append_machine_number(out, cell, column.type, unit_);
    if (is_json() && out.size() == before) out += "null";
  }

  const Table& table_;
  const FormatOptions& options_;
  TimeUnit unit_;
  bool is_for_people_;
  std::vector<Shown> columns_;
};

}  // namespace

Format parse_format(std::string_view name) {
  if (const FormatName* known = find_by(kFormats, &FormatName::name, name)) return known->format;
  fail("unknown format '{}'; use column, csv, tsv, json or markdown", name);
}

std::string_view file_extension(Format format) {
  return find_by(kFormats, &FormatName::format, format)->extension;
}

TimeUnit parse_time_unit(std::string_view name) {
  if (name == "ns" || name == "nsec" || name == "nanoseconds") return {};
  if (name == "us" || name == "usec" || name == "microseconds") return {"us", 1e3, 3};
  if (name == "ms" || name == "msec" || name == "milliseconds") return {"ms", 1e6, 4};
  if (name == "s" || name == "sec" || name == "seconds") return {"sec", 1e9, 4};
  fail("unknown time unit '{}'; use ns, us, ms or sec", name);
}

std::string machine_header(const Column& column, const TimeUnit& unit) {
  switch (column.type) {
    case ColumnType::kDuration:
    case ColumnType::kTimestamp: return fmt::format("{} ({})", column.name, unit.name);
    case ColumnType::kMegabytes: return column.name + " (MB)";
    case ColumnType::kRate: return column.name + " (MB/s)";
    default: return column.name;
  }
}

void append_machine_number(std::string& out, const Cell& cell, ColumnType type,
                           const TimeUnit& unit) {
  const std::optional<double> value = number_in(cell);
  if (!value) return;
  if (type == ColumnType::kMegabytes || type == ColumnType::kRate)
    return append_decimal(out, *value / 1e6, 3);
  if (is_time(type) && unit.nanoseconds != 1)
    return append_decimal(out, *value / unit.nanoseconds, unit.places);
  if (const auto* whole = std::get_if<int64_t>(&cell)) return append_integer(out, *whole);
  if (type == ColumnType::kRatio) return append_decimal(out, *value, 3);
  if (type != ColumnType::kAny) return append_decimal(out, *value, 1);
  out += fmt::format("{}", *value);
}

void write_readable_markdown(const Table& table, size_t max_rows, Sink& sink) {
  const FormatOptions options{.format = Format::kMarkdown, .row_limit = max_rows};
  RowWriter(table, options, Audience::kPeople).write(sink);
  if (max_rows < table.row_count)
    sink.write(fmt::format("\nNot shown: {}.\n", counted(table.row_count - max_rows, "row")));
}

void write_tables(std::span<const NamedTable> tables, const FormatOptions& options, Sink& sink) {
  const bool several = tables.size() > 1;
  const bool is_json = options.format == Format::kJson;
  if (is_json && several) sink.write("{\n");
  for (const NamedTable& named : tables) {
    std::string lead = &named == tables.data() ? "" : is_json ? ",\n" : "\n";
    if (options.format == Format::kColumn && !named.title.empty()) {
      lead += fmt::format("{} ({})\n\n", named.title, named.name);
    } else if (several && options.format == Format::kMarkdown) {
      lead += fmt::format("### {} (`{}`)\n\n", named.title, named.name);
    } else if (several && is_json) {
      append_json_string(lead, named.name);
      lead += ": ";
    }
    sink.write(lead);
    if (options.format == Format::kColumn) {
      write_columns(named.table, options, sink);
    } else {
      RowWriter(named.table, options, Audience::kMachines).write(sink);
    }
  }
  if (is_json) sink.write(several ? "\n}\n" : "\n");
}

}  // namespace gpuprof::output
