// The check that looks at a page.

#include <algorithm>

#include "base/codec.h"
#include "base/hash.h"
#include "contract/page_judging.h"
#include "verifier/settling.h"
#include "verifier/wording.h"

namespace provost {
namespace {

bool shows_no_page(const PageFinding& finding) {
  return finding.url.empty() || finding.url == "about:blank" ||
         finding.url.starts_with("chrome-error:");
}

std::string_view without_query(std::string_view url) {
  return url.substr(0, url.find_first_of("?#"));
}

// 0 if the finding does not tell.
int status_of_page(const PageFinding& finding) {
  int status = 0;
  for (const PageRequest& request : finding.requests) {
    if (request.method == "GET" && without_query(request.url) == without_query(finding.url)) {
      status = request.status.value_or(0);
    }
  }
  return status;
}

bool asks_for_presence(const PageConditions& conditions) {
  return conditions.text || !conditions.title.empty() || conditions.response ||
         (conditions.element && conditions.element->count != 0U);
}

Reading read_finding(const PageConditions& conditions, const PageFinding& finding) {
  const std::string hash = sha256(canonical_json(to_json(finding)));
  if (finding.is_unserved) {
    return {false, finding.problem, hash};
  }
  if (!finding.problem.empty()) {
    throw Error("the page could not be read: " + finding.problem);
  }
  if (std::optional<std::string> unmet = find_unmet(conditions, finding)) {
    return {false, std::move(*unmet), hash};
  }
  // What must not be there is never on a blank page.
  if (shows_no_page(finding) && conditions.url.empty() && !conditions.response) {
    throw Error("no page is loaded");
  }
  // Nor is it on a server's error page, or on the gateway's refusal.
  if (const int status = status_of_page(finding); status >= 400 && !asks_for_presence(conditions)) {
    throw Error("an answer with the status " + std::to_string(status) +
                " came in place of the page");
  }
  return {true, "it holds at " + std::string(without_query(finding.url)), hash};
}

void judge_sights(const PageCheck& check, Duration settle, const std::function<PageSight()>& look,
                  World& world, Judgement& judgement) {
  PageSight sight;
  judge_by_reading(
      [&] {
        sight = look();
        return read_finding(check.page, sight.finding);
      },
      settle, {}, world, judgement);
  judgement.has_seen_only_what_was_left = sight.finding.is_as_left && !check.page.response;
  if (judgement.evidence) {
    judgement.evidence->environment_id = sight.environment_id;
  }
  for (Artifact& artifact : sight.artifacts) {
    judgement.result.artifact_ids.push_back(artifact.artifact_id);
    if (judgement.evidence) {
      judgement.evidence->artifact_ids.push_back(artifact.artifact_id);
    }
    judgement.artifacts.push_back(std::move(artifact));
  }
}

// Whether it may have found an effect that the step's own report lacks.
bool sees_beyond_report(const DeclaredCheck& declared, const Judgement& judgement) {
  if (const PageCheck* page = page_check_in_place(declared.check)) {
    return !page->page.visit.empty() ||
           (window_of(page->settle) > Duration() && !judgement.has_seen_only_what_was_left);
  }
  return !std::holds_alternative<ExitCodeCheck>(declared.check) &&
         !std::holds_alternative<OutputCheck>(declared.check);
}

bool is_click_without_effect(const Operation& operation) {
  const Action& action = operation.proposal.action;
  if (const auto* browser = std::get_if<BrowserAction>(&action)) {
    const std::optional<PageReport>& page = operation.screen.page;
    return browser->verb == BrowserVerb::click && page && !page->changed && page->settled &&
           page->requests.empty() && !page->dialog && page->opened.empty() &&
           page->downloads.empty();
  }
  const auto* desktop = std::get_if<DesktopAction>(&action);
  const std::optional<DesktopReport>& report = operation.screen.desktop;
  return desktop != nullptr && desktop->verb == DesktopVerb::click && report && !report->changed &&
         report->settled;
}

}  // namespace

void judge(const PageCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement) {
  World& world = action.world;
  if (!check.site.command.empty()) {
    if (const auto site = prepared_site(check.site, check_number, action, judgement)) {
      judge_sights(check, {}, [&] { return site->serve(check); }, world, judgement);
    }
    return;
  }
  const auto look = [&](bool is_last) {
    return [&, is_last] { return world.look(check, check_number, is_last); };
  };
  if (const Duration settle = window_of(check.settle);
      settle > Duration() && world.has_lasting_browser()) {
    judge_sights(check, settle, look(false), world, judgement);
    if (judgement.result.status == CheckStatus::passed) {
      return;
    }
  }
  judge_sights(check, {}, look(true), world, judgement);
}

std::optional<CheckResult> doubt_effect(const Operation& operation,
                                        const std::vector<DeclaredCheck>& checks,
                                        const std::vector<Judgement>& judgements) {
  if (!is_click_without_effect(operation)) {
    return std::nullopt;
  }
  for (std::size_t index = 0; index < checks.size(); ++index) {
    if (sees_beyond_report(checks[index], judgements[index])) {
      return std::nullopt;
    }
  }
  return CheckResult{std::string(PageCheck::type), "an effect", CheckStatus::inconclusive,
                     "the click changed nothing, so what the checks found was so before it",
                     "default"};
}

}  // namespace provost
