#include "control/capabilities/definition.h"

#include <gmock/gmock.h>

#include "control/capabilities/catalog.h"
#include "support/error_from.h"

namespace provost {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* usual_route = "{channel: http, request: {url: 'http://a.test/{sku}'}}";

// The route is on line 6, and `more` from line 7.
std::string config_with(const std::string& route, const std::string& more = "",
                        const std::string& risk = "low") {
  return "capabilities:\n  act:\n    risk: " + risk + "\n    input: {required: [sku]}\n" +
         "    routes:\n      - " + route + "\n    " + more + "\n";
}

CapabilityCatalog catalog_from(const std::string& yaml) {
  const Document document = yaml_document(yaml, "config.yaml");
  return CapabilityCatalog::read(Node(document));
}

std::string loading_error(const std::string& yaml) {
  return error_from([&] { catalog_from(yaml); });
}

TEST(Definition, AMistakeInARouteNamesItsPlaceAndItsCorrectionLoads) {
  const std::string web = "http, request: {url: 'http://a.test/', ";
  const std::string post = web + "method: POST, ";
  const std::string sql = "sql, request: {database: 'sqlite:/a.db'";
  const std::string shell = "shell, request: {command: ";
  const std::vector<std::array<std::string, 4>> cases{
      {"http, request: {url: ", "'http://a.test/{sku}'}", "'http://{sku}.test/'}", "must be fixed"},
      {"http, request: {url: ", "'http://a.test/@'}", "'http://a:b@a.test/'}", "no credentials"},
      {post, "json: '{{skew}}'}", "json: '{skew}'}", "no argument under `input`"},
      {post, "json: '{operation_id}'}", "json: '{resource_id}'}", "not known at this point"},
      {web, "method: POST, json: 1}", "json: 1}", "needs a `method`"},
      {shell, "[bash, -euo, pipefail, -c, 'echo $0', '{sku}']}",
       "[bash, -euo, pipefail, -c, 'echo {sku}']}", "would be code"},
      {shell, "[env, /bin/sh, -ce, --, a, '{sku}']}", "[env, /bin/sh, -ce, --, '{sku}']}",
       "would be code"},
      {shell, "[python3.11, a.py, -c, '{sku}']}", "[python3.11, -c, 'print({sku})']}",
       "would be code"},
      {shell, "[node, --eval=1, '{sku}']}", "[node, '--eval={sku}']}", "would be code"},
      {web, "method: PUT}", "method: put}", "a word in capitals"},
      {web, "headers: {X-Host: a}}", "headers: {Host: a}}", "sets the header `Host` itself"},
      {post, "body: '{sku}'}", "body: 'sku={sku}'}", "use `json` or `form`"},
      {post, "json: 1}", "json: 1, body: a}", "only one of"},
      {web + "secret: KEY, ", "secret_header: 'A: {secret}'}", "secret_header: A}", "reads like"},
      {web + "method: GET}, ", "security: 1", "security: 1.01", "from 0 to 1"},
      {web + "method: GET}, ", "cost: 0", "cost: -0.01", "`cost` from 0"},
      {web + "method: GET}, ", "resource_id: /id", "resource_id: id", "no JSON Pointer"},
      {sql, ", statement: 'SELECT {sku}'}", ", statement: '{sku}'}", "`statement_argument`"},
      {sql, "}, statement_argument: sku", "}", "give the request a `statement`"},
      {sql, "}, statement_argument: sku", ", read_only: false}, statement_argument: sku",
       "of read-only SQL"},
      {shell, "[echo, '{sku}']}", "['{sku}']}", "a fixed program"},
      {shell, "[sh, -c, 'echo $1', sh, '{sku}']}", "[sh, -c, 'echo {sku}']}", "would be code"}};
  for (const auto& [start, good, bad, complaint] : cases) {
    EXPECT_EQ(loading_error(config_with("{channel: " + start + good + "}")), "(no error)");
    EXPECT_THAT(
        loading_error(config_with("{channel: " + start + bad + "}")),
        AllOf(HasSubstr("config.yaml:6: capabilities.act.routes[0]"), HasSubstr(complaint)));
  }
}

TEST(Definition, AMistakeElsewhereNamesItsPlaceAndItsCorrectionLoads) {
  const std::string status = "{url: 'http://a.test/{resource_id}', applied: ";
  const std::vector<std::array<std::string, 4>> cases{
      {"target", "'{caller.user}/{sku}'", "'{operation_id}'", "not known at this point"},
      {"idempotency", "{header: Key, ttl: 30d}", "{header: Key, ttl: 721h}", "a time up to"},
      {"idempotency", "none", "{header: Key}", "ttl"},
      {"status", status + "{/n: 1}}", status + "{}}", "at least one condition"},
      {"status", status + "{/n: 1}}", status + "{n: 1}}", "no JSON Pointer"},
      {"state", "{database: 'sqlite:/a.db', statement: 'SELECT 1'}",
       "{database: 'sqlite:/a.db', statement: 'SELECT 1', read_only: false}", "only reads"},
      {"checks", "[{type: exit_code}]", "[{type: file, path: a}]", "a call has no workspace"},
      {"status", status + "{/n: {at_most: 0}}}", status + "{/n: {at_mots: 0}}}",
       "nearest is `at_most`"},
      {"status", status + "{/n: {at_least: '1'}}}", status + "{/n: {at_least: x}}}",
       "takes a number"},
      {"idempotency", "{header: Key, ttl: 1h}", "{header: TE, ttl: 1h}",
       "sets the header `TE` itself"},
      {"compensation", "none", "undo", "there is no capability `undo`"},
      {"checks", "[{type: http, url: 'http://a.test/', json: {/n: {at_least: '{sku}'}}}]",
       "[{type: http, url: 'http://a.test/', json: {/n: {at_least: sku}}}]", "takes a number"},
      {"compensation", "none", "act", "undoes nothing"},
      {"compensation", "{capability: act, arguments: {sku: '{result.sku}'}}",
       "{capability: act, arguments: {id: 1}}", "act has no argument `id`"}};
  for (const auto& [key, good, bad, complaint] : cases) {
    EXPECT_EQ(loading_error(config_with(usual_route, key + ": " + good)), "(no error)");
    EXPECT_THAT(loading_error(config_with(usual_route, key + ": " + bad)),
                AllOf(HasSubstr("config.yaml:7: capabilities.act." + key), HasSubstr(complaint)));
  }
}

TEST(Definition, WhateverCanBeGradedHighMustSayHowItRecovers) {
  const std::string all = "must declare `idempotency`, `status`, `compensation`, `unrecoverable`";
  EXPECT_THAT(loading_error(config_with(usual_route, "", "high")), HasSubstr(all));
  EXPECT_THAT(loading_error(config_with(usual_route, "reversible: false", "medium")),
              HasSubstr("graded high " + all));
  EXPECT_EQ(loading_error(config_with(usual_route, "", "medium")), "(no error)");
  EXPECT_EQ(loading_error(config_with(usual_route, "read_only: true", "high")), "(no error)");

  const std::string three = "idempotency: none\n    status: none\n    compensation: none\n    ";
  EXPECT_EQ(loading_error(config_with(usual_route, three + "unrecoverable: none", "high")),
            "(no error)");
  EXPECT_THAT(loading_error(config_with(usual_route, three + "unrecoverable: ''", "high")),
              HasSubstr("must declare `unrecoverable`;"));
}

TEST(Definition, OnlyWhatMayMerelyReadCanBeCalledReadOnly) {
  const auto error = [](const std::string& method, const std::string& risk) {
    const std::string route = "{channel: http, request: {url: 'http://a.test/', method: " + method;
    return loading_error(config_with(route + "}}", "read_only: true", risk));
  };
  EXPECT_EQ(error("POST", "medium"), "(no error)");
  EXPECT_THAT(error("POST", "high"), HasSubstr("cannot be `read_only`"));
  EXPECT_THAT(error("DELETE", "low"), HasSubstr("cannot be `read_only`"));
}

TEST(Definition, HasAtMostSixteenRoutesEachWithANameOfItsOwn) {
  const std::string next = std::string("\n      - ") + usual_route;
  std::string routes = usual_route;
  for (int count = 1; count < 16; ++count) {
    routes += next;
  }
  const auto capability = catalog_from(config_with(routes)).find("default", "act");
  EXPECT_EQ(capability->routes.front().name, "http");
  EXPECT_EQ(capability->routes.back().name, "http-16");
  EXPECT_THAT(loading_error(config_with(routes + next)), HasSubstr("from 1 to 16 routes"));
  EXPECT_THAT(loading_error(config_with(usual_route, "  - {channel: browser, name: http}")),
              HasSubstr("another route has the name `http`"));
}

TEST(Definition, ItsDigestFollowsItsContentAndNotItsLayout) {
  const auto digest = [](const std::string& more) {
    return catalog_from(config_with(usual_route, more)).find("default", "act")->digest;
  };
  EXPECT_EQ(digest("target: a\n    timeout: 1s"), digest("timeout: '1s' # brief\n    target: a"));
  EXPECT_NE(digest("target: a"), digest("target: b"));
}

TEST(Definition, ATenantsOwnReplacesTheCommonOneForThatTenantAlone) {
  const CapabilityCatalog catalog = catalog_from(config_with(usual_route) + R"(
tenants:
  shop:
    capabilities:
      act: &own {risk: medium, routes: [{channel: browser}]}
      more: *own
)");
  EXPECT_EQ(catalog.find("shop", "act")->risk, Risk::medium);
  EXPECT_EQ(catalog.find("bank", "act")->risk, Risk::low);
  EXPECT_NE(catalog.find("shop", "more"), nullptr);
  EXPECT_EQ(catalog.find("bank", "more"), nullptr);
}

}  // namespace
}  // namespace provost
