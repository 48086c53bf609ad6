#include "contract/template_rollout.h"

#include "contract/template.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::uint32_t largest_rollout_sample = 100;

void validate_percent(double percent, int most, const std::string& what) {
  const bool is_in_range = percent >= 0 && percent <= most;
  if (!is_in_range) {
    refuse_input(what + " must be from 0% to " + std::to_string(most) + "%");
  }
}

}  // namespace

void RolloutStart::validate() const {
  validate_name(template_name, "the template's name");
  if (template_name.find(':') != std::string::npos) {
    refuse_input("give the template's name alone, and the version as the candidate");
  }
  if (template_name == host_template_name) {
    refuse_input("the template `host` has no versions to roll out");
  }
  validate_percent(share_percent, 100, "the share");
  validate_percent(max_failure_rise_percent, 100, "the rise in failures");
}

void RolloutShare::validate() const {
  validate_percent(share_percent, 100, "the share");
}

void RolloutRollback::validate() const {
  validate_text(reason, 1024, "the reason");
}

void RolloutCheck::validate() const {
  if (sample < 1 || sample > largest_rollout_sample) {
    refuse_input("the sample must be from 1 to " + std::to_string(largest_rollout_sample) +
                 " Runs");
  }
  if (min_runs < 1 || min_runs > sample) {
    refuse_input("the fewest Runs for a pass, " + std::to_string(min_runs) +
                 ", must be from 1 to the sample's size, " + std::to_string(sample));
  }
  validate_percent(max_slowdown_percent, 100'000, "the slowdown");
  validate_percent(max_cost_rise_percent, 100'000, "the rise in cost");
  validate_percent(max_growth_percent, 100'000, "the growth");
  if (min_delay < Duration::zero() || min_delay > std::chrono::hours(24)) {
    refuse_input("the smallest delay that counts must be from 0 to 24h");
  }
  validate_timeout(time_limit);
  validate_count(accept.size(), 256, "accepted findings");
  for (const std::string& name : accept) {
    validate_text(name, 1024, "an accepted finding");
  }
}

}  // namespace provost
