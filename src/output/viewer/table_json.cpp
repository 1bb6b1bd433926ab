#include "base/json/json.h"
#include "output/viewer/page.h"
#include "output/viewer/slice_names.h"

namespace gpuprof::output {
namespace {

constexpr size_t kMostRowsInPage = 20'000;

std::string_view page_type(ColumnType type) {
  switch (type) {
    case ColumnType::kId: return "id";
    case ColumnType::kCount: return "count";
    case ColumnType::kRatio:
    case ColumnType::kDecimal: return "decimal";
    case ColumnType::kPercent: return "percent";
    case ColumnType::kDuration: return "duration";
    case ColumnType::kTimestamp: return "time";
    case ColumnType::kBytes:
    case ColumnType::kMegabytes: return "bytes";
    case ColumnType::kRate: return "rate";
    default: return "text";
  }
}

Json page_cell(const Cell& cell, ColumnType type) {
  const auto* text = std::get_if<std::string_view>(&cell);
  if (text == nullptr) return number_in(cell);
  if (type != ColumnType::kSignature) return *text;
  return {{"text", *text}, {"label", short_signature(*text)}};
}

Json page_column(const Column& column) {
  return {{"name", column.name},
          {"type", page_type(column.type)},
          {"isHidden", column.audience == Audience::kMachines}};
}

}  // namespace

Json page_table(const Table& table) {
  const size_t shown =
      table.keep_all_rows ? table.row_count : std::min(table.row_count, kMostRowsInPage);
  Json rows(shown, Json::array());
  table.for_each_row(0, shown, [&](size_t index, const Row& row) {
    for (size_t i = 0; i < table.columns.size(); ++i)
      rows[index] += page_cell(row[i], table.columns[i].type);
  });
  return {{"columns", json_array(table.columns, page_column)},
          {"rows", std::move(rows)},
          {"note", shown == table.row_count
                       ? table.note
                       : fmt::format("Not shown: {}, which gpuprof stats has. {}",
                                     counted(table.row_count - shown, "row"), table.note)}};
}

}  // namespace gpuprof::output
