#include "control/capabilities/request_match.h"

#include <gtest/gtest.h>

#include "base/document.h"

namespace provost {
namespace {

constexpr std::string_view shop_config = R"(
capabilities:
  create:
    risk: medium
    input: {required: [sku], properties: {sku: {type: string}, n: {type: integer, minimum: 1}}}
    idempotency: {header: Idempotency-Key, ttl: 1h}
    routes:
      - channel: http
        request: {method: POST, url: "https://shop.test/orders",
                  json: {sku: "{sku}", n: "{n}", ref: "{operation_id}", kind: sale}}
  quote:
    risk: low
    routes:
      - {channel: http, request: {method: POST, url: "https://shop.test/orders", json: {dry: true}}}
  remove:
    risk: medium
    input: {properties: {id: {type: integer}, why: {type: string}}}
    routes:
      - {channel: http, request: {method: DELETE, url: "https://shop.test/orders/{id}?why={why}"}}
  rename:
    risk: medium
    input: {properties: {id: {type: string}, name: {type: string}}}
    routes:
      - channel: http
        request: {method: PUT, url: "https://shop.test/users/{id}", form: {id: "{id}", to: "{name}"}}
  export:
    risk: medium
    routes: [{channel: http, request: {url: "https://shop.test/export"}}]
)";

SeenRequest seen(const std::string& method, const std::string& target, const std::string& body = "",
                 const std::string& type = "application/json") {
  return {{{"shop.test", 443}}, {method}, target, {"host", "user-agent"}, type, body};
}

// The capability, with the arguments if the match is exact.
std::string matched(const SeenRequest& request) {
  const Document document = yaml_document(shop_config, "config.yaml");
  const auto match = match_request(CapabilityCatalog::read(Node(document)).common, request);
  return match ? match->capability->name + " " + match->arguments.value_or(JsonText{"?"}).text
               : "nothing";
}

TEST(MatchRequest, RecoversTheArgumentsFromPathQueryJsonAndForm) {
  EXPECT_EQ(matched(seen("POST", "/orders", R"({"kind": "sale", "n": 2, "sku": "a", "ref": "r"})",
                         "Application/JSON; charset=UTF-8")),
            R"(create {"n":2,"sku":"a"})");
  EXPECT_EQ(matched(seen("DELETE", "/orders/7")), R"(remove {"id":7})");
  EXPECT_EQ(matched(seen("DELETE", "/orders/7?why=a+b%26c")), R"(remove {"id":7,"why":"a b&c"})");
  EXPECT_EQ(matched(seen("PUT", "/users/u", "to=A+B&id=u", "application/x-www-form-urlencoded")),
            R"(rename {"id":"u","name":"A B"})");
}

TEST(MatchRequest, AnotherMethodPathOrHostIsNotTheCapability) {
  EXPECT_EQ(matched(seen("GET", "/export")), "export {}");
  EXPECT_EQ(matched(seen("PUT", "/export")), "nothing");
  for (const char* target : {"/", "/exports", "/export/1", "/v2/export", "/x?/export"}) {
    EXPECT_EQ(matched(seen("GET", target)), "nothing") << target;
  }
  SeenRequest elsewhere = seen("GET", "/export");
  elsewhere.servers = {{"other.test", 443}};
  EXPECT_EQ(matched(elsewhere), "nothing");
  elsewhere.servers.push_back({"shop.test", 443});
  EXPECT_EQ(matched(elsewhere), "export {}");
}

TEST(MatchRequest, WhatAServerMightReadAsThePathMatchesWithoutArguments) {
  for (const char* target : {"/EXPORT", "//export", "/x/../export", "/./export", "/export.csv",
                             "/export;v=1", "/x%2f..%2fexport", "/export?all=1"}) {
    EXPECT_EQ(matched(seen("GET", target)), "export ?") << target;
  }
}

TEST(MatchRequest, WhatAServerMightTakeForTheMethodMatchesWithoutArguments) {
  EXPECT_EQ(matched(seen("HEAD", "/export")), "export ?");
  SeenRequest overridden = seen("GET", "/orders/7");
  EXPECT_EQ(matched(overridden), "nothing");
  overridden.methods.emplace_back("DELETE");
  EXPECT_EQ(matched(overridden), "remove ?");
}

TEST(MatchRequest, ABodyThatNoCallWouldSendHasNoArguments) {
  const std::string exact = R"({"sku": "a", "kind": "sale"})";
  EXPECT_EQ(matched(seen("POST", "/orders", exact)), R"(create {"sku":"a"})");
  EXPECT_EQ(matched(seen("POST", "/orders", exact, "text/plain")), "create ?");
  for (const char* body :
       {"", "[]", R"({"sku": "a"})", R"({"kind": "sale"})", R"({"sku": "a", "kind": "gift"})",
        R"({"sku": "a", "kind": "sale", "n": 0})", R"({"sku": "a", "kind": "sale", "price": 0})",
        R"({"sku": "a", "sku": "b", "kind": "sale"})"}) {
    EXPECT_EQ(matched(seen("POST", "/orders", body)), "create ?") << body;
  }
  EXPECT_EQ(matched(seen("DELETE", "/orders/7", "{}")), "remove ?");
}

TEST(MatchRequest, AnAmbiguousValueIsNoArgument) {
  for (const char* target : {"/orders/x", "/orders/7?why=a&why=b", "/orders/7?why=a;id=8"}) {
    EXPECT_EQ(matched(seen("DELETE", target)), "remove ?") << target;
  }
  EXPECT_EQ(matched(seen("PUT", "/users/u", "id=v", "application/x-www-form-urlencoded")),
            "rename ?");
}

TEST(MatchRequest, AHeaderOrAPortThatTheRouteLacksMakesItInexact) {
  SeenRequest request = seen("POST", "/orders", R"({"sku": "a", "kind": "sale"})");
  request.header_names = {"authorization", "idempotency-key"};
  EXPECT_EQ(matched(request), R"(create {"sku":"a"})");
  SeenRequest other_port = request;
  other_port.servers[0].port = 8443;
  EXPECT_EQ(matched(other_port), "create ?");
  request.header_names.emplace_back("x-account");
  EXPECT_EQ(matched(request), "create ?");
}

TEST(MatchRequest, AnExactMatchWinsAndOtherwiseTheRiskiest) {
  EXPECT_EQ(matched(seen("POST", "/orders", R"({"dry": true})")), "quote {}");
  EXPECT_EQ(matched(seen("POST", "/orders", R"({"dry": false})")), "create ?");
}

}  // namespace
}  // namespace provost
