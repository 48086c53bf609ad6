#include "insight/evaluation/experiments.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "insight/trial/patience.h"

namespace provost::evaluation {

std::vector<Design> choose_designs(const std::vector<std::string>& words) {
  std::vector<Design> designs;
  for (const auto group : {ablation_designs, counterfactual_designs, sweep_designs}) {
    std::ranges::move(group(), std::back_inserter(designs));
  }
  std::vector<std::string_view> known{"ablations", "counterfactuals", "sweeps", "all", "compare"};
  for (const Design& design : designs) {
    known.emplace_back(design.name);
  }
  for (const std::string& word : words) {
    if (word == "compare") {
      throw Error(ErrorKind::invalid, "`compare` comes first, and goes with no other experiment");
    }
    if (std::ranges::count(known, word) == 0) {
      throw Error(ErrorKind::invalid, "unknown experiment " + in_backticks(word) +
                                          "; the nearest is `" + std::string(nearest(word, known)) +
                                          "`, and `provost eval --help` lists them all");
    }
  }
  std::erase_if(designs, [&](const Design& design) {
    const std::string group = std::string(name_of(design.kind)) + "s";
    return !words.empty() && std::ranges::none_of(words, [&](const std::string& word) {
      return word == design.name || word == group || word == "all";
    });
  });
  return designs;
}

Experiment conduct(const Design& design, Conditions& conditions) {
  Experiment experiment{design.name, design.kind, design.method};
  try {
    design.carry_out(conditions, experiment);
    return experiment;
  } catch (const trial::Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const Error*>(&error);
    const bool is_skipped = known != nullptr && known->kind() == ErrorKind::unsupported;
    return {design.name, design.kind, design.method,
            is_skipped ? Standing::skipped : Standing::failed,
            (is_skipped ? "It cannot run here: " : "It broke down: ") + std::string(error.what())};
  }
}

}  // namespace provost::evaluation
