#include "storage/trace_file/query.h"

#include <fcntl.h>

#include "base/progress.h"
#include "cli/commands/commands.h"
#include "cli/flags/table_output.h"
#include "cli/flags/trace_input.h"
#include "storage/import/import.h"
#include "storage/trace_file/save_trace.h"

namespace gpuprof::cli::commands {
namespace {

output::Table to_table(const storage::QueryResult& result) {
  output::Table table;
  for (const std::string& name : result.columns)
    table.columns.push_back({name, output::ColumnType::kAny});
  table.row_count = result.values.size() / result.columns.size();
  table.keep_all_rows = true;
  table.fill = [&result](size_t index, output::Row& row) {
    for (size_t i = 0; i < result.columns.size(); ++i) {
      std::visit([&row](const auto& value) { row.add(value); },
                 result.values[index * result.columns.size() + i]);
    }
  };
  return table;
}

}  // namespace

int query(Options& options, const Words& words) {
  TraceInput input;
  TableOutput output;
  output.declare(options);
  input.declare(options, "SQL");
  options.examples(
      "  gpuprof query run.sqlite 'SELECT short_name, max(duration) FROM kernels GROUP BY 1'\n"
      "The views are kernels, memcpys, memsets, calls, os_calls, ranges and marks.");
  if (!options.parse(words)) return 0;
  const std::string sql = input.take_last_argument();
  output.check({"query"}, input.stem());

  const ScratchFolder scratch;
  std::optional<std::string> database =
      input.is_one_whole_file() ? storage::native_database(input.paths().front(), scratch)
                                : std::nullopt;
  if (!database) {
    database = scratch / "converted.sqlite";
    storage::save_trace(input.load(kEverything), File::open(*database, O_RDWR | O_CREAT));
  }
  const storage::QueryResult result = [&] {
    const Progress progress("running the query");
    return storage::run_query(*database, sql);
  }();
  output.write({{"query", "", to_table(result)}}, input.stem());
  return 0;
}

}  // namespace gpuprof::cli::commands
