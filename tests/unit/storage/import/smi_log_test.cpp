#include "import_fixture.h"

namespace gpuprof::storage {
namespace {

class SmiLogImport : public ImportFixture {
 protected:
  Lines metrics() const {
    return rows("gpu_metrics", {"Device", "Metric", "Unit", "Samples", "Avg"});
  }
};

TEST_F(SmiLogImport, ReadsASeriesForEachGpuAndField) {
  write_input(R"(timestamp, index, utilization.gpu [%], fan.speed [%]
2026/01/15 12:00:00.000, 0, 10 %, 30 %
2026/01/15 12:00:00.000, 1, 90 %, [N/A]
2026/01/15 12:00:01.500, 0, 30 %, 40 %
)");
  EXPECT_EQ(metrics(),
            (Lines{"0,GPU Utilization,%,2,20", "0,fan.speed,%,2,35", "1,GPU Utilization,%,1,90"}));
  EXPECT_THAT(summary(), testing::HasSubstr("Duration,1.50 s"));
}

TEST_F(SmiLogImport, TakesWhatASpreadsheetSaves) {
  write_input("\xEF\xBB\xBF\"power.draw [W]\",\"index\"\r\n\"100.5\",\"2\"\r\n\r\n101.5,2\r\n");
  EXPECT_EQ(metrics(), Lines{"2,Power,W,2,101"});
  EXPECT_THAT(summary(), testing::HasSubstr("laid out a second apart"));
}

TEST_F(SmiLogImport, CountsBadLinesButNotRepeatedHeaders) {
  write_input("index, memory.used\n0, 1 MiB\nindex, memory.used\n0, 3 MiB\n0");
  EXPECT_EQ(metrics(), Lines{"0,Memory Used,MiB,2,2"});
  EXPECT_THAT(summary(), testing::HasSubstr("bad-lines,1 line of"));
}

TEST_F(SmiLogImport, ALogWithoutAHeaderNeedsItsFields) {
  write_input("0, 40 %\n0, 60 %\n");
  EXPECT_THAT([&] { metrics(); }, fails_with("name its fields"));
  options.smi_fields = {"utilization.gpu"};
  EXPECT_THAT([&] { metrics(); }, fails_with("its first has 2 values"));
  options.smi_fields = {"index", "utilization.gpu"};
  EXPECT_EQ(metrics(), Lines{"0,GPU Utilization,%,2,50"});
}

}  // namespace
}  // namespace gpuprof::storage
