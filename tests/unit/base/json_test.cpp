#include "base/json/json.h"

#include <gtest/gtest.h>

#include <cmath>

namespace gpuprof {
namespace {

TEST(JsonText, SpreadsOnlyTheOuterLevels) {
  const Json json = {{"z", {{{"a", 1}, {"b", {true, nullptr}}}}}, {"empty", Json::array()}};
  EXPECT_EQ(json_text(json), R"({"z":[{"a":1,"b":[true,null]}],"empty":[]})");
  EXPECT_EQ(json_text(json, 2), R"({
  "z": [
    {"a": 1, "b": [true, null]}
  ],
  "empty": []
})");
}

TEST(JsonText, SpellsAnyNumberOrName) {
  EXPECT_EQ(json_text({100.0, 0.5, NAN, Nanos(-7), std::optional<int>(), "a\xff\n"}),
            R"([100,0.5,null,-7,null,"a\\xff\u000a"])");
}

TEST(ParseJson, TakesWhatIsNearlyJson) {
  EXPECT_EQ(parse_json("[\"\x1e\xff\", \"\\d\\\\\", -nan, 1e999, 2.5, true, ] and more", ""),
            Json({"\x1e\\xff", "\\d\\", nullptr, nullptr, 2.5, true}));
}

}  // namespace
}  // namespace gpuprof
