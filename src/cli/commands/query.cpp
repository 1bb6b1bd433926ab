#include "storage/trace_file/query.h"

#include <fcntl.h>

#include "base/system/console.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/table_output.h"
#include "cli/flags/trace_input.h"
#include "output/data/data_tables.h"

namespace gpuprof::cli::commands {
namespace {

output::Table to_table(storage::Query& query, size_t row_limit) {
  output::Table table;
  for (const std::string& name : query.columns())
    table.columns.push_back({name, output::ColumnType::kAny});
  const Progress progress("running the query");
  table.row_count = query.read_page(row_limit);
  table.next_page = [&query](size_t most) { return query.read_page(most); };
  table.keep_all_rows = true;
  table.fill = [&query](size_t index, output::Row& row) {
    for (const storage::Query::Value& value : query.row(index))
      std::visit([&row](auto given) { row.add(given); }, value);
  };
  return table;
}

/// gpu_work takes an analysis of the trace, so it is made only for a query that names it.
storage::Query prepare_query(TraceInput& input, const std::string& database,
                             const std::string& sql) {
  if (!contains(to_lower(sql), output::kGpuWorkTable)) return {database, sql};
  const Trace trace = input.load(output::kGpuWorkParts);
  const Analysis analysis(trace, input.region_options());
  const Progress progress("making gpu_work");
  return {database, sql, {{std::string(output::kGpuWorkTable), output::gpu_work_table(analysis)}}};
}

}  // namespace

int query(Options& options, const Words& words) {
  TraceInput input;
  TableOutput output;
  output.declare(options);
  input.declare(options, "SQL");
  input.declare_step(options);
  std::vector<std::string> views = {"\n  " + std::string(output::kGpuWorkTable)};
  for (const Kind* kind : kKinds) {
    if (!kind->view.empty())
      views.push_back((views.size() % 7 == 0 ? "\n  " : " ") + std::string(kind->name));
  }
  options.examples(
      "  gpuprof query run.sqlite 'SELECT short_name, max(duration) FROM kernels GROUP BY 1'\n"
      "  gpuprof query run.sqlite 'SELECT region, median(duration) FROM gpu_work GROUP BY 1'\n"
      "The views are:" +
      join(views, ","));
  if (!options.parse(words)) return 0;
  const std::string sql = input.take_last_argument();
  output.check({"query"}, input.stem());

  const ScratchFolder scratch;
  std::optional<std::string> database =
      input.is_one_whole_file() ? storage::native_database(input.files().front(), scratch)
                                : std::nullopt;
  if (!database) {
    database = scratch / "converted.sqlite";
    input.save(File::open(*database, O_RDWR | O_CREAT));
  }
  storage::Query query = prepare_query(input, *database, sql);
  output.write({{"query", "", to_table(query, output.options().max_rows())}}, input.stem());
  return 0;
}

}  // namespace gpuprof::cli::commands
