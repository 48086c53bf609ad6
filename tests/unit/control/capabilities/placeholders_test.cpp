#include "control/capabilities/placeholders.h"

#include <gmock/gmock.h>

#include "contract/json_conditions.h"
#include "contract/path_pattern.h"
#include "control/capabilities/filling.h"
#include "support/error_from.h"
#include "support/seeded_property.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Variables with_x(const std::string& value) {
  Variables variables;
  variables.set("x", value);
  return variables;
}

// Made of what means something in one of the places that a value can go to.
std::string awkward_text() {
  const std::vector<std::string> parts{"a",  "é",  " ",   "\n",  "'", "\"", "`", "\\",
                                       "/",  "?",  "&",   "=",   "#", "%",  "+", ";",
                                       "--", "$1", "{x}", "%2f", "}", "@"};
  std::string text;
  for (const std::string& part :
       *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(parts))) {
    text += part;
  }
  return text;
}

TEST(Placeholders, OnlyANameBetweenSingleBracesIsOne) {
  EXPECT_EQ(with_x("1").fill_text(R"({x} {{x}} { x} {} {1} {"k":{x}} {x)"),
            R"(1 {x} { x} {} {1} {"k":1} {x)");
  EXPECT_EQ(with_x("{x}").fill_text("{x}{x}"), "{x}{x}");
  EXPECT_THROW(with_x("1").fill_text("{y}"), MissingValue);
}

TEST(Placeholders, DotsLeadIntoObjectsAndArrays) {
  const Variables values(JsonText{R"({"order": {"lines": [{"sku": "a"}]}})"});
  EXPECT_EQ(values.fill_text("{order.lines.0.sku} {order.lines.0}"), R"(a {"sku":"a"})");
  for (const char* absent : {"{order.lines.1}", "{order.lines.sku}", "{order.lines.0.sku.more}"}) {
    EXPECT_THROW(values.fill_text(absent), MissingValue) << absent;
  }
}

TEST(Placeholders, AValueAddsNoStructureToAUrl) {
  expect_for_seeded_cases([] {
    const std::string value = "v" + awkward_text() + "v";
    const std::string url = with_x(value).fill_url("https://a.test/{x}/end?q={x}&fixed=1");
    const std::string part = url.substr(15, url.find('/', 15) - 15);
    RC_ASSERT(url == "https://a.test/" + part + "/end?q=" + part + "&fixed=1");
    RC_ASSERT(part.find_first_of("?&=#+; \\\n") == std::string::npos);
    RC_ASSERT(percent_decoded(part) == value);
  });
}

TEST(Placeholders, AValueCannotLeaveItsPathNorChooseTheServer) {
  for (const char* value : {"", ".", "..", "a/../b", "a\\..\\b", "..;x"}) {
    EXPECT_THAT(error_from([&] { with_x(value).fill_url("https://a.test/{x}"); }),
                HasSubstr("goes in a URL's path"))
        << value;
    EXPECT_NO_THROW(with_x(value).fill_url("https://a.test/?q={x}"));
  }
  EXPECT_EQ(with_x("v1..2").fill_url("https://a.test/{x}"), "https://a.test/v1..2");
  for (const char* url : {"https://{x}/", "https://a.test:{x}/", "https://a.test{x}", "{x}"}) {
    EXPECT_THAT(error_from([&] { with_x("1").fill_url(url); }), HasSubstr("must be fixed")) << url;
  }
}

TEST(Placeholders, AnAbsentArgumentIsLeftOutButNotWhatProvostShouldKnow) {
  const Variables values = with_x("1");
  EXPECT_EQ(values.fill_url("http://a.test/?y={y}&x={x}"), "http://a.test/?x=1");
  EXPECT_EQ(values.fill_json({R"({"x": "{x}", "y": "{y}"})"}).text, R"({"x":"1"})");
  EXPECT_THROW(values.fill_url("http://a.test/?ref={operation_id}"), MissingValue);
  EXPECT_THROW(values.fill_json({R"({"id": "{result.id}"})"}), MissingValue);
  EXPECT_THROW(values.fill_url("http://a.test/{y}"), MissingValue);
}

TEST(Placeholders, AValueAddsNoStructureToJson) {
  expect_for_seeded_cases([] {
    const std::string value = awkward_text();
    const JsonText text = with_x(value).fill_json({R"({"{x}": "{x}", "in": ["<{x}>"]})"});
    const json::value expected =
        json::object{{"{x}", value}, {"in", json::array(1, json::value("<" + value + ">"))}};
    RC_ASSERT(text.text == canonical_json(expected));
  });
}

TEST(Placeholders, AWholeJsonStringTakesTheValuesType) {
  const Variables values(JsonText{R"({"n": 3, "list": [true, null]})"});
  EXPECT_EQ(values.fill_json({R"(["{n}", "{n} ", "{list}"])"}).text, R"([3,"3 ",[true,null]])");
}

TEST(Placeholders, NoValueChangesAStatement) {
  expect_for_seeded_cases([] {
    const std::string value = awkward_text();
    std::vector<JsonText> parameters{{"7"}};
    RC_ASSERT(with_x(value).fill_sql("SELECT $1, 'it''s', {x}, {y}", parameters) ==
              "SELECT $1, 'it''s', $2, $3");
    RC_ASSERT(parameters.size() == 3U);
    RC_ASSERT(parameters[1].text == canonical_json(json::value(value)));
    RC_ASSERT(parameters[2].text == "null");
  });
}

TEST(Placeholders, InSqlOneBetweenQuotesIsAMistake) {
  for (const char* statement : {"SELECT '{x}'", "SELECT 'a''{x}'", "SELECT \"{x}\""}) {
    std::vector<JsonText> parameters;
    EXPECT_THAT(error_from([&] { with_x("1").fill_sql(statement, parameters); }),
                HasSubstr("must not stand between quotes"));
  }
}

TEST(Placeholders, AValueIsOneWordAndNoOption) {
  const auto words = [](const std::vector<std::string>& command, const std::string& value) {
    return std::get<SshCall>(filled(ChannelRequest(SshCall{.command = command}), with_x(value)))
        .command;
  };
  EXPECT_THAT(words({"echo", "{x}", "{y}"}, "a b; $(c)"), ElementsAre("echo", "a b; $(c)"));
  EXPECT_THAT(words({"ls", "--name={x}", "--", "{x}"}, "-l"),
              ElementsAre("ls", "--name=-l", "--", "-l"));
  for (const char* value : {"-l", "--"}) {
    EXPECT_THAT(error_from([&] { words({"ls", "{x}", "--"}, value); }), HasSubstr("an option"));
  }
  EXPECT_THAT(error_from([&] { words({"ls", "{x}"}, std::string("a\0b", 3)); }), HasSubstr("NUL"));
}

TEST(Placeholders, AHeaderTakesNoControlCharacter) {
  EXPECT_EQ(with_x("a: é ~").fill_header("Note {x}"), "Note a: é ~");
  for (const char byte : {'\r', '\n', '\0', '\x1f', '\x7f'}) {
    EXPECT_THAT(error_from([&] { with_x({'a', byte}).fill_header("{x}"); }),
                HasSubstr("goes in a header"));
  }
}

TEST(Placeholders, AValueStaysWithinItsStringInPromql) {
  expect_for_seeded_cases([] {
    const std::string value = awkward_text();
    const std::string query = with_x(value).fill_promql(R"(up{job="{x}"})");
    RC_ASSERT(query.starts_with("up{job=") && query.ends_with('}'));
    // What JSON reads as one string, PromQL does too.
    const json::value label = parse_json(query.substr(7, query.size() - 8), "the label");
    RC_ASSERT(std::string(label.as_string()) == value);
  });
}

TEST(Placeholders, OutsideAStringPromqlTakesOnlyANumberOrADuration) {
  EXPECT_EQ(with_x("5m").fill_promql(R"(rate(up{a="\""}[{x}]))"), R"(rate(up{a="\""}[5m]))");
  EXPECT_EQ(with_x("0.5").fill_promql("up > {x}"), "up > 0.5");
  for (const char* value : {"", "m", "1 or vector(0)", "5m])"}) {
    EXPECT_THAT(error_from([&] { with_x(value).fill_promql("up > {x}"); }),
                HasSubstr("a number or a duration"));
  }
  for (const char* query : {"up{a='{x}'}", "up{a=`{x}`}"}) {
    EXPECT_THAT(error_from([&] { with_x("1").fill_promql(query); }), HasSubstr("double quotes"));
  }
}

TEST(Placeholders, AValueCannotChooseHowAConditionCompares) {
  const Variables values(JsonText{R"({"x": {"exists": true}})"});
  const JsonConditions conditions = filled(JsonConditions{{"/id", {R"("{x}")"}}}, values);
  EXPECT_NE(find_unmet(conditions, R"({"id": 1})"), std::nullopt);
  EXPECT_EQ(find_unmet(conditions, R"({"id": {"exists": true}})"), std::nullopt);
}

}  // namespace
}  // namespace provost
