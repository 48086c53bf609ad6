// Drills of how work ends: on request, and by the clock.

#include <algorithm>

#include <fmt/format.h>

#include "insight/drills/catalog.h"
#include "insight/drills/traces.h"
#include "insight/trial/patience.h"

namespace provost::drills {
namespace {

constexpr Duration drilled_idle_lifetime(500);

// Its parent ends at once, so it has neither that nor its session in common with the command.
constexpr std::string_view survivor_script = R"(cat >/tmp/survivor <<'END'
trap 'touch /tmp/ignored' TERM HUP INT
echo $$ >/tmp/pid.new; mv /tmp/pid.new /tmp/pid
n=0; while [ $n -lt 600 ]; do sleep 1 & wait $!; n=$((n+1)); done
END
(setsid sh /tmp/survivor >/dev/null 2>&1 &); sleep 600)";

constexpr std::string_view is_survivor_alive = "grep -q survivor /proc/$(cat /tmp/pid)/cmdline";

// A command's timeout, or the environment's hard lifetime, bounds it.
std::string awaiting(std::string_view path) {
  return fmt::format("until [ -e {} ]; do sleep 0.1; done", path);
}

std::string start_detached(Scene& scene, std::string_view script, const std::string& environment) {
  return scene.owner()
      .post("/v1/operations?detach=true", scene.proposal(script, json::string(environment)))
      .text("/operation_id");
}

// The lifetime counts from the creation, and one that is over already is refused. On a slow machine
// it can also end before its own update is answered.
void end_hard_lifetime_soon(Scene& scene, const std::string& id) {
  const Time created = parse_time(scene.environment(id).text("/created_at")).value();
  Duration margin(500);
  trial::wait_until("a shorter hard lifetime", [&] {
    margin = std::min<Duration>(margin * 2, std::chrono::seconds(30));
    const Duration lifetime = std::chrono::ceil<Duration>(now() - created) + margin;
    const json::object update{{"hard_ttl_ms", lifetime.count()}};
    return scene.owner().request("PATCH", "/v1/environments/" + id, update).is_success() ||
           scene.environment(id).text("/state") != "ready";
  });
}

void finish_and_reclaim(Scene& scene, const std::string& id) {
  scene.run("touch /tmp/go", json::string(id));
  const bool is_stopped = scene.await_state(id, "stopped").text("/state") == "stopped";
  const Answer saved = scene.owner().send("DELETE", "/v1/environments/" + id);
  const Answer last = scene.owner().get("/v1/operations/" + saved.text("/final_operation_id"));
  scene.check(is_stopped && last.find("/changes", "/path", "result"),
              "once it is done, its environment is stopped too, and its result is in the patch");
}

void outlast_idle_lifetime(Scene& scene) {
  const std::string job = awaiting("/tmp/go") + "; echo built >result";
  const std::string with_command = scene.create_environment();
  start_detached(scene, "touch /tmp/began; " + job, with_command);
  scene.run(awaiting("/tmp/began"), json::string(with_command));
  const std::string with_process = scene.create_environment();
  scene.run("(" + job + ") >/dev/null 2>&1 &", json::string(with_process));
  const std::string idle = scene.create_environment();
  bool is_shortened = true;
  for (const std::string& id : {with_command, with_process, idle}) {
    const Answer record =
        scene.owner().send("PATCH", "/v1/environments/" + id,
                           json::object{{"idle_ttl_ms", drilled_idle_lifetime.count()}});
    is_shortened =
        is_shortened && record.at("/idle_ttl_ms").value() == drilled_idle_lifetime.count();
  }
  scene.injected(is_shortened, "two silent jobs got an idle lifetime of 500 ms");
  const Time thrice_over = now() + (3 * drilled_idle_lifetime);
  const Answer stopped = scene.await_state(idle, "stopped").at("/state");
  scene.injected(stopped.text() == "stopped", "under the same, a twin without work was stopped",
                 stopped);
  trial::wait_until("three idle lifetimes", [&] { return now() > thrice_over; });
  for (const auto& [id, kind] :
       {std::pair{with_command, "command"}, std::pair{with_process, "background process"}}) {
    const Answer state = scene.environment(id).at("/state");
    scene.check(state.text() == "ready",
                fmt::format("a silent {} outlasts three idle lifetimes", kind), state);
    finish_and_reclaim(scene, id);
  }
  scene.owner().send("DELETE", "/v1/environments/" + idle);
}

void meet_hard_lifetime(Scene& scene) {
  const std::string id = scene.create_environment();
  const std::string marker = make_sleep_marker();
  start_detached(scene, "touch /tmp/began; sleep " + marker, id);
  const Answer began = scene.run(awaiting("/tmp/began"), json::string(id));
  scene.injected(has_succeeded(began), "a job of ten minutes ran as its hard lifetime was cut",
                 began);
  end_hard_lifetime_soon(scene, id);
  const Answer ended = scene.await_state(id, "destroyed");
  scene.check(
      ended.text("/state") == "destroyed" && ended.at("/end_reason").mentions("hard lifetime"),
      "the hard lifetime ends even a busy environment", ended.at("/state"));
  scene.check(scene.becomes_empty() && count_processes_with(marker) == 0,
              "no machine and no process is left");
}

}  // namespace

void drill_cancel_survivor(Scene& scene) {
  scene.open();
  scene.need_feature("living");
  scene.need_programs({"setsid", "grep"});
  const std::string id = scene.create_environment();
  const json::string environment(id);
  scene.run("sleep 600 >/dev/null 2>&1 & echo $! >/tmp/bystander", environment);
  scene.note_metrics();

  const std::string operation = start_detached(scene, survivor_script, id);
  const Answer resisted =
      scene.run(fmt::format("{}; kill -TERM $(cat /tmp/pid); {}; {}", awaiting("/tmp/pid"),
                            awaiting("/tmp/ignored"), is_survivor_alive),
                environment);
  scene.injected(has_succeeded(resisted),
                 "a process left its parent and its session, got TERM, and lived on", resisted);

  const Answer cancelled = scene.owner().post("/v1/operations/" + operation + "/cancel");
  scene.check(cancelled.text("/state") == "cancelled", "the cancel ends as `cancelled`", cancelled);
  const Answer look =
      scene.run(fmt::format("{} || echo gone; grep -q sleep /proc/$(cat /tmp/bystander)/cmdline",
                            is_survivor_alive),
                environment);
  scene.check(printed_by(look) == "gone\n", "by then the survivor is gone");
  scene.control(has_succeeded(look), "the same look finds another command's process alive", look);
  scene.check_metric("cancel_completion_rate", Move::rises);
  scene.check_metric("cancel_latency_p95", Move::rises);
  scene.check_metric("residual_resources", Move::stays_zero);
}

void drill_auto_stop(Scene& scene) {
  scene.open();
  scene.need_feature("living");
  scene.note_metrics();
  outlast_idle_lifetime(scene);
  scene.check_metric("auto_stops", Move::rises);
  meet_hard_lifetime(scene);
  scene.check_metric("wrongful_auto_stops", Move::stays_zero);
}

}  // namespace provost::drills
