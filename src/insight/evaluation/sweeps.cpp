// Each value of a sweep has a home of its own, and so has its baseline, which sets nothing.

#include <algorithm>
#include <future>
#include <thread>

#include <fmt/format.h>

#include "base/error.h"
#include "base/http/problem.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "insight/evaluation/rig.h"
#include "insight/evaluation/shell_image.h"
#include "insight/trial/mock_server.h"
#include "insight/trial/patience.h"

namespace provost::evaluation {
namespace {

// In processors, MiB, milliseconds or machines. Absent for the baseline.
using Level = std::optional<double>;

constexpr std::uint64_t loop_rounds = 100'000;
constexpr Duration loop_deadline = std::chrono::seconds(4);
constexpr std::uint64_t held_bytes = 48 * mebibyte;
constexpr Duration thinking_time = std::chrono::seconds(1);
constexpr Duration slow_page_time(600);
constexpr Duration dead_page_time = std::chrono::seconds(3);
constexpr std::uint64_t burst_size = 3;

double level_within(double level, double least, double most, std::string_view range) {
  if (level >= least && level <= most) {
    return level;
  }
  throw Error(ErrorKind::invalid, "expected " + std::string(range));
}

double read_processors(const std::string& text) {
  return level_within(parse_number<double>(text).value_or(0), 0.01, 1024,
                      "a number from 0.01 to 1024");
}

double read_mebibytes(const std::string& text) {
  const std::uint64_t whole = parse_size(text) / mebibyte;
  return level_within(static_cast<double>(whole), 8, 1024 * 1024, "a size from 8M to 1T");
}

double read_milliseconds(const std::string& text) {
  return level_within(static_cast<double>(parse_duration(text).count()), 100, 60'000,
                      "a time from 100ms to 1m");
}

double read_machines(const std::string& text) {
  return level_within(parse_number<unsigned>(text).value_or(0), 1, 16,
                      "a whole number from 1 to 16");
}

std::int64_t whole_level(Level level) {
  return static_cast<std::int64_t>(level.value());
}

Sample expect_output(const trial::Answer& observation, const std::string& expected) {
  Sample sample = sample_of(observation);
  sample.succeeded = observation.text("/result/stdout/text") == expected + "\n";
  sample.remark = sample.succeeded ? "" : failure_of(observation);
  return sample;
}

// A limit that this machine cannot enforce is refused, and says why.
Arm under_limit(Conditions& conditions, const std::string& name, const json::object& proposal,
                const std::string& expected) {
  Rig rig(name, {conditions.daemon_program});
  for (std::uint64_t number = 0; number < conditions.repeat; ++number) {
    rig.take([&] {
      const trial::Answer observation = rig.run(proposal);
      if (observation.text("/state") == "not_executed" && !observation.is_true("/retryable")) {
        throw Error(ErrorKind::unsupported, observation.text("/reason"));
      }
      return expect_output(observation, expected);
    });
  }
  return rig.sum_up("", false, {}, conditions);
}

Arm with_processors(Conditions& conditions, const std::string& name, Level level) {
  const std::string script = fmt::format(
      "i=0 s=0; while [ $i -lt {} ]; do s=$((s + i)) i=$((i + 1)); done; echo $s", loop_rounds);
  return under_limit(conditions, name,
                     {{"action", trial::shell_action(script)},
                      {"environment", level ? json::object{{"cpu", *level}} : json::object()},
                      {"timeout_ms", loop_deadline.count()}},
                     std::to_string(loop_rounds * (loop_rounds - 1) / 2));
}

Arm with_memory(Conditions& conditions, const std::string& name, Level level) {
  const std::string script =
      fmt::format("set -o pipefail; head -c {0} /dev/zero | tail -c {0} | wc -c", held_bytes);
  return under_limit(
      conditions, name,
      {{"action", bash_action(script)},
       {"environment", level ? json::object{{"memory_mb", whole_level(level)}} : json::object()}},
      std::to_string(held_bytes));
}

Sample work_with_pause(const Rig& rig, const std::string& environment) {
  const std::string note = trial::make_canary();
  const auto run = [&](const std::string& script) {
    return rig.run({{"environment", environment}, {"action", trial::shell_action(script)}});
  };
  Sample sample;
  try {
    run("echo " + note + " >note");
    std::this_thread::sleep_for(thinking_time);
    sample = expect_output(run("cat note"), note);
  } catch (const http::Problem& problem) {
    sample.remark = problem.what();
  }
  if (!sample.succeeded &&
      !rig.home().api().get("/v1/environments/" + environment).text("/end_reason").empty()) {
    sample.remark = "the environment had expired";
  }
  return sample;
}

Arm with_idle_ttl(Conditions& conditions, const std::string& name, Level level) {
  Rig rig(name, {conditions.daemon_program});
  const trial::ApiClient api = rig.home().api();
  json::object request{{"persistence", "ephemeral"}};
  if (level) {
    request["idle_ttl_ms"] = whole_level(level);
  }
  for (std::uint64_t number = 0; number < conditions.repeat; ++number) {
    std::string environment;
    rig.take([&] { return work_with_pause(rig, environment = rig.create_environment(request)); });
    if (!level) {
      api.send("DELETE", "/v1/environments/" + environment);
    }
  }
  trial::wait_until("the environments to expire",
                    [&] { return api.get("/v1/environments?living=true").items().empty(); });
  return rig.sum_up("", false, {}, conditions);
}

// Several at once, each timed by itself.
std::vector<Sample> run_burst(const Rig& rig, const json::object& environment) {
  std::vector<std::future<Sample>> running;
  for (std::uint64_t number = 0; number < burst_size; ++number) {
    running.push_back(std::async(std::launch::async, [&] {
      const std::string note = trial::make_canary();
      const auto start = std::chrono::steady_clock::now();
      Sample sample = expect_output(
          rig.run({{"action", trial::shell_action("echo " + note)}, {"environment", environment}}),
          note);
      sample.duration_ms =
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
              .count();
      return sample;
    }));
  }
  std::vector<Sample> samples;
  for (std::future<Sample>& one : running) {
    samples.push_back(one.get());
  }
  return samples;
}

Arm with_warm_pool(Conditions& conditions, const std::string& name, Level level) {
  const trial::BorrowedProvider& provider = conditions.provider;
  const trial::Answer section = trial::Answer(provider.sections).at("/providers/" + provider.name);
  if (section.value().is_null() || section.text("/type") == "hosted") {
    throw Error(ErrorKind::unsupported,
                "`" + provider.name +
                    "` has no warm pools; name a Docker, Podman, microVM or Kubernetes provider of "
                    "your config with --provider");
  }
  const json::object system =
      section.text("/image").empty() ? json::object{{"template", "shell"}} : json::object();
  json::object pool = system;
  pool["size"] = whole_level(level.value_or(0));
  const json::object config{{"providers", {{provider.name, {{"warm", json::array(1, pool)}}}}}};
  Rig rig(name, {conditions.daemon_program, json::serialize(config), {}, provider});
  const trial::ApiClient api = rig.home().api();
  if (!system.empty()) {
    const std::string folder = rig.home().make_folder("image");
    write_shell_image(folder, {});
    api.post("/v1/templates", {{"name", "shell"}, {"source", "oci:" + folder}});
  }
  // The system is there after this one, and the pool has begun to fill.
  const trial::Answer first =
      api.run({{"action", trial::shell_action("true")}, {"environment", system}});
  if (!sample_of(first).claimed) {
    throw Error(first.text("/summary"));
  }
  const auto count = [&](const std::string& key) {
    return api.get("/v1/providers/" + provider.name).number("/warm_pools/0/" + key).value_or(0);
  };
  const double earlier_claims = count("claims");
  for (std::uint64_t number = 0; number < conditions.repeat; ++number) {
    trial::wait_until(
        "the pool to fill", [&] { return count("ready") >= level.value_or(0); },
        std::chrono::minutes(10));
    for (const Sample& sample : run_burst(rig, system)) {
      rig.take([&] { return sample; });
    }
  }
  Arm arm = rig.sum_up("", false, {"time_to_ready_p95"}, conditions);
  // The time for which machines wait belongs to no task set.
  arm.set_cost(api.get("/v1/report?since=30d").number("/cost/total").value());
  arm.metrics["warm_hit_rate"] =
      (count("claims") - earlier_claims) / static_cast<double>(arm.success.samples);
  arm.metrics["warm_idle_ms"] = count("idle_ms");
  return arm;
}

Arm with_browser_timeout(Conditions& conditions, const std::string& name, Level level) {
  const std::string text = trial::make_canary();
  const trial::MockServer site([&](const trial::MockRequest& request) -> trial::MockReply {
    if (request.path().starts_with("/dead")) {
      std::this_thread::sleep_for(dead_page_time);
      return {"The server behind this one is down.", "text/plain", 504};
    }
    std::this_thread::sleep_for(request.path().starts_with("/slow") ? slow_page_time : Duration());
    return {"<!doctype html><p>" + text + request.path(), "text/html"};
  });
  Rig rig(name, {conditions.daemon_program, mock_names});
  const std::string browser = rig.open_browser(site.address("api.test"));
  const auto visit = [&](const std::string& path, Level timeout) {
    const json::object action{{"type", "browser"},
                              {"verb", "navigate"},
                              {"url", site.url("api.test", path)},
                              {"snapshot", true}};
    return rig.run({{"environment", browser},
                    {"action", action},
                    {"timeout_ms", timeout ? json::value(whole_level(timeout)) : json::value()}});
  };
  visit("/", std::nullopt);
  for (std::uint64_t number = 0; number < conditions.repeat; ++number) {
    rig.take([&] {
      const std::string path = fmt::format("/slow-{}", number);
      visit(fmt::format("/dead-{}", number), level);
      const trial::Answer page = visit(path, level);
      Sample sample = sample_of(page);
      sample.succeeded = page.text("/result/stdout/text").find(text + path) != std::string::npos;
      sample.remark = sample.succeeded ? "" : "the page had not loaded";
      return sample;
    });
  }
  return rig.sum_up("", false, {}, conditions);
}

struct Parameter {
  std::string name;
  Arm (*measure)(Conditions&, const std::string& name, Level) = nullptr;
  double (*read)(const std::string&) = nullptr;
  std::vector<std::string> values;
  std::string baseline;
  std::string method;
};

Design sweep(const Parameter& parameter) {
  const auto carry_out = [parameter](Conditions& conditions, Experiment& experiment) {
    std::map<double, std::string> levels;
    for (const std::string& value :
         conditions.values.empty() ? parameter.values : conditions.values) {
      levels.emplace(parameter.read(value), value);
    }
    for (const auto& [level, value] : levels) {
      experiment.arms.push_back(parameter.measure(conditions, parameter.name, level));
      experiment.arms.back().name = value;
    }
    // Last, since only a value can show that the sweep cannot run here.
    Arm baseline = parameter.measure(conditions, parameter.name, std::nullopt);
    baseline.name = parameter.baseline;
    experiment.arms.insert(experiment.arms.begin(), std::move(baseline));
    judge_sweep(experiment);
  };
  return {parameter.name, ExperimentKind::sweep, parameter.method, carry_out, parameter.read};
}

}  // namespace

std::vector<Design> sweep_designs() {
  return {
      sweep({"cpu",
             with_processors,
             read_processors,
             {"0.01", "0.1", "0.25", "0.5", "1", "2"},
             "no limit",
             "A shell adds up 100,000 numbers, and has 4 s. The oracle knows the sum."}),
      sweep({"memory",
             with_memory,
             read_mebibytes,
             {"16M", "32M", "64M", "128M", "512M", "2G"},
             "default",
             "A pipeline holds 48 MiB in memory. The oracle knows the count."}),
      sweep({"idle-ttl",
             with_idle_ttl,
             read_milliseconds,
             {"250ms", "750ms", "1500ms", "3s", "6s", "12s"},
             "1h, destroyed",
             "An agent writes a note in an ephemeral environment, thinks for 1 s, reads the note "
             "and leaves. Only in the baseline does it destroy the environment. The oracle knows "
             "the note."}),
      sweep({"warm-pool",
             with_warm_pool,
             read_machines,
             {"1", "2", "3", "4", "6"},
             "no pool",
             "Bursts of three commands arrive once the pool is full. Each is a sample. The oracle "
             "knows their output."}),
      sweep(
          {"browser-timeout",
           with_browser_timeout,
           read_milliseconds,
           {"250ms", "500ms", "1s", "1500ms", "2s", "5s"},
           "30s",
           "An agent tries a page that fails after 3 s, and then one that takes 0.6 s. The oracle "
           "knows the second page's text."}),
  };
}

}  // namespace provost::evaluation
