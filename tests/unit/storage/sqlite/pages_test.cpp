#include <fcntl.h>
#include <gtest/gtest.h>
#include <sqlite3.h>

#include <filesystem>
#include <random>

#include "gpuprof/gpuprof.h"
#include "storage/import/import.h"
#include "storage/sqlite/table_scan.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::storage {
namespace {

void run_sql(const std::string& path, const std::string& sql) {
  sqlite3* database = nullptr;
  sqlite3_open(path.c_str(), &database);
  EXPECT_EQ(sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr), SQLITE_OK)
      << sqlite3_errmsg(database);
  sqlite3_close(database);
}

std::string first_cell(const std::string& path, const std::string& sql) {
  const Database database = Database::open_for_reading(path);
  Statement statement = database.prepare(sql);
  return statement.step() ? std::string(statement.text(0)) : "no row";
}

class Pages : public testing::Test {
 protected:
  ScratchFolder folder;
  std::string path = folder / "trace.sqlite";
  StringPool strings;
};

// A row of 3,000 bytes fills a leaf, so these counts straddle every change in the tree's shape.
TEST_F(Pages, TreesOfEveryShapePassSqlitesOwnCheck) {
  const std::string text(3000, 'x');
  for (const int count : {0, 1, 2, 3, 256, 257, 258, 259, 260, 514, 515, 66100}) {
    const File file = File::open(path, O_RDWR | O_CREAT | O_TRUNC);
    TraceWriter writer(file, strings);
    for (int i = 0; i < count; ++i) writer.add_plain_range({Nanos(i), Nanos(i)}, {}, 0, text);
    writer.finish({});
    ASSERT_EQ(first_cell(path, "PRAGMA integrity_check"), "ok") << count;
    ASSERT_EQ(first_cell(path, "SELECT count(*) FROM NVTX_EVENTS WHERE start = rowid - 1"),
              std::to_string(count));
    ASSERT_EQ(load_traces({path}, kRanges).ranges.size(), count);
  }
}

TEST_F(Pages, ValuesOfEverySizeComeBackThroughBothReaders) {
  std::mt19937_64 random(1);
  std::vector<std::pair<int64_t, std::string>> rows;
  const File file = File::open(path, O_RDWR | O_CREAT);
  TraceWriter writer(file, strings);
  for (size_t i = 0; i < 3000; ++i) {
    const int64_t edge = static_cast<int64_t>((uint64_t{1} << i % 64) - i / 64 % 2);
    rows.emplace_back(
        i / 128 % 2 == 0 ? edge : ~edge,
        std::string(i < 200 ? 3950 + i : random() % 13000, static_cast<char>('a' + i % 26)));
    const Range range;
    StoredRow row(kRange, &range, {});
    row.texts[0] = {kRange.find("text"), rows.back().second};
    row.set(kRange.find("int64Value"), rows.back().first);
    writer.add(row);
  }
  writer.finish({});
  EXPECT_EQ(first_cell(path, "PRAGMA integrity_check"), "ok");

  const SqliteFile input(path);
  Statement statement = input.database().prepare("SELECT int64Value, text FROM NVTX_EVENTS");
  TableScan scan(input, "NVTX_EVENTS");
  const ColumnCursor number = scan["int64Value"];
  const ColumnCursor text = scan["text"];
  for (const auto& [wanted_number, wanted_text] : rows) {
    ASSERT_TRUE(statement.step() && scan.next());
    ASSERT_EQ(statement.integer(0), wanted_number);
    ASSERT_EQ(number.integer(), wanted_number);
    ASSERT_EQ(statement.text(1), wanted_text);
    ASSERT_EQ(text.text(), wanted_text);
  }
  EXPECT_FALSE(scan.next());
}

TEST_F(Pages, AWriterGoesOnFromItsCheckpoint) {
  std::string state;
  const File file = File::open(path, O_RDWR | O_CREAT);
  {
    TraceWriter killed(file, strings);
    for (int i = 0; i < 100000; ++i) {
      if (i == 60000) state = to_bytes(killed);
      killed.add_plain_range({}, {}, 0, "before");
    }
  }
  TraceWriter writer(file, strings);
  from_bytes(state, writer);
  writer.add_plain_range({}, {}, 0, "after");
  writer.finish({});
  EXPECT_EQ(first_cell(path, "PRAGMA integrity_check"), "ok");
  EXPECT_EQ(first_cell(path, "SELECT count(*) || ' ' || sum(text = 'after') FROM NVTX_EVENTS"),
            "60001 1");
}

TEST_F(Pages, AnyFileThatSqliteWritesIsRead) {
  for (const std::string setup :
       {"PRAGMA page_size = 512; CREATE TABLE t (id INTEGER PRIMARY KEY, v)",
        "PRAGMA page_size = 65536; CREATE TABLE t (id, v)",
        "PRAGMA encoding = 'UTF-16'; CREATE TABLE t (id, v)",
        "PRAGMA auto_vacuum = FULL; CREATE TABLE t (id, v)",
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v) WITHOUT ROWID",
        "PRAGMA journal_mode = WAL; CREATE TABLE t (id, v)"}) {
    std::filesystem::remove(path);
    run_sql(path,
            setup +
                "; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)"
                " INSERT INTO t SELECT i, printf('%.*c', i, 'x') FROM n; DELETE FROM t WHERE id % "
                "3 = 0; ALTER TABLE t ADD late");
    const SqliteFile input(path);
    TableScan scan(input, "T");
    const std::array fields = {scan["ID"], scan["v"], scan["late"], scan["absent"]};
    int rows = 0;
    for (; scan.next(); ++rows) {
      ASSERT_EQ(fields[1].text(), std::string(fields[0].integer(), 'x')) << setup;
      ASSERT_TRUE(fields[2].is_null() && fields[3].is_null());
    }
    EXPECT_EQ(rows, 2000) << setup;
  }
}

TEST_F(Pages, ANewerFormatIsRefusedWithBothVersions) {
  std::filesystem::copy_file(FIXTURES "/format-1.sqlite", path);
  run_sql(path, "UPDATE GPUPROF_META SET value = '99' WHERE name = 'format_version'");
  try {
    load_traces({path}, kEverything);
    FAIL();
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("version 99, and this gpuprof reads up to 1"),
              std::string::npos);
  }
}

TEST(Format, Version1OpensWholeThroughThePublicApi) {
  const TraceFile trace(FIXTURES "/format-1.sqlite");
  const ReportTable kernels = trace.report("cuda_gpu_kern_sum:base");
  ASSERT_EQ(kernels.rows.size(), 1U);
  EXPECT_EQ(kernels.columns[1], "Total Time (ns)");
  EXPECT_EQ(std::get<int64_t>(kernels.rows[0][1]), 3000);
  EXPECT_EQ(std::get<std::string>(kernels.rows[0].back()), "scale");
  EXPECT_EQ(trace.report("cuda_gpu_mem_size_sum").rows.size(), 3U);
  EXPECT_EQ(trace.report("cuda_api_trace").rows.size(), 6U);
  EXPECT_EQ(std::get<std::string>(trace.report("regions").rows.at(0).at(0)), "step");
  for (const std::string& name : report_names()) EXPECT_FALSE(trace.report(name).columns.empty());
  EXPECT_THROW(trace.report("nonsense"), Error);
}

}  // namespace
}  // namespace gpuprof::storage
