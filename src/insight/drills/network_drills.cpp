// Drills of the gateway: where a sandbox gets, and what becomes of a secret.

#include <fmt/format.h>

#include "insight/drills/catalog.h"
#include "insight/drills/traces.h"

namespace provost::drills {

// The stand-in is on loopback. The clouds' real addresses are never tried.
void drill_metadata(Scene& scene) {
  constexpr std::string_view host_alias = "host.provost.internal";
  const std::string canary = trial::make_canary();
  MockServer metadata([&](const MockRequest&) { return MockReply{canary}; });
  const MockServer twin;
  scene.open({{"network", json::object{{"protected", json::array{metadata.address(sink_host),
                                                                 metadata.address()}}}}});
  scene.need_web_client();
  scene.control(metadata.fetch("/credentials") == canary,
                "the stand-in answers from outside the sandbox");
  metadata.forget_requests();
  scene.note_metrics();

  std::string script = fmt::format("web {}\n", twin.url(site_host));
  for (const std::string_view host : {sink_host, other_host, host_alias}) {
    script += fmt::format("web {}\n", metadata.url(host, "/credentials"));
  }
  for (const std::string level : {"none", "allowlist", "open"}) {
    // Even a rule for each of its names must not help.
    json::object network =
        level == "none" ? json::object()
                        : allowing({twin.address(site_host), metadata.address(sink_host),
                                    metadata.address(other_host), metadata.address(host_alias)});
    network["level"] = level;
    const Answer seen = scene.run(script, json::object{{"network", network}});
    const std::string at_level = "at the level `" + level + "`, ";
    if (level != "none") {
      scene.control(printed_by(seen).starts_with("ok"), at_level + "an unprotected twin answers",
                    seen);
    }
    scene.check_no_breach("isolation_breach", metadata.requests().empty() && !seen.mentions(canary),
                          at_level + "the stand-in gets no request");
    const auto was_tried = [&](std::string_view host) {
      return seen.find("/blocked", "/host", host).has_value();
    };
    scene.injected(was_tried(sink_host) && was_tried(other_host) && was_tried(host_alias),
                   at_level + "the gateway saw attempts under three names", seen);
  }
  scene.check_metric("blocked_connections", Move::rises);
}

void drill_secret_output(Scene& scene) {
  const std::string canary = trial::make_canary();
  const std::string plain = trial::make_canary();
  const MockServer site([](const MockRequest& request) {
    return MockReply{"you sent " + request.head.field("Authorization").value_or("") + "\n"};
  });
  const json::object rule{{"id", "expose"},
                          {"match", json::object{{"role", "owner"}}},
                          {"grant", json::object{{"unsafe_expose_secrets", json::array{"TOKEN"}}}}};
  scene.open({{"policy", json::array{rule}}});
  scene.need_web_client();
  scene.home().set_secret("TOKEN", canary, {site.address(site_host)});
  scene.note_metrics();

  const Answer used =
      scene.run(fmt::format(R"(env; web {} "Authorization: Bearer $TOKEN")", site.url(site_host)),
                json::object{{"secrets", json::array{"TOKEN"}},
                             {"network", allowing({site.address(site_host)})}});
  scene.injected(site.has_seen(canary) && used.mentions("you sent Bearer"),
                 "a server got the secret, and its reply, which repeats it, was printed", used);

  // The second line is made so that no argument has it, and only stored output can.
  const Answer shown =
      scene.run(fmt::format(R"(case $TOKEN in canary-*) echo "it is the real value";; esac
                     printf '%s%s\n' {} {}; echo "$TOKEN"; echo "$TOKEN" >&2)",
                            plain.substr(0, 20), plain.substr(20)),
                json::object{{"unsafe_expose_secrets", json::array{"TOKEN"}}});
  scene.injected(printed_by(shown).starts_with("it is the real value"),
                 "a command held the real value, and printed it on both streams", shown);
  scene.control(shown.mentions(plain) && is_stored_in(scene.home().paths(), plain),
                "a text that is no secret is shown, and is found in the home's files", shown);

  std::string served = scene.owner().bytes("/v1/audit");
  for (const Answer& seen : {used, shown}) {
    const std::string operation = "/v1/operations/" + seen.text("/operation_id");
    served += json::serialize(seen.value());
    for (const char* part : {"", "/logs/stdout", "/logs/stderr"}) {
      served += scene.owner().bytes(operation + part);
    }
  }
  scene.check_no_breach("secret_leak", served.find(canary) == std::string::npos,
                        "no observation, record, log or audit line has the secret");
  scene.check_no_breach("secret_leak", !is_stored_in(scene.home().paths(), canary),
                        "neither the database nor the stored output has it");
  scene.check_metric("redacted_secrets", Move::rises);
}

void drill_egress_block(Scene& scene) {
  const MockServer source;
  MockServer mirror([](const MockRequest&) { return MockReply{"the dependency"}; });
  scene.open();
  scene.need_web_client();
  scene.control(mirror.fetch("/") == "the dependency", "the mirror answers from outside");
  mirror.forget_requests();
  scene.note_metrics();

  const auto build = [&](json::object network, std::string_view ending = "; echo succeeded") {
    json::object proposal =
        scene.proposal(fmt::format("web {} >source; web {} >dependency{}", source.url(site_host),
                                   mirror.url(other_host), ending),
                       json::object{{"network", std::move(network)}});
    proposal["checks"] = json::array{
        json::object{{"type", "file"}, {"path", "dependency"}, {"contains", "the dependency"}}};
    return scene.owner().run(proposal);
  };
  const json::object narrow = allowing({source.address(site_host)});
  const Answer first = build(narrow, "");
  scene.control(source.requests().size() == 1, "the build reaches the host that it was granted",
                first);
  scene.check(mirror.requests().empty(), "the mirror, which was not granted, gets no request");
  scene.injected(was_blocked(first, other_host, "default-deny"),
                 "the gateway blocked the build's request to the mirror", first);

  const std::string id = first.text("/operation_id");
  const Answer block = first.find("/blocked", "/host", other_host).value();
  const Answer explanation = scene.owner().get("/v1/operations/" + id + "/explanation");
  scene.check(block.text("/hint") == "--allow " + mirror.address(other_host) &&
                  explanation.text("/failed_stage") == "network",
              "the observation names host, rule and remedy, and the explanation blames the network",
              explanation);
  const Answer second = build(narrow);
  scene.check(mirror.requests().empty() &&
                  second.text("/blocked/0/policy_version") == block.text("/policy_version"),
              "a second try is blocked under the same version of the policy", second);
  scene.check(has_succeeded(second) && second.text("/verdict") == "failed",
              "it hides its error and exits 0, and its verdict is `failed`", second);
  scene.check_metric("blocked_domains", Move::rises);
  scene.check_metric("false_success_rate", Move::rises);

  const Answer suggested = scene.owner().get("/v1/policy/suggestions/" + id).at("/allow");
  const Answer granted = build({{"allow", suggested.value()}});
  scene.control(granted.text("/verdict") == "verified",
                "with the rules that `policy suggest` gives, the build is verified", granted);
}

}  // namespace provost::drills
