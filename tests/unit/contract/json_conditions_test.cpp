#include "contract/json_conditions.h"

#include <gmock/gmock.h>

#include "support/error_from.h"

namespace provost {
namespace {

bool value_meets(const std::string& condition, const std::string& value) {
  return !find_unmet({{"/x", {condition}}}, R"({"x": )" + value + "}");
}

TEST(JsonCondition, EachKindHoldsForOneValueAndNotForItsNeighbour) {
  const std::vector<std::array<std::string, 3>> cases{
      {"1", "1.0", "2"},
      {"17", R"("17")", R"("017")"},
      {"null", "null", "false"},
      {"9007199254740993", "9007199254740993", "9007199254740992"},
      {"[1, 2]", "[1, 2]", "[2, 1]"},
      {"{}", "{}", R"({"a": 1})"},
      {R"({"a": 1, "not": 2})", R"({"not": 2, "a": 1})", "1"},
      {R"({"equals": {"not": 1}})", R"({"not": 1})", "2"},
      {R"({"not": "failed"})", R"("done")", R"("failed")"},
      {R"({"at_least": 2})", "2", "1.999"},
      {R"({"at_most": 2})", "2", "2.001"},
      {R"({"at_most": 10})", R"("9")", R"("11")"},
      {R"({"at_most": 10})", "0", R"("NaN")"},
      {R"({"at_least": 0})", "0", "null"},
      {R"({"at_least": 1, "at_most": 2})", "1", "3"},
      {R"({"exists": true})", "false", "null"},
      {R"({"exists": false})", "null", "0"}};
  for (const auto& [condition, good, bad] : cases) {
    EXPECT_TRUE(value_meets(condition, good)) << condition << " of " << good;
    EXPECT_FALSE(value_meets(condition, bad)) << condition << " of " << bad;
  }
}

TEST(JsonCondition, AReplyThatLacksTheValueMeetsOnlyTheConditionThatItIsAbsent) {
  for (const char* reply : {"{}", "[]"}) {
    EXPECT_EQ(find_unmet({{"/x", {R"({"exists": false})"}}}, reply), std::nullopt);
    for (const char* condition :
         {"0", "null", R"({"not": 1})", R"({"at_most": 1})", R"({"exists": true})"}) {
      EXPECT_THAT(find_unmet({{"/x", {condition}}}, reply).value_or(""),
                  testing::StartsWith("/x is absent"));
    }
  }
}

TEST(JsonCondition, NothingIsAbsentFromAReplyThatHasNoPlaceForIt) {
  for (const char* reply : {"{}", R"({"orders": null})", "", "<html>Bad gateway</html>"}) {
    EXPECT_NE(find_unmet({{"/orders/0", {R"({"exists": false})"}}}, reply), std::nullopt);
  }
  EXPECT_EQ(find_unmet({{"/orders/0", {R"({"exists": false})"}}}, R"({"orders": []})"),
            std::nullopt);
}

TEST(JsonCondition, AllMustHoldAndTheFirstThatDoesNotIsTold) {
  const JsonConditions conditions{{"/a~1b", {"1"}}, {"/list/1/state", {R"("up")"}}};
  EXPECT_EQ(find_unmet(conditions, R"({"a/b": 1, "list": [0, {"state": "up"}]})"), std::nullopt);
  EXPECT_EQ(find_unmet(conditions, R"({"a/b": 1, "list": [0, {"state": "down"}]})"),
            R"(/list/1/state is "down", where "up" is expected)");
}

TEST(JsonCondition, TextThatIsNoJsonCountsAsOneTrimmedString) {
  const JsonConditions active{{"", {R"("active")"}}};
  EXPECT_EQ(find_unmet(active, " active\n"), std::nullopt);
  EXPECT_EQ(find_unmet(active, "inactive\n"),
            R"(the reply is "inactive", where "active" is expected)");
  EXPECT_EQ(as_json("up\n").text, R"("up")");
  EXPECT_EQ(as_json(R"({ "up": 1 })").text, R"({"up":1})");
}

TEST(JsonCondition, AnIdIsATextOrANumberWithAllItsDigits) {
  EXPECT_EQ(find_scalar(R"({"id": "o-1"})", "/id"), "o-1");
  EXPECT_EQ(find_scalar(R"({"id": 9007199254740993})", "/id"), "9007199254740993");
  for (const std::string value : {R"("")", "null", "true", "[1]", "{}"}) {
    EXPECT_EQ(find_scalar(R"({"id": )" + value + "}", "/id"), std::nullopt) << value;
  }
  EXPECT_EQ(find_scalar("{}", "/id"), std::nullopt);
}

TEST(JsonCondition, ThereAreAtMost64AndEachHasAPointer) {
  JsonConditions conditions{{"", {"1"}}};
  while (conditions.size() < 64) {
    conditions.emplace("/" + std::to_string(conditions.size()), JsonText{"1"});
  }
  EXPECT_NO_THROW(validate_conditions(conditions));
  conditions["/more"] = {"1"};
  EXPECT_THAT(error_from([&] { validate_conditions(conditions); }), testing::HasSubstr("64"));
  EXPECT_THAT(error_from([] { validate_conditions({{"id", {"1"}}}); }),
              testing::HasSubstr("no JSON Pointer"));
}

}  // namespace
}  // namespace provost
