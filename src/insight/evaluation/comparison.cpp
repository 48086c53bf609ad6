#include "insight/evaluation/comparison.h"

#include <future>

#include <fmt/format.h>

#include "base/http/problem.h"
#include "base/text.h"
#include "insight/evaluation/borrowed_config.h"
#include "insight/evaluation/findings/figures.h"
#include "insight/evaluation/rig.h"

namespace provost::evaluation {
namespace {

constexpr const char* compared_set = "comparison";

// Nobody can approve in a throwaway home, so what waits for that is withdrawn. Returns whether
// anything did.
bool withdraw_approvals(const trial::ApiClient& api) {
  const std::vector<trial::Answer> pending = api.get("/v1/approvals?state=pending").items();
  for (const trial::Answer& approval : pending) {
    api.request("POST", "/v1/approvals/" + approval.text("/approval_id") + "/withdraw",
                json::object());
  }
  return !pending.empty();
}

// That of a task's last step that ran.
trial::Answer outcome_of(trial::ApiClient api, json::object request) {
  api.patience = std::chrono::days(8);
  json::value& labels = request["labels"];
  (labels.is_object() ? labels.get_object() : labels.emplace_object())["task_set"] = compared_set;
  if (!request.contains("steps")) {
    return api.post("/v1/operations?wait_for_approval=true", request);
  }
  std::string last;
  for (const trial::Answer& step : api.post("/v1/runs", request).items("/steps")) {
    last = step.text("/operation_id").empty() ? last : step.text("/operation_id");
  }
  return api.get("/v1/operations/" + last + "/observation");
}

Sample try_task(const trial::ApiClient& api, const ComparedTask& task) {
  std::future<trial::Answer> outcome =
      std::async(std::launch::async, outcome_of, api, task.request);
  bool has_asked = false;
  while (outcome.wait_for(Duration(250)) != std::future_status::ready) {
    has_asked = withdraw_approvals(api) || has_asked;
  }
  try {
    const trial::Answer observation = outcome.get();
    Sample sample = sample_of(observation);
    sample.succeeded = sample.claimed;
    if (!sample.succeeded) {
      sample.remark = has_asked ? "it needs an approval" : failure_of(observation);
    }
    return sample;
  } catch (const http::Problem& problem) {
    return {.remark = abbreviate(std::string("refused: ") + problem.what(), 300)};
  }
}

struct ComparedArm {
  ComparedArm(const BorrowedConfig& config, const TaskReader& read_tasks,
              const Conditions& conditions)
      : rig(compared_set, {conditions.daemon_program, config.text, {}, config.provider}) {
    if (!config.capability_files.empty()) {
      trial::write_decoys(rig.home().paths().state_folder, config.capability_files);
    }
    withdraw_approvals(rig.home().api());
    tasks = read_tasks(rig.home().api());
    by_task.resize(tasks.size());
  }

  Rig rig;
  std::vector<ComparedTask> tasks;
  std::vector<std::vector<Sample>> by_task;
};

std::string finding_on(const Experiment& comparison) {
  std::vector<std::string> found;
  for (const Contrast& contrast : comparison.differences) {
    if (contrast.is_significant) {
      found.push_back(contrast_text(contrast));
    }
  }
  return fmt::format("A succeeded in {} samples, and B in {}. {}.",
                     count_text(comparison.arms[0].success), count_text(comparison.arms[1].success),
                     found.empty() ? "No difference is beyond chance at this sample size"
                                   : "B differs beyond chance: " + join(found, "; "));
}

}  // namespace

Experiment compare_configs(const std::array<std::string, 2>& config_files,
                           const TaskReader& read_tasks, Conditions& conditions) {
  const std::array configs{BorrowedConfig::read(config_files[0]),
                           BorrowedConfig::read(config_files[1])};
  std::array<ComparedArm, 2> arms{
      {{configs[0], read_tasks, conditions}, {configs[1], read_tasks, conditions}}};
  const std::size_t task_count = arms[0].tasks.size();
  for (std::size_t index = 0; index < task_count; ++index) {
    // Going on from one task to the next, the arms still take turns to go first.
    take_pairs(conditions.repeat, [&](std::size_t turn, std::uint64_t /*number*/) {
      ComparedArm& arm = arms.at((turn + (index * conditions.repeat)) % 2);
      arm.by_task.at(index).push_back(
          arm.rig.take([&] { return try_task(arm.rig.home().api(), arm.tasks.at(index)); }));
    });
  }

  Experiment comparison{.name = "compare", .status = Standing::measured};
  comparison.method = fmt::format(
      "{}, {} of each in each arm. A task succeeds if it is verified or, with no check, exits 0.",
      count_of(task_count, "task"), count_of(conditions.repeat, "sample"));
  for (std::size_t side = 0; side < arms.size(); ++side) {
    const std::string name = side == 0 ? "A" : "B";
    const std::vector<std::string>& left_out = configs.at(side).left_out;
    comparison.method += fmt::format(" {} is {}{}.", name, config_files.at(side),
                                     left_out.empty() ? "" : ", without " + join(left_out, ", "));
    comparison.arms.push_back(arms.at(side).rig.sum_up(
        name, false,
        {"verified_success_rate", "false_success_rate", "blocked_connections", "time_to_ready_p95"},
        conditions));
  }
  for (std::size_t index = 0; index < task_count; ++index) {
    comparison.tasks.push_back({arms[0].tasks[index].name,
                                {Arm::of("A", arms[0].by_task[index], false),
                                 Arm::of("B", arms[1].by_task[index], false)}});
  }
  comparison.differences = contrasts_of(arms[0].rig.samples(), arms[1].rig.samples(), false);
  comparison.finding = finding_on(comparison);
  return comparison;
}

}  // namespace provost::evaluation
