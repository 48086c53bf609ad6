// A proof of concept: a provider against criteria that were written down beforehand.
#pragma once

#include <string>
#include <vector>

#include "contract/provider_descriptor.h"
#include "insight/drills/catalog.h"

namespace provost::drills {

// Whatever of this the provider misses disqualifies it.
struct Criteria {
  std::string hash;  // of the file
  Isolation least_isolation = Isolation::container;
  std::vector<Feature> features;
  std::vector<Drill> tasks;
  std::vector<Drill> drills;

  // Throws `invalid`, with the line.
  static Criteria read(const std::string& path);
};

struct Judgement {
  std::string provider;
  std::string verdict;  // accepted or rejected
  std::string criteria_hash;
  std::vector<std::string> disqualifiers;
  std::vector<Outcome> tasks;  // all four, also those that are not required
  std::vector<Outcome> drills;

  static void describe(auto& self, auto& field) {
    field("provider", self.provider);
    field("verdict", self.verdict);
    field("criteria_hash", self.criteria_hash);
    field("disqualifiers", self.disqualifiers);
    field("tasks", self.tasks);
    field("drills", self.drills);
  }
};

Judgement judge_provider(const Criteria& criteria, const Subject& subject,
                         const Schedule& schedule);

}  // namespace provost::drills
