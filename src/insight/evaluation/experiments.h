// The bundled experiments. Each makes its own homes, mocks and decoys, and touches nothing else.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "insight/evaluation/findings/findings.h"
#include "insight/trial/borrowed_provider.h"

namespace provost::evaluation {

struct Conditions {
  std::string daemon_program;        // provostd
  std::string weakened_program;      // for an ablated arm
  std::uint64_t repeat = 0;          // samples in each arm
  std::vector<std::string> values;   // of a sweep; empty: its own
  trial::BorrowedProvider provider;  // for warm pools
  std::string currency;              // is set from the daemons' reports
};

struct Design {
  std::string name;
  ExperimentKind kind = ExperimentKind::ablation;
  std::string method;
  // Fills in the rest of the experiment. Throws `unsupported` if it cannot run here.
  std::function<void(Conditions&, Experiment&)> carry_out;
  // Of a sweep. Throws `invalid`.
  std::function<void(const std::string& value)> check_value;
};

std::vector<Design> ablation_designs();
std::vector<Design> counterfactual_designs();
std::vector<Design> sweep_designs();

// A word is the name of an experiment, or of a kind in the plural. No word means all. Throws
// `invalid`, naming the nearest.
std::vector<Design> choose_designs(const std::vector<std::string>& words);

// One that breaks down has failed. Throws only trial::Interrupted.
Experiment conduct(const Design& design, Conditions& conditions);

}  // namespace provost::evaluation
