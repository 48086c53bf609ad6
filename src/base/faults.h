// Fault injection at named steps, for tests of crash recovery and clean-up. A fault can only make
// a step fail, wait or die; none can skip a check.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace provost {

class Faults {
 public:
  Faults() = default;

  // `plan` is a comma-separated list of STEP=ACTION. ACTION is `fail`, `kill` (SIGKILL to this
  // process) or `hold:PATH` (create PATH, then wait up to a minute until it is removed).
  explicit Faults(std::string_view plan);

  // Called just before the step.
  void reach(std::string_view step) const;

 private:
  std::map<std::string, std::string, std::less<>> actions_;
};

}  // namespace provost
