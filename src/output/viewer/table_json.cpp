#include "output/viewer/table_json.h"

#include "output/viewer/slice_names.h"

namespace gpuprof::output {
namespace {

constexpr size_t kMostRowsInPage = 20'000;

std::string_view page_type(ColumnType type) {
  switch (type) {
    case ColumnType::kId: return "id";
    case ColumnType::kCount: return "count";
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

void write_page_cell(const Cell& cell, ColumnType type, JsonWriter& json) {
  const auto* text = std::get_if<std::string_view>(&cell);
  if (text == nullptr) return json.value(number_in(cell));
  if (type != ColumnType::kSignature) return json.value(*text);
  json.object([&] {
    json.member("text", *text);
    json.member("label", short_signature(*text));
  });
}

}  // namespace

void write_page_table(const Table& table, JsonWriter& json) {
  const size_t shown =
      table.keep_all_rows ? table.row_count : std::min(table.row_count, kMostRowsInPage);
  json.object([&] {
    json.key("columns").objects(table.columns, [&](const Column& column) {
      json.member("name", column.name);
      json.member("type", page_type(column.type));
      json.member("isHidden", column.audience == Audience::kMachines);
    });
    json.key("rows").array([&] {
      Row row;
      for (size_t index = 0; index < shown; ++index) {
        row.clear();
        table.fill(index, row);
        json.array([&] {
          for (size_t i = 0; i < table.columns.size(); ++i)
            write_page_cell(row[i], table.columns[i].type, json);
        });
      }
    });
    json.member("note", shown == table.row_count
                            ? table.note
                            : fmt::format("Not shown: {}, which gpuprof stats has. {}",
                                          counted(table.row_count - shown, "row"), table.note));
  });
}

}  // namespace gpuprof::output
