// What a check has found so far, and what it has left out to find it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "contract/template_rollout.h"

namespace provost::rollout {

class Findings {
 public:
  // Each of `accepted` is an aspect, a finding's name, or the start of one up to a colon.
  explicit Findings(std::vector<std::string> accepted) : accepted_(std::move(accepted)) {}

  // Of those with one name, the gravest stays.
  void add(RolloutFinding finding);
  void fail(RolloutAspect aspect, std::string name, std::string message,
            std::vector<std::string> operation_ids = {});
  void note(RolloutAspect aspect, std::string name, std::string message,
            std::vector<std::string> operation_ids = {});
  // A note that also keeps the check from passing, unless it is accepted.
  void doubt(RolloutFinding finding);
  void leave_out(const std::string& what);
  void merge(const Findings& others);

  bool is_accepted(const RolloutFinding& finding) const;
  bool has_failure() const;
  const std::set<std::string>& doubts() const { return doubts_; }
  // Gravest first, and then by aspect.
  std::vector<RolloutFinding> sorted() const;
  const std::vector<std::string>& left_out() const { return left_out_; }

 private:
  std::vector<std::string> accepted_;
  std::vector<RolloutFinding> found_;
  std::set<std::string> doubts_;  // names of findings
  std::vector<std::string> left_out_;
};

}  // namespace provost::rollout
