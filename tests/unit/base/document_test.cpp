// JSON, YAML, and the codec that reads structs from both.

#include "base/document.h"

#include <bit>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/codec.h"
#include "support/error_from.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string canonical(std::string_view text) {
  return canonical_json(parse_json(text, "input"));
}

std::string json_error(std::string_view text) {
  return error_from([&] { parse_json(text, "input"); });
}

std::string nested(std::size_t depth) {
  return std::string(depth, '[') + std::string(depth, ']');
}

TEST(CanonicalJson, MatchesTheExampleOfRfc8785) {
  EXPECT_EQ(canonical(R"({"numbers": [333333333.33333329, 1E30, 4.50, 2e-3,
                                      0.000000000000000000000000001],
                          "string": "\u20ac$\u000F\u000aA'\u0042\u0022\u005c\\\"\/",
                          "literals": [null, true, false]})"),
            R"({"literals":[null,true,false],"numbers":[333333333.3333333,1e+30,4.5,0.002,1e-27],)"
            R"("string":"€$\u000f\nA'B\"\\\\\"/"})");
}

TEST(CanonicalJson, SortsKeysByUtf16CodeUnits) {
  EXPECT_EQ(canonical(R"({"\u20ac":5,"\r":1,"\ufb33":7,"1":2,"\ud83d\ude00":6,"\u0080":3,)"
                      R"("\u00f6":4})"),
            "{\"\\r\":1,\"1\":2,\"\xC2\x80\":3,\"\u00f6\":4,\"\u20ac\":5,\"😀\":6,\"\ufb33\":7}");
}

TEST(CanonicalJson, WritesTheNumbersOfRfc8785AppendixB) {
  const std::vector<std::pair<std::uint64_t, std::string>> vectors = {
      {0x8000000000000000, "0"},
      {0x0000000000000001, "5e-324"},
      {0xffefffffffffffff, "-1.7976931348623157e+308"},
      {0x4340000000000000, "9007199254740992"},
      {0x4430000000000000, "295147905179352830000"},
      {0x44b52d02c7e14af5, "9.999999999999997e+22"},
      {0x44b52d02c7e14af6, "1e+23"},
      {0x444b1ae4d6e2ef4f, "999999999999999900000"},
      {0x444b1ae4d6e2ef50, "1e+21"},
      {0x3eb0c6f7a0b5ed8c, "9.999999999999997e-7"},
      {0x3eb0c6f7a0b5ed8d, "0.000001"},
      {0x41b3de4355555554, "333333333.33333325"},
      {0xbecbf647612f3696, "-0.0000033333333333333333"},
      {0x43143ff3c1cb0959, "1424953923781206.2"}};
  for (const auto& [bits, text] : vectors) {
    EXPECT_EQ(canonical_json(std::bit_cast<double>(bits)), text);
    EXPECT_EQ(canonical(text), text);
    EXPECT_EQ(canonical("[" + text + "]"), "[" + text + "]");
  }
}

TEST(Json, RefusesWhatTwoReadersCouldUnderstandDifferently) {
  EXPECT_EQ(canonical("\xEF\xBB\xBF{\"a\":{\"a\":1}}\r\n"), R"({"a":{"a":1}})");
  EXPECT_THAT(json_error("{\"a\":1,\n\"\\u0061\":2}"), HasSubstr("duplicate key `a` at line 2"));
  for (const char* text : {"", "{} {}", "[1,]", "\"\xFF\"", R"("\ud800")", "NaN", "// c\n1"}) {
    EXPECT_THAT(json_error(text), StartsWith("input is not valid JSON")) << text;
  }
}

TEST(Json, LimitsDepth) {
  EXPECT_EQ(canonical(nested(deepest_nesting)), nested(deepest_nesting));
  EXPECT_THAT(json_error(nested(deepest_nesting + 1)), HasSubstr("limit of 32 levels"));
  EXPECT_THAT(json_error(nested(1'000'000)), HasSubstr("limit of 32 levels"));
}

TEST(Json, IsIndentedForPeople) {
  EXPECT_EQ(pretty_json(parse_json(R"({"a":[0.5,{}],"b":[]})", "input")),
            "{\n  \"a\": [\n    0.5,\n    {}\n  ],\n  \"b\": []\n}");
}

struct Sample {
  std::string name;
  std::vector<std::string> words;
  std::optional<std::string> note;
  std::uint8_t level = 0;
  bool on = false;

  bool operator==(const Sample&) const = default;

  static void describe(auto& self, auto& field) {
    field("name", self.name, required);
    field("words", self.words);
    field("note", self.note);
    field("level", self.level);
    field("on", self.on);
  }
};

Sample from_yaml(std::string_view text) {
  const Document document = yaml_document(text, "a.yaml");
  return from_node<Sample>(Node(document));
}

std::string yaml_error(std::string_view text) {
  return error_from([&] { from_yaml(text); });
}

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(Yaml, ReadsTheSameInEveryEncodingAndLineEnding) {
  const Sample expected{.name = "café", .note = "one\ntwo\n", .level = 3};
  const std::u16string wide = u"\uFEFFname: café\r\nnote: |\r\n  one\r\n  two\r\nlevel: 3\r\n";
  EXPECT_EQ(from_yaml("name: café\nnote: |\n  one\n  two\nlevel: 3\n"), expected);
  EXPECT_EQ(from_yaml("\xEF\xBB\xBFname: café\r\nnote: |\r\n  one\r\n  two\r\nlevel: 3\r\n"),
            expected);
  EXPECT_EQ(from_yaml(as_utf16(wide, false)), expected);
  EXPECT_EQ(from_yaml(as_utf16(wide, true)), expected);
}

TEST(Yaml, ScalarsTakeTheTypeOfTheirField) {
  const Sample sample =
      from_yaml("<<: {name: base, level: 2}\nname: no\non: yes\nwords: [1.10, 007]");
  EXPECT_EQ(sample, (Sample{.name = "no", .words = {"1.10", "007"}, .level = 2, .on = true}));
}

TEST(Yaml, ComplaintsNameTheLine) {
  EXPECT_EQ(yaml_error("name: a\r\n\r\nlevle: 1\r\n"),
            "a.yaml:3: levle: unknown key `levle`; the nearest known key is `level`");
  EXPECT_EQ(yaml_error("name: a\nwords:\n  - b\n  - [c]\n"), "a.yaml:4: words[1]: expected text");
  EXPECT_EQ(yaml_error("name: a\nname: b\n"), "a.yaml:2: duplicate key `name`");
  EXPECT_THAT(yaml_error("name: a\nnote: caf\xE9\n"), StartsWith("a.yaml:2: this line is not UTF"));
  EXPECT_THAT(yaml_error("name: a\nnote: b: c\n"), StartsWith("a.yaml:2: not valid YAML"));
  EXPECT_THAT(yaml_error("name: a\n---\nname: b\n"), StartsWith("a.yaml:3: a second"));
  EXPECT_THAT(yaml_error("# nothing\n"), HasSubstr("`name` is required"));
}

TEST(Yaml, LimitsDepthAndAliases) {
  EXPECT_TRUE(yaml_document(nested(deepest_nesting), "a.yaml").root.is_array());
  EXPECT_THAT(yaml_error(nested(deepest_nesting + 2)), HasSubstr("limit of 32 levels"));
  EXPECT_THAT(yaml_error(nested(5000)), HasSubstr("limit of 32 levels"));
  EXPECT_THAT(yaml_error("&a [*a]"), HasSubstr("limit of 32 levels"));
  std::string bomb = "a: &a " + std::string(10'000, 'x') + "\n";
  for (char name = 'b'; name <= 'z'; ++name) {
    const char last = static_cast<char>(name - 1);
    bomb += {name, ':', ' ', '&', name, ' ', '[', '*', last, ',', ' ', '*', last, ']', '\n'};
  }
  EXPECT_THAT(yaml_error(bomb), HasSubstr("expands beyond the limit"));
}

TEST(Codec, RoundTripsAnyBytes) {
  EXPECT_TRUE(rc::check([](const std::string& name, const std::vector<std::string>& words) {
    const Sample sample{.name = name + '\0', .words = words, .note = name, .level = 255};
    for (const Emit emit : {Emit::all, Emit::set_only}) {
      RC_ASSERT(from_json_text<Sample>(to_json_text(sample, emit), "input", Keys::strict) ==
                sample);
    }
  }));
}

TEST(Codec, WritesBytesThatAreNotUtf8Twice) {
  EXPECT_EQ(to_json_text(Sample{.name = "a\xFF"}, Emit::set_only),
            "{\"name\":\"a\uFFFD\",\"name_base64\":\"Yf8=\"}");
  EXPECT_THAT(from_json_text<Sample>(R"({"name":"","words_base64":["/w=="]})", "input").words,
              ElementsAre("\xFF"));
}

TEST(Codec, RefusesWrongTypesAndOnlyStrictlyUnknownKeys) {
  const auto complaint = [](const std::string& more, Keys keys = Keys::strict) {
    return error_from([&] { from_json_text<Sample>(R"({"name":"a",)" + more + "}", "in", keys); });
  };
  EXPECT_EQ(complaint(R"("later":1)", Keys::lenient), "(no error)");
  EXPECT_THAT(complaint(R"("later":1)"), HasSubstr("unknown key `later`"));
  for (const char* level : {"256", "-1", "1.5"}) {
    EXPECT_EQ(complaint(R"("level":)" + std::string(level)),
              "in: level: expected a whole number from 0 to 255");
  }
  EXPECT_EQ(complaint(R"("on":"true")"), "in: on: expected true or false");
  EXPECT_THAT(complaint(R"("note_base64":"*")"), HasSubstr("expected base64"));
}

}  // namespace
}  // namespace provost
