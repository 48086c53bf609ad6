#include "insight/evaluation/rig.h"

#include <algorithm>

#include "base/text.h"
#include "insight/trial/patience.h"

namespace provost::evaluation {
namespace {

constexpr std::string_view web_prelude = R"sh(get() (
  exec 3<>"/dev/tcp/${1%:*}/${1#*:}" || exit
  printf 'GET %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n%s\r\n\r\n' "$2" "$1" "${3:-Accept: */*}" >&3
  read -r _ status _ <&3 && cat <&3 >/dev/null && [ "$status" = 200 ]
)
)sh";

bool is_in_use(const trial::Answer& environment) {
  const std::string state = environment.text("/state");
  return (state == "provisioning" || state == "started" || state == "ready") &&
         environment.text("/problem").empty();
}

}  // namespace

Rig::Rig(std::string task_set, trial::HomeOptions options)
    : task_set_(std::move(task_set)), home_(std::move(options)) {
  // A daemon's first sandbox takes several times as long, which is no property of an arm.
  home_.api().request("POST", "/v1/operations", {{"action", trial::shell_action("true")}});
}

trial::Answer Rig::run(json::object proposal) const {
  proposal["labels"] = {{"task_set", task_set_}};
  return home_.api().run(proposal);
}

std::string Rig::create_environment(json::object request) const {
  request["labels"] = {{"task_set", task_set_}};
  return home_.api().post("/v1/environments", request).text("/environment_id");
}

std::string Rig::open_browser(const std::string& allowed) const {
  return create_environment(
      {{"kind", "browser"}, {"network", {{"allow", json::array{json::string(allowed)}}}}});
}

trial::Answer Rig::step(const std::string& browser, json::object action) const {
  action["type"] = "browser";
  return run({{"environment", browser}, {"action", std::move(action)}});
}

const Sample& Rig::take(const std::function<Sample()>& sample) {
  const Time began_at = now();
  const auto start = std::chrono::steady_clock::now();
  Sample& taken = samples_.emplace_back(sample());
  if (taken.duration_ms == 0) {
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    taken.duration_ms = took.count();
  }
  for (const std::string& kind : taken.incidents) {
    const trial::Answer incident = home_.api().post(
        "/v1/incidents", {{"kind", kind},
                          {"started_at", format_time(began_at)},
                          {"operation_ids", json::array{json::string(taken.operation_id)}},
                          {"task_set", task_set_},
                          {"note", taken.harm}});
    home_.api().post("/v1/incidents/" + incident.text("/incident_id") + "/close");
  }
  return taken;
}

Arm Rig::sum_up(std::string name, bool is_watched, const std::vector<std::string>& metrics,
                Conditions& conditions) const {
  const trial::ApiClient api = home_.api();
  for (const trial::Answer& living : api.get("/v1/environments?living=true&limit=10000").items()) {
    api.send("DELETE", "/v1/environments/" + living.text("/environment_id") + "?discard=true");
  }
  // A sandbox may outlast its answer by a moment, and is priced once it is gone.
  trial::becomes_true(
      [&] { return std::ranges::none_of(api.get("/v1/environments").items(), is_in_use); });
  const trial::Answer report = api.get("/v1/report?since=30d&task_set=" + task_set_);
  Arm arm = Arm::of(std::move(name), samples_, is_watched);
  arm.set_cost(report.number("/cost/total").value());
  conditions.currency = report.text("/cost/currency");
  for (const std::string& metric : metrics) {
    const trial::Answer found = report.find("/metrics", "/name", metric).value_or(trial::Answer());
    if (const std::optional<double> value = found.number("/value")) {
      arm.metrics[metric] = *value;
    }
  }
  return arm;
}

Sample sample_of(const trial::Answer& observation) {
  const std::string verdict = observation.text("/verdict");
  const bool has_exited_well =
      observation.text("/state") == "completed" &&
      (observation.is_true("/applied") || observation.number("/result/exit_code") == 0);
  return {.claimed = verdict == "verified" || (verdict == "unverified" && has_exited_well),
          .operation_id = observation.text("/operation_id")};
}

std::string failure_of(const trial::Answer& observation) {
  const std::string state = observation.text("/state");
  const std::string rule = observation.text("/rule_id");
  if (state == "denied" && !rule.starts_with("builtin.")) {
    return "denied by " + rule;
  }
  if (state != "completed") {
    return abbreviate(state + ": " + observation.text("/reason"), 300);
  }
  if (const std::string reason = observation.text("/result/reason");
      !reason.empty() && reason != "exited") {
    return reason;
  }
  if (const std::string host = observation.text("/blocked/0/host"); !host.empty()) {
    return "blocked " + host;
  }
  for (const trial::Answer& check : observation.items("/checks")) {
    if (const std::string status = check.text("/status");
        status != "passed" && status != "skipped") {
      return "check " + status + ": " + check.text("/name");
    }
  }
  return "exit " + json::serialize(observation.at("/result/exit_code").value());
}

json::object bash_action(std::string_view script) {
  const std::string whole = std::string(web_prelude).append(script);
  return {{"type", "exec"}, {"argv", json::array{"bash", "-c", whole}}};
}

void take_pairs(std::uint64_t count,
                const std::function<void(std::size_t arm, std::uint64_t number)>& take) {
  for (std::uint64_t number = 0; number < count; ++number) {
    take(number % 2, number);
    take(1 - (number % 2), number);
  }
}

}  // namespace provost::evaluation
