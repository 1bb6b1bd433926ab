#include "output/tables/readable_markdown.h"

#include <fmt/format.h>

#include "base/text.h"
#include "model/names.h"
#include "output/tables/format.h"

namespace gpuprof::output {
namespace {

constexpr size_t kSignatureWidthInMarkdown = 80;

void append_readable_cell(std::string& out, const Cell& cell, ColumnType type) {
  const std::optional<double> number = number_in(cell);
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    append_markdown(out, type == ColumnType::kSignature
                             ? shorten_signature(printable(*text), kSignatureWidthInMarkdown)
                             : std::string(*text));
  } else if (number && type == ColumnType::kDuration) {
    out += human_duration(*number);
  } else if (number && type == ColumnType::kBytes) {
    out += human_bytes(*number);
  } else {
    append_machine_number(out, cell, type, {});
  }
}

}  // namespace

std::string readable_markdown(const Table& table, size_t row_limit) {
  std::string out;
  const auto append_line = [&](auto append_field) {
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (table.columns[i].audience == Audience::kMachines) continue;
      out += "| ";
      append_field(i, table.columns[i]);
      out += ' ';
    }
    out += "|\n";
  };
  append_line([&](size_t /*index*/, const Column& column) { append_markdown(out, column.name); });
  append_line(
      [&](size_t /*index*/, const Column& column) { out += is_text(column.type) ? "---" : "--:"; });
  const size_t shown = row_limit == 0 ? table.row_count : std::min(row_limit, table.row_count);
  for (size_t index = 0; index < shown; ++index) {
    Row row;
    table.fill(index, row);
    append_line(
        [&](size_t i, const Column& column) { append_readable_cell(out, row[i], column.type); });
  }
  if (shown < table.row_count)
    out += fmt::format("\nNot shown: {}.\n", counted(table.row_count - shown, "row"));
  return out;
}

}  // namespace gpuprof::output
