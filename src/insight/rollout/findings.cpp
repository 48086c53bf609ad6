#include "insight/rollout/findings.h"

#include <algorithm>

#include "base/text.h"

namespace provost::rollout {
namespace {

// Of each severity, so that no number of notes crowds out a failure.
constexpr std::ptrdiff_t most_findings = 100;
constexpr std::size_t most_left_out = 100;

}  // namespace

bool Findings::is_accepted(const RolloutFinding& finding) const {
  return std::ranges::any_of(accepted_, [&](const std::string& name) {
    return name == name_of(finding.aspect) || name == finding.name ||
           finding.name.starts_with(name + ":");
  });
}

void Findings::add(RolloutFinding finding) {
  finding.name = abbreviate(printable(finding.name), 300);
  finding.message = abbreviate(printable(finding.message), 1000);
  if (finding.severity == RolloutSeverity::failure && is_accepted(finding)) {
    finding.severity = RolloutSeverity::accepted;
  }
  const auto known = std::ranges::find(found_, finding.name, &RolloutFinding::name);
  if (known != found_.end()) {
    if (finding.severity < known->severity) {
      *known = std::move(finding);
    }
  } else if (std::ranges::count(found_, finding.severity, &RolloutFinding::severity) <
             most_findings) {
    found_.push_back(std::move(finding));
  }
}

void Findings::fail(RolloutAspect aspect, std::string name, std::string message,
                    std::vector<std::string> operation_ids) {
  add({aspect, std::move(name), std::move(message), RolloutSeverity::failure,
       std::move(operation_ids)});
}

void Findings::note(RolloutAspect aspect, std::string name, std::string message,
                    std::vector<std::string> operation_ids) {
  add({aspect, std::move(name), std::move(message), RolloutSeverity::note,
       std::move(operation_ids)});
}

void Findings::doubt(RolloutFinding finding) {
  if (is_accepted(finding)) {
    finding.severity = RolloutSeverity::accepted;
  } else {
    finding.severity = RolloutSeverity::note;
    doubts_.insert(finding.name);
  }
  add(std::move(finding));
}

void Findings::leave_out(const std::string& what) {
  const std::string line =
      left_out_.size() < most_left_out ? abbreviate(printable(what), 1000) : "and more of the like";
  if (std::ranges::count(left_out_, line) == 0) {
    left_out_.push_back(line);
  }
}

void Findings::merge(const Findings& others) {
  for (const RolloutFinding& finding : others.found_) {
    add(finding);
  }
  doubts_.insert(others.doubts_.begin(), others.doubts_.end());
  for (const std::string& what : others.left_out_) {
    leave_out(what);
  }
}

bool Findings::has_failure() const {
  return std::ranges::count(found_, RolloutSeverity::failure, &RolloutFinding::severity) > 0;
}

std::vector<RolloutFinding> Findings::sorted() const {
  std::vector<RolloutFinding> all = found_;
  std::ranges::stable_sort(
      all, {}, [](const RolloutFinding& one) { return std::pair(one.severity, one.aspect); });
  return all;
}

}  // namespace provost::rollout
