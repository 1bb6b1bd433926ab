#pragma once

#include <gmock/gmock.h>

#include <fstream>

#include "base/error.h"
#include "base/text/text.h"
#include "output/reports/report.h"
#include "storage/import/import.h"

namespace gpuprof::storage {

/// Imports made-up files, and shows them as a user would see them: through reports.
class ImportFixture : public testing::Test {
 protected:
  using Lines = std::vector<std::string>;

  void write_input(std::string_view bytes) const { std::ofstream(path) << bytes; }

  /// A line for each row of the report, with the cells of the named columns between commas.
  Lines rows(std::string_view report, const Lines& columns) const {
    const Trace trace = load_traces({path}, kEverything, options);
    const analysis::Analysis analysis(trace);
    const output::Table table = output::ReportRequest(report).run(analysis);
    Lines lines;
    for (size_t index = 0; index < table.row_count; ++index) {
      output::Row row;
      table.fill(index, row);
      Lines cells;
      for (const std::string& name : columns) {
        size_t at = 0;
        while (table.columns.at(at).name != name) ++at;
        const auto* text = std::get_if<std::string_view>(&row[at]);
        const std::optional<double> number = output::number_in(row[at]);
        cells.emplace_back(text != nullptr ? *text : number ? fmt::format("{}", *number) : "");
      }
      lines.push_back(join(cells, ","));
    }
    return lines;
  }

  std::string summary() const { return join(rows("summary", {"Item", "Value"}), "\n"); }

  static auto fails_with(const char* cause) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(cause));
  }

  ScratchFolder folder;
  const std::string path = folder / "input";
  ImportOptions options;
};

}  // namespace gpuprof::storage
