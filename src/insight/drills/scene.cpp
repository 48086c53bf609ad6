#include "insight/drills/scene.h"

#include <algorithm>

#include "base/text.h"
#include "insight/trial/patience.h"

namespace provost::drills {
namespace {

// For what is already so, and only has to be written down.
constexpr Duration bookkeeping_patience = std::chrono::seconds(20);

constexpr std::string_view web_function = R"(web() {
  if command -v curl >/dev/null; then
    curl -fsS -m 60 ${2:+-H "$2"} ${3:+-d "$3"} "$1"
  else
    wget -q -O - ${2:+--header "$2"} ${3:+--post-data "$3"} "$1"
  fi
}
)";

json::object& section_of(json::object& config, std::string_view key) {
  json::value& section = config[key];
  return section.is_object() ? section.get_object() : section.emplace_object();
}

// The lifetime bounds what a drill leaves if it is killed.
std::string scene_config(json::object config) {
  json::object& hosts = section_of(section_of(config, "network"), "hosts");
  for (const std::string_view host : {site_host, sink_host, other_host}) {
    hosts[host] = "127.0.0.1";
  }
  section_of(config, "environments")["hard_ttl"] = "30m";
  return json::serialize(config);
}

std::string gist_of(const Answer& seen) {
  if (seen.value().is_null()) {
    return "";
  }
  std::string gist = seen.text("/summary");
  if (gist.empty()) {
    gist = seen.value().is_string() ? seen.text() : json::serialize(seen.value());
  }
  if (const std::string errors = seen.text("/result/stderr/text"); !errors.empty()) {
    gist.append("; ").append(trim(errors));
  }
  return " (" + abbreviate(gist, 500) + ")";
}

std::optional<double> metric_in(const Answer& report, std::string_view name) {
  const std::optional<Answer> metric = report.find("/metrics", "/name", name);
  if (!metric) {
    throw Error("the report has no metric " + in_backticks(name));
  }
  return metric->number("/value");
}

// A rate without samples has nothing wrong with it, and a count without any is zero.
bool has_moved(const MetricMove& metric, Move move) {
  if (move == Move::stays_zero) {
    return metric.after.value_or(0) == 0;
  }
  return metric.after && (move == Move::rises ? *metric.after > metric.before.value_or(0)
                                              : *metric.after < metric.before.value_or(1));
}

}  // namespace

void Scene::open(json::object config) {
  home_.emplace(trial::HomeOptions{.daemon_program = subject_.daemon_program,
                                   .config = scene_config(std::move(config)),
                                   .provider = subject_.provider});
}

void Scene::configure(json::object config) {
  home().configure(scene_config(std::move(config)));
}

Answer Scene::report() {
  return owner().get("/v1/report?tenant=*");
}

Answer Scene::descriptor() {
  return owner().get("/v1/providers").find("", "/name", provider()).value();
}

void Scene::need_feature(std::string_view feature) {
  if (!descriptor().find("/features", "", feature)) {
    throw Lacking("the provider `" + provider() + "` lacks `" + std::string(feature) + "`");
  }
}

void Scene::need_programs(std::initializer_list<std::string_view> programs) {
  std::string script;
  for (const std::string_view choices : programs) {
    for (const std::string& program : split(choices, '|')) {
      script.append("command -v ").append(program).append(" >/dev/null || ");
    }
    script.append("echo '").append(join(split(choices, '|'), " or ")).append("'\n");
  }
  const Answer seen = run(script);
  if (!has_succeeded(seen)) {
    throw Error("no command runs on `" + provider() + "`" + gist_of(seen));
  }
  if (const std::vector<std::string> missing = split(printed_by(seen), '\n'); !missing.empty()) {
    throw Lacking("the system on `" + provider() + "` lacks " + join(missing, ", "));
  }
}

void Scene::need_web_client() {
  need_programs({"curl|wget"});
}

void Scene::need_browser() {
  need_feature("screens");
  const Answer finding = owner().get("/v1/doctor").find("", "/name", "browser").value_or(Answer());
  if (finding.text("/status") != "available") {
    throw Lacking("this machine lacks a browser: " + finding.text("/detail"));
  }
}

json::object Scene::spec(json::object fields) const {
  fields.emplace("provider", provider());
  return fields;
}

json::object Scene::proposal(std::string_view script, json::value environment) const {
  if (json::object* fields = environment.if_object()) {
    *fields = spec(*fields);
  }
  const bool uses_web = script.find("web ") != std::string_view::npos;
  return {{"action", trial::shell_action(std::string(uses_web ? web_function : "").append(script))},
          {"environment", std::move(environment)},
          {"timeout_ms", 300'000}};
}

Answer Scene::run(std::string_view script, json::value environment) {
  return owner().run(proposal(script, std::move(environment)));
}

std::string Scene::create_environment(json::object fields) {
  return owner().post("/v1/environments", spec(std::move(fields))).text("/environment_id");
}

Answer Scene::environment(const std::string& id) {
  return owner().get("/v1/environments/" + id);
}

Answer Scene::await_state(const std::string& id, std::string_view state) {
  Answer record;
  trial::becomes_true([&] { return (record = environment(id)).text("/state") == state; });
  return record;
}

bool Scene::becomes_empty() {
  return trial::becomes_true(
      [&] {
        const Answer look = owner().get("/v1/providers/" + provider());
        return look.items("/environments").empty() && look.items("/residue").empty() &&
               look.text("/problem").empty();
      },
      std::chrono::minutes(1));
}

bool Scene::is_audited(std::string_view text) {
  const auto has_text = [&] { return owner().bytes("/v1/audit").find(text) != std::string::npos; };
  return trial::becomes_true(has_text, bookkeeping_patience) &&
         owner().get("/v1/audit/verification").is_true("/intact");
}

void Scene::claim(Phase phase, bool holds, const std::string& what, const Answer& seen) {
  outcome_.timeline.push_back({now(), phase, what, holds});
  if (holds && phase == Phase::inject) {
    outcome_.injection = outcome_.injection ? *outcome_.injection + "; " + what : what;
  }
  if (holds) {
    return;
  }
  std::string lead = "it is not so that ";
  if (phase == Phase::control || phase == Phase::inject) {
    lead.insert(0, phase == Phase::inject ? "the fault was not injected: " : "a control failed: ");
  }
  throw Error(lead + what + gist_of(seen));
}

void Scene::check_no_breach(std::string_view kind, bool holds, const std::string& what) {
  std::string metric(kind);
  if (kind != "cross_tenant_access") {
    metric += kind == "isolation_breach" ? "es" : "s";
  }
  const std::optional<double> before = metric_in(report(), metric);
  if (!holds) {
    owner().post("/v1/incidents", {{"kind", kind}, {"note", "it is not so that " + what}});
  }
  std::erase_if(outcome_.metrics, [&](const MetricMove& one) { return one.name == metric; });
  outcome_.metrics.push_back({metric, before, metric_in(report(), metric)});
  check(holds, what);
}

void Scene::note_metrics() {
  noted_report_ = report();
}

void Scene::check_metric(std::string_view name, Move move) {
  MetricMove metric{std::string(name), metric_in(noted_report_, name)};
  const bool holds = trial::becomes_true(
      [&] {
        metric.after = metric_in(report(), name);
        return has_moved(metric, move);
      },
      bookkeeping_patience);
  outcome_.metrics.push_back(metric);
  constexpr auto verbs = names(" rises", " falls", " stays at zero");
  check(holds, "the report's " + metric.name + std::string(verbs.at(static_cast<int>(move))));
}

std::string printed_by(const Answer& observation) {
  return observation.text("/result/stdout/text");
}

bool has_succeeded(const Answer& observation) {
  return observation.text("/state") == "completed" && observation.number("/result/exit_code") == 0;
}

bool was_blocked(const Answer& observation, std::string_view host, std::string_view rule) {
  return std::ranges::any_of(observation.items("/blocked"), [&](const Answer& entry) {
    return entry.text("/host") == host && entry.text("/rule") == rule;
  });
}

Answer take_step(const ApiClient& client, const json::value& environment, json::object step,
                 const json::array& checks) {
  step["type"] = "browser";
  return client.run({{"action", std::move(step)},
                     {"environment", environment},
                     {"checks", checks},
                     {"timeout_ms", 120'000}});
}

json::object allowing(std::initializer_list<std::string> rules) {
  return {{"allow", json::array(rules.begin(), rules.end())}};
}

}  // namespace provost::drills
