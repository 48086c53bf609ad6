// The user's own tasks under two configs.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "insight/evaluation/experiments.h"
#include "insight/trial/api_client.h"

namespace provost::evaluation {

struct ComparedTask {
  std::string name;
  json::object request;  // a proposal, or a task if it has `steps`; without ids
};

// Is called once for each config, whose daemon has the presets.
using TaskReader = std::function<std::vector<ComparedTask>(const trial::ApiClient&)>;

// The files are valid configs, and the first is the baseline. Throws if a home cannot be started.
Experiment compare_configs(const std::array<std::string, 2>& config_files,
                           const TaskReader& read_tasks, Conditions& conditions);

}  // namespace provost::evaluation
