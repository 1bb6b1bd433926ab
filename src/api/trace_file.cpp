#include "gpuprof/gpuprof.h"
#include "import/import.h"
#include "report/format.h"
#include "report/report.h"

namespace gpuprof {
namespace {

ReportTable::Value to_value(const Cell& cell, ColumnType type) {
  if (const auto* text = std::get_if<std::string_view>(&cell)) return std::string(*text);
  const std::optional<double> number = number_in(cell);
  if (!number) return {};
  if (type == ColumnType::kMegabytes || type == ColumnType::kRate) return *number / 1e6;
  if (const auto* whole = std::get_if<int64_t>(&cell)) return *whole;
  return *number;
}

}  // namespace

struct TraceFile::State {
  explicit State(const std::string& path) : trace(load_trace(path, kEverything)) {}

  Trace trace;
  Analysis analysis{trace};
};

TraceFile::TraceFile(const std::string& path) : state_(std::make_unique<State>(path)) {}
TraceFile::TraceFile(TraceFile&& other) noexcept = default;
TraceFile& TraceFile::operator=(TraceFile&& other) noexcept = default;
TraceFile::~TraceFile() = default;

ReportTable TraceFile::report(std::string_view name) const {
  const Table table = ReportRequest(name).run(state_->analysis);
  ReportTable result;
  std::vector<size_t> shown;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].audience == Audience::kPeople) continue;
    shown.push_back(i);
    result.columns.push_back(machine_header(table.columns[i], {}));
  }
  Row row;
  result.rows.resize(table.row_count);
  for (size_t index = 0; index < table.row_count; ++index) {
    row.clear();
    table.fill(index, row);
    for (const size_t column : shown)
      result.rows[index].push_back(to_value(row[column], table.columns[column].type));
  }
  return result;
}

std::vector<std::string> report_names() {
  std::vector<std::string> names;
  for (const Report& report : all_reports()) names.emplace_back(report.name);
  return names;
}

}  // namespace gpuprof
