#include "base/text/text.h"

#include <gtest/gtest.h>

#include "base/text/units.h"
#include "gpuprof/error.h"

namespace gpuprof {
namespace {

std::string decimal(double value, int places) {
  std::string out;
  append_decimal(out, value, places);
  return out;
}

TEST(Text, RepairsOnlyWhatIsNotUtf8) {
  EXPECT_EQ(repair_utf8("größe 🚀"), "größe 🚀");
  EXPECT_EQ(repair_utf8("a\xff"), "a\\xff");
  EXPECT_EQ(repair_utf8("\xc0\x80"), "\\xc0\\x80");
  EXPECT_EQ(repair_utf8("\xed\xa0\x80"), "\\xed\\xa0\\x80");
  EXPECT_EQ(repair_utf8("\xe2\x82"), "\\xe2\\x82");
}

TEST(Text, NamesCannotDriveATerminal) {
  EXPECT_EQ(printable("\x1b[2J\n\xc2\x9b"), "\\x1b[2J\\n\\xc2\\x9b");
  std::string json;
  append_json_string(json, "\"\\\n\x7f\xff");
  EXPECT_EQ(json, R"("\"\\\u000a\u007f\\xff")");
}

TEST(Text, ClipsByCells) {
  EXPECT_EQ(display_width("a漢b"), 4U);
  EXPECT_EQ(clip_to_width("abcdef", 6), "abcdef");
  EXPECT_EQ(clip_to_width("apply<…> and more", 8), "apply<…");
  EXPECT_EQ(clip_to_width("ab漢def", 4), "ab…");
}

TEST(Text, QuotesForTheShell) {
  EXPECT_EQ(shell_quote("./a-b"), "./a-b");
  EXPECT_EQ(shell_quote("it's $x"), R"('it'\''s $x')");
  EXPECT_EQ(shell_quote(""), "''");
}

TEST(Units, HalvesRoundUp) {
  EXPECT_EQ(decimal(40.25, 1), "40.3");
  EXPECT_EQ(decimal(0.0004, 3), "0.000");
  EXPECT_EQ(decimal(9.9996, 3), "10.000");
  EXPECT_EQ(decimal(-1.05, 2), "-1.05");
}

TEST(Units, AreWrittenForPeople) {
  EXPECT_EQ(human_duration(999.0), "999 ns");
  EXPECT_EQ(human_duration(999'960.0), "1.00 ms");
  EXPECT_EQ(human_bytes(12'345'678), "12.3 MB");
  EXPECT_EQ(with_separators(-1234567), "-1,234,567");
}

TEST(Units, AreParsedStrictly) {
  EXPECT_EQ(parse_duration("1.5"), std::chrono::milliseconds(1500));
  EXPECT_EQ(parse_duration("2m"), std::chrono::minutes(2));
  EXPECT_EQ(parse_size("64M"), 64U << 20);
  for (const char* bad : {"", "-1", "nan", "inf", "1e30", "5 parsecs", "1,5"})
    EXPECT_THROW(parse_duration(bad), Error) << bad;
}

}  // namespace
}  // namespace gpuprof
