#include "insight/rollout/behaviour.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "base/descriptor.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "harness/observe.h"
#include "harness/records.h"
#include "harness/services.h"
#include "insight/rollout/contents.h"

namespace provost::rollout {
namespace {

constexpr std::uint64_t longest_text = mebibyte;
constexpr std::size_t most_texts = 200;  // of one operation's files; the others go by their hashes

// By names such as "output", "errors", "artifact:out.txt" and "change:src/main.c".
using Products = std::map<std::string, Content>;

// One step in one take.
struct Played {
  const Operation* operation = nullptr;  // null: it was not run
  std::string outcome;
  Products products;
  std::map<std::string, std::string> missing;

  bool has_result() const { return came_to_result(operation); }
  bool is_success() const {
    return has_result() && has_succeeded(*operation) &&
           !(operation->screen.page && operation->screen.page->refused);
  }
};

std::string outcome_of(const Operation& operation) {
  std::vector<std::string> parts;
  if (operation.result) {
    parts.push_back(describe_ending(operation.result->ending));
  }
  if (const std::optional<PageReport>& page = operation.screen.page; page && page->refused) {
    parts.push_back("refused as " + *page->refused);
  }
  if (!operation.checks.empty()) {
    parts.push_back("verdict " + std::string(name_of(operation.verdict)));
  }
  for (const CheckResult& check : operation.checks) {
    if (check.status != CheckStatus::passed) {
      parts.push_back(fmt::format("check {} {}", in_backticks(check.name), name_of(check.status)));
    }
    if (check.tests) {
      parts.push_back(fmt::format("{} of {} failed", check.tests->failed,
                                  count_of(check.tests->total, "test")));
    }
  }
  return join(parts, ", ");
}

// Only the hash of what is long, binary or withheld.
Content content_of(const Studio& studio, const Artifact& artifact, bool wants_text) {
  Content content{artifact.content_hash};
  if (wants_text && artifact.size <= longest_text && !needs_release(artifact.scan_status)) {
    const OpenArtifact open =
        Records(studio.services).open_artifact(studio.caller, artifact.artifact_id);
    if (std::string bytes = read_at(open.content.get(), 0, artifact.size);
        bytes.find('\0') == std::string::npos) {
      content.text = std::move(bytes);
    }
  }
  return content;
}

void add_log(const Artifact& artifact, const Content& content, Played& played) {
  played.missing.merge(missing_in(to_utf8(content.text.value_or(""))));
  if (artifact.kind != ArtifactKind::check_log) {
    played.products[artifact.kind == ArtifactKind::standard_output ? "output" : "errors"] =
        content.text ? Content::of(without_times_and_ids(*content.text)) : content;
  }
}

void add_patch(const Content& content, Products& products) {
  if (!content.text) {
    products["change:patch.diff"] = content;
    return;
  }
  for (auto& [path, part] : split_patch(*content.text)) {
    products["change:" + path] = Content::of(std::move(part));
  }
}

void read_products(const Studio& studio, const Operation& operation, Played& played) {
  played.products = {{"output", Content::of("")}, {"errors", Content::of("")}};
  for (const Artifact& artifact : operation.artifacts) {
    const ArtifactKind kind = artifact.kind;
    if (kind == ArtifactKind::standard_output || kind == ArtifactKind::standard_error ||
        kind == ArtifactKind::check_log) {
      add_log(artifact, content_of(studio, artifact, true), played);
    } else if (kind == ArtifactKind::patch) {
      add_patch(content_of(studio, artifact, true), played.products);
    } else if (kind == ArtifactKind::file || kind == ArtifactKind::download) {
      played.products["artifact:" + artifact.path] =
          content_of(studio, artifact, played.products.size() < most_texts);
    }
  }
  if (const std::optional<PageReport>& page = operation.screen.page) {
    played.products["page"] = Content::of(page->current.url + "\n" + page->current.title + "\n");
  }
}

std::vector<Played> played_in(const Studio& studio, const std::vector<Take>& takes,
                              std::size_t step) {
  std::vector<Played> all;
  for (const Take& take : takes) {
    Played& played = all.emplace_back(Played{take.operation_of(step)});
    if (played.has_result()) {
      played.outcome = outcome_of(*played.operation);
      read_products(studio, *played.operation, played);
      continue;
    }
    if (played.operation != nullptr) {
      played.outcome = summarize(*played.operation);
    } else if (step < take.report.steps.size()) {
      played.outcome = take.report.steps[step].reason;
    }
    played.missing = missing_in(played.outcome);
  }
  return all;
}

std::vector<Content> contents_named(const std::vector<Played>& side, const std::string& name) {
  std::vector<Content> contents;
  for (const Played& played : side) {
    const auto found = played.products.find(name);
    contents.push_back(found == played.products.end() ? Content() : found->second);
  }
  return contents;
}

// How the candidate's outcomes of a step stand to the baseline's one.
enum class Agreement : std::uint8_t {
  same,
  tolerated,  // better, or accepted
  unsteady,   // the same only some of the time
  broken,
};

class StepComparison {
 public:
  StepComparison(const Studio& studio, const Trial& trial, std::size_t step, Findings& findings)
      : baseline_(played_in(studio, trial.takes.baseline, step)),
        candidate_(played_in(studio, trial.takes.candidate, step)),
        step_(trial.takes.baseline.front().report.steps[step]),
        command_(in_backticks(step_.command, 100)),
        findings_(findings) {}

  // Why there is nothing steady to compare the candidate with. Empty if there is.
  std::string doubt() const {
    for (const Played& played : baseline_) {
      if (!played.has_result()) {
        return command_ + " came to no result on the baseline: " + played.outcome;
      }
      if (played.outcome != baseline_.front().outcome) {
        return command_ + " has no steady outcome on the baseline";
      }
    }
    const bool was_cancelled = std::ranges::any_of(candidate_, [](const Played& played) {
      return played.operation != nullptr && played.operation->state == OperationState::cancelled;
    });
    return was_cancelled ? command_ + " was cancelled on the candidate" : "";
  }

  // As one whose input was streamed. The steps after it are on equal terms all the same.
  bool ran_on_neither() const {
    const auto has_run = [](const Played& played) { return played.operation != nullptr; };
    return std::ranges::none_of(baseline_, has_run) && std::ranges::none_of(candidate_, has_run);
  }

  // Why the step proves nothing, as when it fails on both though for real it went further. Empty if
  // it does.
  std::string shortfall(const Studio& studio, Agreement agreement) const {
    if (agreement == Agreement::unsteady) {
      return "it has no steady outcome on the candidate";
    }
    if (agreement != Agreement::same || baseline_.front().is_success()) {
      return "";
    }
    if (!step_.held_back.empty()) {
      return command_ + " fails on both, since " + step_.held_back.front() + " is held back";
    }
    const std::optional<Operation> original =
        studio.services.ledger.find(studio.caller.tenant, step_.operation_id);
    return original && has_succeeded(*original)
               ? command_ + " fails on both, so the replay lacks something that it had"
               : "";
  }

  // With another outcome, other products would only follow from it.
  Agreement compare(bool has_checks) {
    compare_dependencies();
    const std::string& usual = baseline_.front().outcome;
    const auto other = std::ranges::find_if(
        candidate_, [&](const Played& played) { return played.outcome != usual; });
    if (other == candidate_.end()) {
      compare_products(has_checks);
      return Agreement::same;
    }
    const auto same = std::ranges::count(candidate_, usual, &Played::outcome);
    const bool is_better = other->is_success() && !baseline_.front().is_success();
    RolloutFinding finding{
        RolloutAspect::behaviour, "outcome:" + tag(),
        fmt::format("{} ends with {}{}; on the baseline, {}", command_, other->outcome,
                    same > 0 ? fmt::format(" in {} of {} replays", std::ssize(candidate_) - same,
                                           candidate_.size())
                             : "",
                    usual),
        is_better ? RolloutSeverity::note : RolloutSeverity::failure, ids()};
    const bool is_tolerated = is_better || findings_.is_accepted(finding);
    if (same > 0 && !is_better) {
      findings_.doubt(std::move(finding));
    } else {
      findings_.add(std::move(finding));
    }
    if (same > 0) {
      return Agreement::unsteady;
    }
    return is_tolerated ? Agreement::tolerated : Agreement::broken;
  }

 private:
  // The same in every check, so that a finding can be accepted.
  std::string tag() const { return sha256(step_.command).substr(7, 6); }

  std::vector<std::string> ids() const {
    std::vector<std::string> both;
    for (const Operation* operation : {baseline_.front().operation, candidate_.front().operation}) {
      if (operation != nullptr) {
        both.push_back(operation->operation_id);
      }
    }
    return both;
  }

  void compare_dependencies() {
    for (const auto& complaint : candidate_.front().missing) {
      const std::string& name = complaint.first;
      const auto lacks = [&](const Played& played) { return played.missing.contains(name); };
      if (std::ranges::all_of(candidate_, lacks) && std::ranges::none_of(baseline_, lacks)) {
        const std::size_t colon = name.find(':');
        findings_.fail(
            RolloutAspect::dependencies, name,
            fmt::format("it lacks the {} {}, which {} needs: {}", name.substr(0, colon),
                        name.substr(colon + 1), command_, in_backticks(complaint.second, 200)),
            ids());
      }
    }
  }

  void compare_products(bool has_checks) {
    std::set<std::string> products;
    for (const std::vector<Played>* side : {&baseline_, &candidate_}) {
      for (const auto& [name, content] : side->front().products) {
        products.insert(name);
      }
    }
    for (const std::string& name : products) {
      // A file that is kept is in the patch too.
      if (!name.starts_with("change:") || !products.contains("artifact" + name.substr(6))) {
        compare_product(name, has_checks);
      }
    }
  }

  void compare_product(const std::string& name, bool has_checks) {
    const std::size_t colon = name.find(':');
    const bool is_file = colon != std::string::npos;
    std::string title = "the " + (name == "errors" ? "standard error" : name) + " of " + command_;
    if (is_file) {
      title = fmt::format("the {} {} of {}", name.starts_with("change") ? "change to" : "file",
                          name.substr(colon + 1), command_);
    }
    const ContentChange change =
        compare_contents(contents_named(baseline_, name), contents_named(candidate_, name));
    if (change.kind == ContentChange::Kind::varies) {
      findings_.leave_out(title + " varies by itself, so only lines that do not were compared");
    } else if (change.kind == ContentChange::Kind::differs) {
      // Where checks judge a Run, what it prints is for people.
      const bool counts = is_file || (name != "errors" && !has_checks);
      findings_.add({is_file ? RolloutAspect::artifacts : RolloutAspect::behaviour,
                     is_file ? name : name + ":" + tag(), title + " " + change.detail,
                     counts ? RolloutSeverity::failure : RolloutSeverity::note, ids()});
    }
  }

  std::vector<Played> baseline_;
  std::vector<Played> candidate_;
  const ReplayedStep& step_;
  std::string command_;
  Findings& findings_;
};

}  // namespace

std::string compare_behaviour(const Studio& studio, const Trial& trial, Findings& findings) {
  const Take& first = trial.takes.baseline.front();
  const bool has_checks = std::ranges::any_of(
      first.operations, [](const Operation& operation) { return !operation.checks.empty(); });
  for (const std::string& warning : first.report.warnings) {
    findings.leave_out(warning);
  }
  std::string reason = "none of its operations has an end of its own to compare";
  bool has_compared = false;
  for (std::size_t step = 0; step < first.report.steps.size(); ++step) {
    const ReplayedStep& replayed = first.report.steps[step];
    if (replayed.outcome == StepOutcome::skipped || replayed.outcome == StepOutcome::background) {
      continue;
    }
    StepComparison comparison(studio, trial, step, findings);
    if (comparison.ran_on_neither()) {
      const std::string cause = in_backticks(replayed.command) + " was not run: " + replayed.reason;
      findings.leave_out(cause);
      reason = has_compared ? reason : cause;
      continue;
    }
    if (std::string doubt = comparison.doubt(); !doubt.empty()) {
      return doubt;
    }
    const Agreement agreement = comparison.compare(has_checks);
    if (agreement == Agreement::broken) {
      return "";
    }
    if (!std::exchange(has_compared, true) || reason.empty()) {
      reason = comparison.shortfall(studio, agreement);
    }
  }
  return reason;
}

}  // namespace provost::rollout
