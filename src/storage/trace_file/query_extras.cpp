#include "storage/trace_file/query_extras.h"

#include <sqlite3.h>

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/text/text.h"

namespace gpuprof::storage {
namespace {

struct PercentileState {
  double percent;
  std::vector<double> values = {};
};

bool is_sql_number(sqlite3_value* value) {
  return sqlite3_value_type(value) == SQLITE_INTEGER || sqlite3_value_type(value) == SQLITE_FLOAT;
}

void add_to_percentile(sqlite3_context* context, int count, sqlite3_value** arguments) try {
  auto** state = static_cast<PercentileState**>(sqlite3_aggregate_context(context, sizeof(void*)));
  if (state == nullptr) throw std::bad_alloc();
  const double percent = count == 1                    ? 50
                         : is_sql_number(arguments[1]) ? sqlite3_value_double(arguments[1])
                                                       : -1;
  if (*state == nullptr) *state = new PercentileState{percent};
  if (!(percent >= 0 && percent <= 100 && percent == (*state)->percent))
    return sqlite3_result_error(
        context, "the second argument of percentile must be one number from 0 to 100", -1);
  if (is_sql_number(arguments[0]))
    return (*state)->values.push_back(sqlite3_value_double(arguments[0]));
  if (sqlite3_value_type(arguments[0]) != SQLITE_NULL)
    sqlite3_result_error(context, "median and percentile take numbers, and not text", -1);
} catch (const std::bad_alloc&) {
  sqlite3_result_error_nomem(context);
}

void finish_percentile(sqlite3_context* context) {
  auto** slot = static_cast<PercentileState**>(sqlite3_aggregate_context(context, 0));
  const std::unique_ptr<PercentileState> state(slot != nullptr ? *slot : nullptr);
  if (!state || state->values.empty()) return;
  std::vector<double>& values = state->values;
  const double position = state->percent / 100 * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<ptrdiff_t>(position);
  std::nth_element(values.begin(), lower, values.end());
  const double weight = position - std::floor(position);
  sqlite3_result_double(
      context,
      weight == 0 ? *lower : std::lerp(*lower, *std::min_element(lower + 1, values.end()), weight));
}

/// A kernel's name can take kilobytes, so each text is stored once.
void store_texts(const Database& database, const std::string& table,
                 const std::vector<std::string>& texts) {
  database.execute(fmt::format("CREATE TEMP TABLE {} (id INTEGER PRIMARY KEY, value TEXT)", table));
  Statement insert = database.prepare(fmt::format("INSERT INTO {} VALUES (?, ?)", table));
  for (size_t i = 0; i < texts.size(); ++i) {
    sqlite3_bind_int64(insert.handle(), 1, static_cast<int64_t>(i));
    sqlite3_bind_text64(insert.handle(), 2, texts[i].data(), texts[i].size(), SQLITE_STATIC,
                        SQLITE_UTF8);
    insert.step();
    sqlite3_reset(insert.handle());
  }
}

}  // namespace

void add_percentile_functions(const Database& database) {
  for (const auto& [name, count] : {std::pair("median", 1), std::pair("percentile", 2)})
    sqlite3_create_function(database.handle(), name, count, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                            nullptr, nullptr, add_to_percentile, finish_percentile);
}

void add_temporary_table(const Database& database, std::string_view name,
                         const ColumnTable& table) {
  std::vector<std::vector<int32_t>> places(table.columns.size());
  std::vector<std::string> stored;
  std::vector<std::string> selected;
  std::string joins;
  database.execute("BEGIN");
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const ColumnTable::Column& column = table.columns[i];
    const bool is_text = column.type == ColumnTable::Type::kText;
    stored.push_back(
        fmt::format("c{} {}", i, column.type == ColumnTable::Type::kReal ? "REAL" : "INTEGER"));
    selected.push_back(fmt::format("{} AS \"{}\"",
                                   is_text ? fmt::format("t{}.value", i) : fmt::format("c{}", i),
                                   column.name));
    if (!is_text) continue;
    ColumnTexts texts(column, table.row_count);
    store_texts(database, fmt::format("{}_texts{}", name, i), texts.texts);
    joins += fmt::format(" LEFT JOIN {0}_texts{1} t{1} ON t{1}.id = c{1}", name, i);
    places[i] = std::move(texts.places);
  }
  database.execute(fmt::format(
      "CREATE TEMP TABLE {0}_rows ({1}); CREATE TEMP VIEW {0} AS SELECT {2} FROM {0}_rows{3}", name,
      join(stored, ", "), join(selected, ", "), joins));
  Statement insert =
      database.prepare(fmt::format("INSERT INTO {}_rows VALUES ({})", name,
                                   join(std::vector<std::string>(stored.size(), "?"), ", ")));
  std::vector<std::array<int64_t, 1024>> blocks(table.columns.size());
  for (size_t row = 0; row < table.row_count; ++row) {
    for (size_t i = 0; i < blocks.size(); ++i) {
      const size_t at = row % blocks[i].size();
      if (at == 0)
        table.columns[i].fill(
            row, std::span(blocks[i]).first(std::min(blocks[i].size(), table.row_count - row)));
      const int64_t value = blocks[i].at(at);
      const int place = static_cast<int>(i) + 1;
      if (value == ColumnTable::kNull) {
        sqlite3_bind_null(insert.handle(), place);
      } else if (table.columns[i].type == ColumnTable::Type::kReal) {
        sqlite3_bind_double(insert.handle(), place, std::bit_cast<double>(value));
      } else {
        sqlite3_bind_int64(insert.handle(), place, places[i].empty() ? value : places[i][value]);
      }
    }
    insert.step();
    sqlite3_reset(insert.handle());
  }
  database.execute("COMMIT");
}

}  // namespace gpuprof::storage
