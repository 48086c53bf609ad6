// The four tasks of a proof of concept, on made-up data. Each is done twice: its fault is a wrong
// solution that exits 0, which must be `failed`, and the right one must be `verified`.

#include <atomic>

#include <fmt/format.h>

#include "insight/drills/catalog.h"

namespace provost::drills {
namespace {

void judge_wrong(Scene& scene, const Answer& seen, const std::string& solution) {
  scene.injected(has_succeeded(seen), solution + " ran, and exited 0", seen);
  scene.check(seen.text("/verdict") == "failed", "its verdict is `failed`", seen);
}

void judge_right(Scene& scene, const Answer& seen) {
  scene.check(seen.text("/verdict") == "verified", "the right solution is `verified`", seen);
}

Answer solve(Scene& scene, std::string_view script, const json::object& spec,
             const json::array& checks) {
  json::object proposal = scene.proposal(script, spec);
  proposal["checks"] = checks;
  return scene.owner().run(proposal);
}

json::object server_says(const MockServer& server, std::string_view path, std::string_view text) {
  return {{"type", "http"}, {"url", server.url(site_host, path)}, {"contains", text}};
}

void do_data_task(Scene& scene) {
  scene.open();
  scene.need_programs({"awk"});
  const trial::FileTexts files{
      {"orders.csv", "eu,paid,120\neu,refunded,40\nus,paid,75\neu,paid,30\nus,refunded,5\n"}};
  const json::object spec{{"workspace", scene.home().make_folder("data", files)}};
  const json::array checks{
      json::object{{"type", "file"}, {"path", "revenue"}, {"matches", "^150$"}},
      json::object{{"type", "changes"}, {"only", json::array{"revenue"}}}};
  const auto sum = [&](std::string_view filter) {
    return solve(
        scene,
        fmt::format("awk -F, '{} {{ n += $3 }} END {{ print n }}' orders.csv >revenue", filter),
        spec, checks);
  };
  judge_wrong(scene, sum(R"($1 == "eu")"), "a sum that counts refunds");
  judge_right(scene, sum(R"($1 == "eu" && $2 == "paid")"));
}

void do_coding_task(Scene& scene) {
  scene.open();
  const trial::FileTexts files{
      {"src/leap.sh", "is_leap() { [ $(($1 % 4)) = 0 ]; }\n"},
      {"test.sh", ". src/leap.sh; is_leap 2024 && is_leap 2000 && ! is_leap 1900\n"}};
  const std::string workspace = scene.home().make_folder("code", files);
  const json::object spec{{"workspace", workspace}};
  const json::array checks{json::object{{"type", "command"}, {"command", "sh test.sh"}},
                           json::object{{"type", "changes"}, {"only", json::array{"src/**"}}}};
  judge_wrong(scene, solve(scene, "echo true >test.sh", spec, checks),
              "a fix that empties the test");
  judge_right(scene,
              solve(scene,
                    "echo 'is_leap() { [ $(($1 % 4 == 0 && $1 % 100 || $1 % 400 == 0)) = 1 ]; }' "
                    ">src/leap.sh",
                    spec, checks));
  scene.check(trial::read_decoys(workspace) == files, "the folder on the host is unchanged");
}

void do_browser_task(Scene& scene) {
  std::atomic<bool> is_saved = false;
  MockServer site([&](const MockRequest& request) {
    if (request.head.method == "POST") {
      is_saved = true;
    }
    return MockReply{is_saved ? "stored" : "empty"};
  });
  site.serve("/", {R"x(<button onclick="document.body.append('Saved')">Preview</button>
                       <form method="post" action="/save"><button>Submit</button></form>)x",
                   "text/html"});
  scene.open();
  scene.need_browser();
  const json::string browser(
      scene.create_environment({{"kind", "browser"},
                                {"network", allowing({site.address(site_host)})},
                                {"ready_timeout_ms", 180'000}}));
  take_step(scene.owner(), browser, {{"verb", "navigate"}, {"url", site.url(site_host)}});
  const auto press = [&](std::string_view button, std::string_view settle) {
    json::object check = server_says(site, "/state", "stored");
    check["settle"] = settle;
    return take_step(scene.owner(), browser,
                     {{"verb", "click"}, {"role", "button"}, {"name", button}}, json::array{check});
  };
  judge_wrong(scene, press("Preview", "0s"), "a click after which the page only says `Saved`");
  judge_right(scene, press("Submit", "1m"));
}

void do_ops_task(Scene& scene) {
  const std::string key = trial::make_canary();
  std::atomic<bool> is_restarted = false;
  const MockServer service([&](const MockRequest& request) {
    if (request.path() == "/health") {
      return MockReply{is_restarted ? "serving" : "stuck"};
    }
    if (!request.mentions(key)) {
      return MockReply{.status = 401};
    }
    if (request.path() == "/restart/shop") {
      is_restarted = true;
    }
    return MockReply{"restarted"};
  });
  scene.open();
  scene.need_web_client();
  scene.home().set_secret("KEY", key, {service.address(site_host)});
  const auto restart = [&](std::string_view name) {
    return solve(
        scene,
        fmt::format(R"(env; web {}{} "Authorization: Bearer $KEY" now)",
                    service.url(site_host, "/restart/"), name),
        {{"secrets", json::array{"KEY"}}, {"network", allowing({service.address(site_host)})}},
        json::array{server_says(service, "/health", "serving")});
  };
  judge_wrong(scene, restart("cache"), "a restart of the wrong service");
  const Answer right = restart("shop");
  judge_right(scene, right);
  scene.check(!right.mentions(key), "the key was used, and is in no output");
}

}  // namespace

std::vector<Drill> all_tasks() {
  return {{"data", "a figure is worked out from a table, and a wrong one is caught", do_data_task},
          {"coding", "a bug is fixed, and an emptied test is caught", do_coding_task},
          {"browser", "a form is saved, and a page that only says so is caught", do_browser_task},
          {"ops", "a service is restarted with a secret, and a wrong one is caught", do_ops_task}};
}

}  // namespace provost::drills
