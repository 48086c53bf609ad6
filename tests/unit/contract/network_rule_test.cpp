#include "contract/network_rule.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "support/error_from.h"
#include "support/seeded_property.h"

namespace provost {
namespace {

using testing::HasSubstr;

bool reaches(std::string_view rule, std::string_view host, std::uint16_t port = 443) {
  return NetworkRule(rule).matches(Host::parse(host).value(), port);
}

bool permits(std::string_view pattern, std::string_view path) {
  return PathPattern(pattern).matches(RequestPath(path));
}

std::string text_from(const std::vector<std::string>& pieces) {
  std::string text;
  for (const std::string& piece : *rc::gen::resize(
           8, rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces)))) {
    text += piece;
  }
  return text;
}

TEST(NetworkRule, MatchesANameAndNoLookAlike) {
  EXPECT_TRUE(reaches("API.test.", "api.TEST"));
  EXPECT_TRUE(reaches("*.cdn.test", "a.b.cdn.test"));
  for (const char* other : {"xapi.test", "api.test.evil.test", "a.api.test", "api-test.test"}) {
    EXPECT_FALSE(reaches("api.test", other)) << other;
  }
  EXPECT_FALSE(reaches("*.cdn.test", "cdn.test"));
  EXPECT_FALSE(reaches("*.cdn.test", "evilcdn.test"));
}

TEST(NetworkRule, MatchesPortsAndRanges) {
  EXPECT_TRUE(reaches("a.test", "a.test", 80));
  EXPECT_FALSE(reaches("a.test", "a.test", 8080));
  EXPECT_TRUE(reaches("a.test:8000-8099", "a.test", 8099));
  EXPECT_FALSE(reaches("a.test:8000-8099", "a.test", 8100));
  EXPECT_TRUE(reaches("a.test:*", "a.test", 1));
  EXPECT_TRUE(reaches("10.1.0.0/16:5432", "::ffff:10.1.2.3", 5432));
  EXPECT_FALSE(reaches("10.1.0.0/16:5432", "10.2.0.1", 5432));
  EXPECT_TRUE(reaches("fd00::/8", "fd12::1"));
  EXPECT_TRUE(reaches("GET [fd00::]/8:443/a", "[fd12::1]"));
  EXPECT_FALSE(reaches("::/0", "10.0.0.1"));
  EXPECT_FALSE(reaches("0.0.0.0/0", "a.test"));
}

TEST(NetworkRule, SaysWhatIsWrongWithABadOne) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"https://a.test", "scheme"}, {"*", "`open`"},           {"a.test:0", "port"},
      {"a.test:65536", "port"},     {"a.test:", "port"},       {"get a.test", "capitals"},
      {"a.test/x?y", "query"},      {"a.test/a/../b", "`..`"}, {"bücher.test", "xn--"},
      {"a*.test", "no name"},       {"0x7f.1", "no name"},     {"2130706433", "no name"},
      {"10.0.0.0/33", "no name"},   {"", "no name"},           {std::string(2000, 'a'), "limit"}};
  for (const auto& [rule, complaint] : cases) {
    EXPECT_THAT(error_from([text = rule] { return NetworkRule(text); }), HasSubstr(complaint));
  }
}

TEST(NetworkRule, CoversOnlyWhatIsNoWider) {
  const NetworkRule granted("GET,HEAD *.git.test/acme/**");
  EXPECT_TRUE(granted.covers(NetworkRule("GET a.git.test:443/acme/*/info")));
  EXPECT_TRUE(granted.covers(NetworkRule("HEAD *.eu.git.test/acme/**")));
  for (const char* wider :
       {"a.git.test/acme/**", "GET a.git.test", "GET,PUT a.git.test/acme/x", "GET a.git.test/*/x",
        "GET a.git.test:22/acme/x", "GET *.test/acme/x"}) {
    EXPECT_FALSE(granted.covers(NetworkRule(wider))) << wider;
  }
  EXPECT_FALSE(NetworkRule("a.test/*").covers(NetworkRule("a.test/**")));
  EXPECT_FALSE(NetworkRule("a.test").covers(NetworkRule("*.a.test")));
}

TEST(PathPattern, MatchesWhatEveryServerReadsAsInside) {
  for (const char* inside :
       {"/pub", "/pub/", "/pub/a/b", "/%70ub/a", "/pub/a/../b", "/pub/./a", "/pub//a",
        "/pub/@scope%2fname", "/pub/a;v=1", "/pub/100%25", "/pub/caf%C3%A9", "/pub/..a"}) {
    EXPECT_TRUE(permits("/pub/**", inside)) << inside;
  }
  for (const char* outside : {"/",
                              "/public",
                              "/PUB/a",
                              "/pub/../x",
                              "/pub/%2e%2e/x",
                              "/pub/..%2fx",
                              "/pub/%252e%252e/x",
                              "/pub/..;/x",
                              "/pub/..\\x",
                              "/pub/..%5cx",
                              "/pub/a//../../x",
                              "/x/../pub/a",
                              "//pub/a",
                              "/pub%2fa",
                              "/pub/..%20/x",
                              "/pub/%c0%ae%c0%ae/x",
                              "/pub/%u002e%u002e/x",
                              "/pub/a%00",
                              "/pub/%25252e%25252e/x",
                              "/pub/a%2fb/../../x",
                              "/x#/pub/a",
                              "pub/a",
                              "*"}) {
    EXPECT_FALSE(permits("/pub/**", outside)) << outside;
  }
  EXPECT_TRUE(permits("/v1/*/items/*.json", "/v1/a/items/b.json"));
  EXPECT_FALSE(permits("/v1/*", "/v1/a%2fb"));
  EXPECT_FALSE(permits("/a%2A", "/ab"));
  const std::string deep = "/" + join(std::vector<std::string>(32, "a"), "/");
  EXPECT_TRUE(permits(deep, deep));
  EXPECT_THAT(error_from([&] { return PathPattern(deep + "/a"); }), HasSubstr("32 segments"));
  EXPECT_TRUE(permits("/projects/acme%2Fapp/**", "/projects/acme%2fapp/issues"));
  EXPECT_FALSE(permits("/projects/acme%2Fapp/**", "/projects/acme/app/issues"));
  EXPECT_FALSE(permits("/projects/acme%2Fapp/**", "/projects/acme%2Fapp/..%2Fother"));
}

TEST(PathPattern, NoMatchedPathLeavesTheFolderOnAServerThatDecodesAndFollowsDots) {
  expect_for_seeded_cases(
      [] {
        const std::string path =
            "/pub" + text_from({"/", "/", "a", "pub", ".", "..", "%2e", "%2f", "%5c", "\\", "%25"});
        std::vector<std::string> walked;
        std::string name;
        for (const char letter : percent_decoded(path) + "/") {
          if (letter != '/' && letter != '\\') {
            name += letter;
            continue;
          }
          if (name == ".." && !walked.empty()) {
            walked.pop_back();
          } else if (!name.empty() && name != "." && name != "..") {
            walked.push_back(name);
          }
          name.clear();
        }
        RC_ASSERT(!permits("/pub/**", path) || (!walked.empty() && walked.front() == "pub"));
      },
      2000);
}

TEST(PathPattern, OneThatCoversAnotherMatchesAllItsPaths) {
  expect_for_seeded_cases(
      [] {
        const std::vector<std::string> pieces{"/a", "/b", "/*", "/**", "/a*"};
        const PathPattern wide("/" + text_from(pieces));
        const PathPattern narrow("/" + text_from(pieces));
        const RequestPath path(text_from({"/a", "/b", "/ab"}) + "/");
        RC_ASSERT(!wide.covers(narrow) || !narrow.matches(path) || wide.matches(path));
      },
      2000);
}

TEST(NetworkRule, AnyTextIsRefusedOrCoversItself) {
  expect_for_seeded_cases(
      [] {
        const std::string text = text_from({"GET", " ", ",", "a.test", "*.", "10.0.0.0", "/8", ":",
                                            "443", "-", "[", "]", "::1", "/", "**", "%2e", "*"});
        std::optional<NetworkRule> rule;
        const std::string error = error_from([&] { rule.emplace(text); });
        const bool holds = rule ? rule->covers(NetworkRule(rule->text()))
                                : error.find("is not [METHODS ]HOST") != std::string::npos;
        RC_ASSERT(holds);
      },
      2000);
}

}  // namespace
}  // namespace provost
