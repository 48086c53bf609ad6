#include "execution/channels/sql/rows.h"

#include <gmock/gmock.h>

#include "base/json.h"
#include "execution/channels/errand.h"

namespace provost {
namespace {

TEST(Rows, ANumberThatADoubleWouldChangeIsText) {
  EXPECT_EQ(decimal_cell("12.50"), "12.5");
  EXPECT_EQ(decimal_cell("-0.10"), "-0.1");
  EXPECT_EQ(decimal_cell("100.00"), "100");
  EXPECT_EQ(decimal_cell("0"), "0");
  EXPECT_EQ(decimal_cell("9007199254740991"), "9007199254740991");
  EXPECT_EQ(decimal_cell("9007199254740992"), R"("9007199254740992")");
  EXPECT_EQ(decimal_cell("0.33333333333333333333"), R"("0.33333333333333333333")");
  EXPECT_EQ(decimal_cell("NaN"), R"("NaN")");
  EXPECT_EQ(decimal_cell("-Infinity"), R"("-Infinity")");
}

TEST(Rows, JsonThatAReaderWouldChangeOrRefuseIsText) {
  EXPECT_EQ(json_cell(R"({"a": [1.5]})"), R"({"a": [1.5]})");
  for (const std::string& text :
       std::vector<std::string>{R"({"a":1,"a":2})", "[9007199254740993]", "1e999", "1],[2",
                                std::string(21, '[') + std::string(21, ']')}) {
    EXPECT_EQ(json_cell(text), text_cell(text));
  }
}

TEST(Rows, ColumnsGetDistinctNames) {
  EXPECT_THAT(Rows({"id", "id", "id_2", "id"}, 1).finish(0),
              testing::StartsWith(R"({"columns":["id","id_3","id_2","id_4"])"));
}

TEST(Rows, StayWholeJsonAtTheOutputLimit) {
  Rows rows({"a"}, 1000);
  const std::vector cells{'"' + std::string(mebibyte, 'x') + '"'};
  for (int row = 0; row < 20; ++row) {
    rows.add(cells);
  }
  rows.add({"1"});
  const std::string output = std::move(rows).finish(0);
  EXPECT_LE(output.size(), largest_channel_output);
  const json::value result = parse_json(output, "the output");
  EXPECT_EQ(result.at("row_count"), 15);
  EXPECT_EQ(result.at("truncated"), true);
}

}  // namespace
}  // namespace provost
