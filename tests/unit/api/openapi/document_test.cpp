#include "api/openapi/document.h"

#include <gmock/gmock.h>

namespace provost::openapi {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Branch {
  static constexpr std::string_view type = "branch";
  std::optional<Time> grown_at;
  std::vector<Branch> twigs;

  static void describe(auto& self, auto& field) {
    field("grown_at", self.grown_at);
    field("twigs", self.twigs, required);
  }
};

TEST(OpenApi, EveryRouteHasItsFactsAndAllFactsTheirRoute) {
  EXPECT_NO_THROW(format_document(rest::all_routes(), route_facts()));

  std::vector<rest::Route> routes = rest::all_routes();
  const auto format = [&] { format_document(routes, route_facts()); };
  routes.push_back({"GET", "/v1/novelties"});
  EXPECT_THAT(format, ThrowsMessage<Error>(HasSubstr("GET /v1/novelties is missing")));
  routes.resize(routes.size() - 2);
  EXPECT_THAT(format, ThrowsMessage<Error>(HasSubstr("which is no route")));
  routes = rest::all_routes();
  routes.front().access = rest::Access::anybody;
  EXPECT_THAT(format, ThrowsMessage<Error>(HasSubstr("whether it needs a token")));
}

TEST(OpenApi, ARequestIsClosedAndAReplyIsWhole) {
  Schemas schemas(json::object{{"Branch.twigs", {{"maxItems", 2}}}});
  EXPECT_EQ(json::serialize(schemas.of(shape_of<Branch>, Direction::request)),
            R"({"$ref":"#/components/schemas/Branch"})");
  schemas.of(shape_of<Branch>, Direction::reply);
  constexpr std::string_view expected = R"({
    "Branch": {
      "type": "object",
      "properties": {
        "type": {"type": "string", "const": "branch"},
        "grown_at": {"type": ["string", "null"], "format": "date-time"},
        "twigs": {"type": "array", "items": {"$ref": "#/components/schemas/Branch"}, "maxItems": 2}},
      "required": ["type", "twigs"],
      "additionalProperties": false},
    "RecordedBranch": {
      "type": "object",
      "properties": {
        "type": {"type": "string", "const": "branch"},
        "grown_at": {"type": ["string", "null"], "format": "date-time"},
        "twigs": {"type": "array", "items": {"$ref": "#/components/schemas/RecordedBranch"}}},
      "required": ["type", "grown_at", "twigs"]}})";
  EXPECT_EQ(canonical_json(schemas.take_all()), canonical_json(parse_json(expected, "expected")));
}

TEST(OpenApi, ARuleForAFieldThatNoRequestHasIsAnError) {
  Schemas schemas(json::object{{"Branch.leaves", {{"maxItems", 2}}}});
  schemas.of(shape_of<Branch>, Direction::request);
  EXPECT_THAT([&] { schemas.take_all(); }, ThrowsMessage<Error>(HasSubstr("Branch.leaves")));
}

}  // namespace
}  // namespace provost::openapi
