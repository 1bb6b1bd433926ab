#include "output/tables/format.h"

#include <gtest/gtest.h>

#include "base/text/text.h"
#include "output/reports/report.h"
#include "trace_builder.h"

namespace gpuprof::output {
namespace {

std::string written(Table table, const FormatOptions& options) {
  StringSink sink;
  const std::array tables = {NamedTable{"name", "", std::move(table)}};
  write_tables(tables, options, sink);
  return sink.text();
}

Table names_table(std::vector<std::string> names) {
  return make_table(
      {{"Time", ColumnType::kDuration}, {"Gap", ColumnType::kCount, 1}, {"Name"}}, std::move(names),
      [](const std::string& name, Row& row) { row.add(1500, kMissing, std::string_view(name)); });
}

TEST(Formats, KeepAwkwardNamesAsText) {
  const Table table = names_table({"a,\"b\"\n", "=cmd|x", "<b>*"});
  EXPECT_EQ(written(table, {Format::kCsv}),
            "Time (ns),Gap,Name\n1500,,\"a,\"\"b\"\"\n\"\n1500,,'=cmd|x\n1500,,<b>*\n");
  EXPECT_EQ(written(table, {Format::kMarkdown}),
            "| Time (ns) | Gap | Name |\n| --: | --: | --- |\n| 1500 |  | a,\"b\"\\\\n |\n| 1500 | "
            " | =cmd\\|x |\n| 1500 |  | &lt;b&gt;\\* |\n");
  EXPECT_EQ(written(names_table({"=x"}), {Format::kJson, parse_time_unit("us")}),
            "[\n  {\"Time (us)\": 1.500, \"Gap\": null, \"Name\": \"=x\"}\n]\n");
}

TEST(Formats, AreValidWhenEmpty) {
  EXPECT_EQ(written(names_table({}), {Format::kJson}), "[]\n");
  EXPECT_EQ(written(names_table({}), {Format::kTsv}), "Time (ns)\tGap\tName\n");
}

TEST(Formats, KeepTheOrderOfManyRows) {
  std::vector<std::string> names(20000);
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
  const std::vector<std::string> lines = split(written(names_table(names), {Format::kCsv}), '\n');
  ASSERT_EQ(lines.size(), names.size() + 1);
  for (size_t i = 0; i < names.size(); ++i) ASSERT_EQ(lines[i + 1], "1500,," + names[i]);
}

TEST(Formats, EveryReportFitsATerminal) {
  TraceBuilder made;
  made.range(1, std::string(300, 'r'), 0, 5'000'000'000);
  made.kernel(1, between(10, 20), between(30, 123'456'789),
              "void " + std::string(300, 'k') + "<int>(int)");
  made.copy(1, between(40, 50), between(60, 70), {{}, 1 << 30});
  const Analysis analysis(made.trace);
  for (const Report& report : all_reports()) {
    for (const size_t width : {80, 120}) {
      for (const std::string& line :
           split(written(ReportRequest(report.name).run(analysis), {.terminal_width = width}),
                 '\n')) {
        EXPECT_LE(display_width(line), width) << report.name << ": " << line;
      }
    }
  }
}

}  // namespace
}  // namespace gpuprof::output
