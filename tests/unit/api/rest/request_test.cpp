// What is decided about a request before it reaches the harness.

#include <unistd.h>

#include <gmock/gmock.h>

#include "api/rest/authentication.h"
#include "api/rest/query.h"
#include "api/rest/route.h"
#include "contract/operation.h"

namespace provost::rest {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// The subject, or the status of the refusal.
std::string caller_of(std::optional<uid_t> peer_uid, http::Fields fields) {
  const auto find_holder = [](std::string_view token) {
    return token == "good" ? std::optional(Identity{"web", "ci", Role::agent}) : std::nullopt;
  };
  try {
    return authenticate({{.fields = std::move(fields)}, peer_uid}, find_holder).subject();
  } catch (const http::Problem& problem) {
    return std::to_string(problem.status());
  }
}

TEST(Authentication, TheOwnerIsOurOwnUidWithNoCredentials) {
  EXPECT_EQ(caller_of(geteuid(), {}), "owner:owner");
  EXPECT_EQ(caller_of(geteuid() + 1, {}), "401");
  EXPECT_EQ(caller_of(std::nullopt, {}), "401");
}

TEST(Authentication, CredentialsWinAndNeverFallBackToTheOwner) {
  EXPECT_EQ(caller_of(std::nullopt, {{"authorization", "bearer good"}}), "agent:ci");
  EXPECT_EQ(caller_of(geteuid(), {{"Authorization", "Bearer good"}}), "agent:ci");
  for (const char* bad : {"Bearer bad", "Bearer", "", "Basic good"}) {
    EXPECT_EQ(caller_of(geteuid(), {{"Authorization", bad}}), "401") << bad;
  }
}

TEST(Route, MatchesWholePathsAndNamesTheRightMethod) {
  const std::vector<Route> routes{{"GET", "/v1/things/{id}"},
                                  {"POST", "/v1/things"},
                                  {"GET", "/open", nullptr, {}, Access::anybody}};
  EXPECT_EQ(match_route(routes, "HEAD", {"v1", "things", "a/b"}).id, "a/b");
  EXPECT_THAT([&] { match_route(routes, "PUT", {"v1", "things"}); },
              ThrowsMessage<http::Problem>(HasSubstr("takes POST, not PUT")));
  using Segments = std::vector<std::string>;
  for (const Segments& path : {Segments{}, Segments{"v1"}, Segments{"v1", "things", ""},
                               Segments{"v1", "things", "a", "b"}, Segments{"v1/things"}}) {
    EXPECT_THAT([&] { match_route(routes, "GET", path); },
                ThrowsMessage<http::Problem>(HasSubstr("there is no route")));
  }
  EXPECT_TRUE(is_public(routes, {"open"}));
  EXPECT_FALSE(is_public(routes, {"open", "..", "v1", "things"}));
}

TEST(Route, APathThatIsSpelledOutIsNoId) {
  const std::vector<Route> routes{{"DELETE", "/things/{id}"}, {"POST", "/things/new"}};
  EXPECT_EQ(match_route(routes, "DELETE", {"things", "old"}).id, "old");
  EXPECT_THAT([&] { match_route(routes, "DELETE", {"things", "new"}); },
              ThrowsMessage<http::Problem>(HasSubstr("takes POST, not DELETE")));
}

TEST(Query, ReadsTypedValuesAndRefusesTheRest) {
  const auto query = [](http::Fields members) { return Query(std::move(members), names("k")); };
  EXPECT_TRUE(query({{"k", ""}}).flag("k"));
  EXPECT_FALSE(query({{"k", "False"}}).flag("k", true));
  EXPECT_EQ(query({{"k", "12"}}).number("k"), 12);
  EXPECT_EQ(query({{"k", "running"}}).choice<OperationState>("k"), OperationState::running);
  EXPECT_EQ(query({{"k", "a=b=c"}, {"k", "d="}}).pairs("k").at("a"), "b=c");
  EXPECT_THAT([&] { query({{"j", "1"}}); }, ThrowsMessage<Error>(HasSubstr("`j` is unknown")));
  EXPECT_THROW(query({{"k", "maybe"}}).flag("k"), Error);
  EXPECT_THROW(query({{"k", "-1"}}).number("k"), Error);
  EXPECT_THROW(query({{"k", "1"}, {"k", "2"}}).text("k"), Error);
  EXPECT_THROW(query({{"k", "done"}}).choice<OperationState>("k"), Error);
  EXPECT_THROW(query({{"k", "a"}}).pairs("k"), Error);
}

}  // namespace
}  // namespace provost::rest
