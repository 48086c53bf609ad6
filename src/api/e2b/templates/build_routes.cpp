// The routes of template builds, and of the files that they copy.

#include "api/e2b/route.h"
#include "base/http/url.h"
#include "base/numbers.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/templates/builds.h"

namespace provost::e2b {
namespace {

constexpr std::chrono::seconds life_of_a_link = std::chrono::hours(1);

struct BuildWish {
  std::string name;
  std::string alias;
  std::vector<std::string> tags;
  TemplateSize size;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("alias", self.alias);
    field("tags", self.tags);
    TemplateSize::describe(self.size, field);
  }
};

void request_build(Call& call) {
  const auto wish = call.body<BuildWish>();
  const TaggedName named(wish.name.empty() ? wish.alias : wish.name);
  const BuildRecord build =
      call.backend.parts.templates.add_build(call.caller, named, wish.tags, wish.size);
  call.reply({{"templateID", named.name},
              {"buildID", build.build_id},
              {"public", false},
              {"names", to_json(std::vector{named.name})},
              {"aliases", to_json(std::vector{named.name})},
              {"tags", to_json(build.wanted_tags)}},
             202);
}

std::uint64_t unix_seconds(Time time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

std::string link_object(const std::string& files_hash, std::uint64_t expiry) {
  return "build files " + std::to_string(expiry) + " " + files_hash;
}

void show_upload_link(Call& call) {
  const std::string& files_hash = call.ids[1];
  const bool is_present = call.backend.builds.files().find(call.caller, files_hash).has_value();
  const std::string name = call.backend.parts.templates.show(call.caller, call.ids[0]).name;
  const std::uint64_t expiry = unix_seconds(now() + life_of_a_link);
  const std::string pass =
      call.backend.parts.passes.issue(token_id_of(call.caller), link_object(files_hash, expiry));
  const std::string target =
      http::with_query("/templates/" + name + "/files/" + files_hash,
                       {{"expires", std::to_string(expiry)}, {"pass", pass}});
  call.reply({{"present", is_present}, {"url", call.origin() + target}}, 201);
}

Caller by_upload_link(const Arrival& arrival) {
  const std::uint64_t expiry = arrival.query.number("expires").value_or(0);
  Identity sender = arrival.backend.parts.passes.redeem(arrival.query.text("pass").value_or(""),
                                                        link_object(arrival.ids[1], expiry));
  if (expiry < unix_seconds(now())) {
    throw Error(ErrorKind::unauthenticated, "the link has expired; build again");
  }
  return {std::move(sender)};
}

void take_upload(Call& call) {
  call.backend.builds.files().add(
      call.caller, call.ids[1],
      parse_number<std::uint64_t>(call.head().field("Content-Length").value_or("")),
      [&](const Uploads::Sink& sink) {
        call.exchange.read_body(sink);
        // The token may have been revoked meanwhile.
        call.backend.parts.passes.redeem(
            call.query.text("pass").value_or(""),
            link_object(call.ids[1], call.query.number("expires").value_or(0)));
      });
  call.reply(json::object());
}

void start_build(Call& call) {
  call.backend.builds.start(call.caller, call.ids[0], call.ids[1], call.body<Recipe>());
  call.reply(json::object(), 202);
}

void show_build_status(Call& call) {
  const auto [build, lines] = call.backend.builds.report(
      call.caller, call.ids[0], call.ids[1], call.query.number("logsOffset").value_or(0));
  json::object status{{"templateID", call.ids[0]},
                      {"buildID", build.build_id},
                      {"status", name_of(build.status)},
                      {"logs", json::array()},
                      {"logEntries", to_json(lines)}};
  if (build.status == BuildStatus::error) {
    json::object reason{{"message", build.problem}};
    if (!build.failed_step.empty()) {
      reason["step"] = build.failed_step;
    }
    status["reason"] = std::move(reason);
  }
  call.reply(status);
}

}  // namespace

std::vector<Route> build_routes() {
  return {{"POST", "/v3/templates", request_build},
          {"GET", "/templates/{}/files/{}", show_upload_link},
          {"PUT", "/templates/{}/files/{}", take_upload, by_upload_link, as_api_error, true},
          {"POST", "/v2/templates/{}/builds/{}", start_build},
          {"GET", "/templates/{}/builds/{}/status", show_build_status}};
}

}  // namespace provost::e2b
