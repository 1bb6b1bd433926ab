#include "gpuprof/c_api.h"

#include <set>

#include "output/reports/report.h"
#include "output/tables/format.h"
#include "storage/import/import.h"

struct GpuprofTrace {
  explicit GpuprofTrace(const std::string& path)
      : trace(gpuprof::storage::load_traces({path}, gpuprof::kEverything)) {}

  gpuprof::Trace trace;
  gpuprof::analysis::Analysis analysis{trace};
};

namespace gpuprof {
namespace {

/// A table with all that it points to.
class OwnedTable : public GpuprofTable {
 public:
  explicit OwnedTable(const output::Table& table) : GpuprofTable() {
    std::vector<size_t> shown;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (table.columns[i].audience == output::Audience::kPeople) continue;
      shown.push_back(i);
      columns_.push_back(keep(output::machine_header(table.columns[i], {})));
    }
    values_.reserve(table.row_count * shown.size());
    table.for_each_row(0, table.row_count, [&](size_t /*index*/, const output::Row& row) {
      for (const size_t i : shown) values_.push_back(to_value(row[i], table.columns[i].type));
    });
    column_count = shown.size();
    row_count = table.row_count;
    columns = columns_.data();
    values = values_.data();
  }

 private:
  const char* keep(std::string_view text) {
    const auto known = texts_.find(text);
    return (known != texts_.end() ? known : texts_.emplace(text).first)->c_str();
  }

  GpuprofValue to_value(const output::Cell& cell, output::ColumnType type) {
    if (const auto* text = std::get_if<std::string_view>(&cell))
      return {kGpuprofText, 0, 0, keep(*text), text->size()};
    const std::optional<double> number = output::number_in(cell);
    if (!number) return {};
    if (type == output::ColumnType::kMegabytes || type == output::ColumnType::kRate)
      return {kGpuprofReal, 0, *number / 1e6, nullptr, 0};
    if (const auto* whole = std::get_if<int64_t>(&cell))
      return {kGpuprofInteger, *whole, 0, nullptr, 0};
    return {kGpuprofReal, 0, *number, nullptr, 0};
  }

  std::set<std::string, std::less<>> texts_;
  std::vector<const char*> columns_;
  std::vector<GpuprofValue> values_;
};

thread_local std::string last_error;

template <class Make>
auto or_null(const Make& make) noexcept -> decltype(make()) {
  try {
    return make();
  } catch (const std::exception& error) {
    last_error = error.what();
    return nullptr;
  }
}

}  // namespace
}  // namespace gpuprof

GpuprofTrace* gpuprof_open(const char* path) {
  return gpuprof::or_null([path] { return new GpuprofTrace(path); });
}

void gpuprof_close(GpuprofTrace* trace) { delete trace; }

GpuprofTable* gpuprof_report(const GpuprofTrace* trace, const char* name) {
  using namespace gpuprof;
  return or_null([=] { return new OwnedTable(output::ReportRequest(name).run(trace->analysis)); });
}

void gpuprof_free_table(GpuprofTable* table) { delete static_cast<gpuprof::OwnedTable*>(table); }

const char* gpuprof_report_name(size_t index) {
  const std::span<const gpuprof::output::Report> reports = gpuprof::output::all_reports();
  // The names are literals, so each ends with a zero.
  return index < reports.size() ? reports[index].name.data() : nullptr;
}

const char* gpuprof_last_error() { return gpuprof::last_error.c_str(); }
