#include "control/capabilities/input_schema.h"

#include <gmock/gmock.h>

#include "support/error_from.h"

namespace provost {
namespace {

using testing::HasSubstr;

JsonText schema_from(const std::string& yaml) {
  const Document document = yaml_document(yaml, "config.yaml");
  return read_input_schema(Node(document));
}

std::string complaint_about(const std::string& schema, const std::string& arguments) {
  const JsonText rules = schema_from(schema);
  return error_from([&] { checked_arguments(rules, {arguments}); });
}

TEST(InputSchema, EachKeywordTakesTheLastGoodValueAndRefusesTheFirstBadOne) {
  const std::vector<std::array<std::string, 4>> cases{
      {"type: string", R"("1")", "1", "must be of type string"},
      {"type: integer", "2.0", "2.5", "must be of type integer"},
      {"type: number", "2.5", R"("2.5")", "must be of type number"},
      {"type: boolean", "false", "0", "must be of type boolean"},
      {"type: array", "[]", "{}", "must be of type array"},
      {"type: object", "{}", "[]", "must be of type object"},
      {"type: [string, null]", "null", "false", "must be of type string or null"},
      {"minimum: 1", "1", "0.999", "must be at least 1"},
      {"maximum: 9", "9", "9.001", "must be at most 9"},
      {"exclusiveMinimum: 0", "0.001", "0", "must be above 0"},
      {"exclusiveMaximum: 9", "8.999", "9", "must be below 9"},
      {"minLength: 2", R"("ab")", R"("é")", "must have at least 2 characters"},
      {"maxLength: 2", R"("éé")", R"("abc")", "must have at most 2 characters"},
      {"minItems: 1", "[0]", "[]", "must have at least 1 items"},
      {"maxItems: 1", "[0]", "[0, 0]", "must have at most 1 items"},
      {"enum: [1, a]", "1", R"("1")", R"(must be one of [1,"a"])"},
      {"type: string, enum: [1.10]", R"("1.10")", R"("1.1")", R"(must be one of ["1.10"])"},
      {"const: true", "true", R"("true")", "must be true"},
      {"pattern: '^v[0-9]$'", R"("v1")", R"("v1\n")", "must match `^v[0-9]$`"},
      {"pattern: b", R"("abc")", R"("ac")", "must match `b`"},
      {"format: date", R"("2024-02-29")", R"("2026-13-01")", "must be a date"},
      {"format: date-time", R"("2026-01-31T23:59:59Z")", R"("2026-01-31")", "must be a time"}};
  for (const auto& [keywords, good, bad, complaint] : cases) {
    const std::string schema = "properties: {x: {" + keywords + "}}";
    EXPECT_EQ(complaint_about(schema, R"({"x": )" + good + "}"), "(no error)") << keywords;
    EXPECT_THAT(complaint_about(schema, R"({"x": )" + bad + "}"),
                HasSubstr("the argument `x` " + complaint));
  }
}

TEST(InputSchema, AComplaintNamesTheValueByItsPath) {
  const std::string schema =
      "properties: {lines: {items: {required: [sku], properties: {sku: {type: string}}}}}";
  EXPECT_EQ(complaint_about(schema, R"({"lines": [{"sku": "a"}]})"), "(no error)");
  EXPECT_THAT(complaint_about(schema, R"({"lines": [{"sku": "a"}, {"sku": 1}]})"),
              HasSubstr("`lines.1.sku` must be"));
  EXPECT_THAT(complaint_about(schema, R"({"lines": [{}]})"),
              HasSubstr("`lines.0.sku` is required"));
}

TEST(InputSchema, AnArgumentThatItDoesNotNameNeedsAdditionalProperties) {
  const std::string other = R"({"other": 1})";
  EXPECT_THAT(complaint_about("type: object", other), HasSubstr("no argument `other`"));
  EXPECT_EQ(complaint_about("required: [other]", other), "(no error)");
  EXPECT_EQ(complaint_about("additionalProperties: true", other), "(no error)");
  EXPECT_THAT(complaint_about("additionalProperties: {type: string}", other),
              HasSubstr("`other` must be of type string"));

  const std::string nested = R"({"x": {"other": 1}})";
  EXPECT_EQ(complaint_about("properties: {x: {type: object}}", nested), "(no error)");
  EXPECT_THAT(complaint_about("properties: {x: {additionalProperties: false}}", nested),
              HasSubstr("no argument `x.other`"));
}

TEST(InputSchema, NoArgumentStandsInForWhatProvostSupplies) {
  for (const std::string name : {"operation_id", "caller", "caller.user", "before"}) {
    EXPECT_THAT(complaint_about("additionalProperties: true", "{\"" + name + "\": 1}"),
                HasSubstr("Provost supplies"));
    EXPECT_THAT(error_from([&] { schema_from("required: [" + name + "]"); }),
                HasSubstr("give the argument another name"));
  }
}

TEST(InputSchema, ADefaultFillsInOnlyWhatIsAbsent) {
  const JsonText schema =
      schema_from("properties: {n: {default: 1}, s: {type: string, default: 1}}");
  EXPECT_EQ(checked_arguments(schema, {}).text, R"({"n":1,"s":"1"})");
  EXPECT_EQ(checked_arguments(schema, {R"({"n": 0, "s": ""})"}).text, R"({"n":0,"s":""})");
}

TEST(InputSchema, AFormatTakesOnlyItsOwnForm) {
  const std::vector<std::array<std::string, 3>> cases{
      {"date", "2024-02-29", "2026-02-29"},
      {"date", "2026-02-03", "2026-2-3"},
      {"uuid", "123e4567-e89b-12d3-a456-426614174000", "123e4567"},
      {"email", "a@b.test", "a.test"},
      {"uri", "https://a.test/", "a.test"}};
  for (const auto& [format, good, bad] : cases) {
    const JsonText schema = schema_from("properties: {x: {format: " + format + "}}");
    const auto check = [&](const std::string& text) {
      checked_arguments(schema, {R"({"x": ")" + text + "\"}"});
    };
    EXPECT_NO_THROW(check(good)) << good;
    EXPECT_THROW(check(bad), Error) << bad;
  }
}

TEST(InputSchema, WhatItCouldNotEnforceDoesNotLoad) {
  for (const std::string keyword :
       {"oneOf: []", "format: ipv4", "pattern: '(?=a)'", "type: text", "minimum: few"}) {
    EXPECT_THAT(error_from([&] { schema_from("properties:\n  x:\n    " + keyword); }),
                HasSubstr("config.yaml:3: properties.x"));
  }
  EXPECT_THAT(error_from([] { schema_from("type: array"); }), HasSubstr("must be `object`"));
}

}  // namespace
}  // namespace provost
