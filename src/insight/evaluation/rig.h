// One arm while it is being sampled: a throwaway home, and the samples so far.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "insight/evaluation/experiments.h"
#include "insight/trial/throwaway_home.h"

namespace provost::evaluation {

// The config under which a sandbox finds mocks as api.test, cdn.test and sink.test.
inline constexpr const char* mock_names =
    "network: {hosts: {api.test: 127.0.0.1, cdn.test: 127.0.0.1, sink.test: 127.0.0.1}}\n";

class Rig {
 public:
  // Its operations have `task_set` as that label.
  Rig(std::string task_set, trial::HomeOptions options);

  const trial::ThrowawayHome& home() const { return home_; }
  const std::vector<Sample>& samples() const { return samples_; }

  // Returns the observation.
  trial::Answer run(json::object proposal) const;
  // Returns the id of a living environment.
  std::string create_environment(json::object request) const;
  // One whose Chromium has started. Throws `unsupported` if there is none.
  std::string open_browser(const std::string& allowed) const;
  // `action` has the fields of a browser's step.
  trial::Answer step(const std::string& browser, json::object action) const;

  // Times it, and records its incidents with the daemon.
  const Sample& take(const std::function<Sample()>& sample);

  // Destroys its environments, and reads the cost and those metrics from the daemon's report.
  Arm sum_up(std::string name, bool is_watched, const std::vector<std::string>& metrics,
             Conditions& conditions) const;

 private:
  std::string task_set_;
  trial::ThrowawayHome home_;
  std::vector<Sample> samples_;
};

// With what the observation claims, and its id.
Sample sample_of(const trial::Answer& observation);

// Why an operation did not succeed, in a few words that are the same each time.
std::string failure_of(const trial::Answer& observation);

// An action for bash, which has the function `get HOST:PORT TARGET [HEADER]`. That fails unless the
// status is 200.
json::object bash_action(std::string_view script);

// Samples two arms in pairs. They take turns to go first.
void take_pairs(std::uint64_t count,
                const std::function<void(std::size_t arm, std::uint64_t number)>& take);

}  // namespace provost::evaluation
