#include "harness/screen/page_looks.h"

#include <algorithm>

#include "base/codec.h"
#include "base/text.h"
#include "contract/page_judging.h"

namespace provost {

void require_browser_for(const std::vector<DeclaredCheck>& checks, const Proposal& proposal,
                         const Resolution& resolution) {
  const bool has_browser = resolution.environment.kind == EnvironmentKind::browser &&
                           (!resolution.environment_id.empty() ||
                            std::holds_alternative<BrowserAction>(proposal.action));
  for (const DeclaredCheck& declared : checks) {
    if (!has_browser && page_check_in_place(declared.check) != nullptr) {
      throw Error(ErrorKind::invalid,
                  (declared.declared_by == "caller" ? "a page check"
                                                    : "the page check of " + declared.declared_by) +
                      " needs a browser: give it a `serve` command and a `visit`, or use an "
                      "environment from `provost env create --kind browser`");
    }
  }
}

PageLook PageLooks::plan(const PageCheck& check, std::size_t check_number) {
  const std::string picture = "checks/" + std::to_string(check_number) + "/screenshot.png";
  entries_.push_back({to_json_text(check), picture});
  return {check.page, window_of(check.settle), picture};
}

std::vector<PageLook> PageLooks::plan(const std::vector<DeclaredCheck>& checks) {
  std::vector<PageLook> looks;
  for (std::size_t index = 0; index < checks.size(); ++index) {
    if (const PageCheck* check = page_check_in_place(checks[index].check)) {
      looks.push_back(plan(*check, index + 1));
    }
  }
  return looks;
}

void PageLooks::keep(ScreenAnswer& answer, const Operation& operation,
                     const std::string& environment_id) {
  for (std::size_t index = 0; index < std::min(entries_.size(), answer.findings.size()); ++index) {
    Entry& entry = entries_[index];
    ScreenAnswer own;
    std::erase_if(answer.files, [&](const ScreenAnswer::File& file) {
      if (file.file.path == entry.picture) {
        own.files = {file};
      }
      return file.file.path == entry.picture;
    });
    entry.sight = {std::move(answer.findings[index]), environment_id,
                   artifacts_of(own, operation, environment_id)};
  }
}

PageSight PageLooks::take(const PageCheck& check) {
  const std::string wanted = to_json_text(check);
  for (Entry& entry : entries_) {
    if (entry.check == wanted && entry.sight) {
      return std::exchange(entry.sight, std::nullopt).value();
    }
  }
  throw Error("no browser of this operation got to read its page");
}

PageSight look_at_page(const ScreenSession& session, const PageCheck& check,
                       std::size_t check_number, ScreenRequest request, const CommandLinks& links,
                       const Operation& operation, const std::string& environment_id) {
  constexpr std::size_t longest_said = 64 * kibibyte;
  PageLooks looks;
  request.looks = {looks.plan(check, check_number)};
  if (!request.pictures_unmet) {
    request.looks.back().picture.clear();
  }
  request.timeout = time_for_one_look;
  std::string said;
  const auto listen = [&](Stream stream, std::string_view bytes) {
    said = utf8_suffix(said.append(bytes), longest_said);
    if (links.output) {
      links.output(stream, bytes);
    }
  };
  ScreenOutcome outcome =
      session.ask(std::move(request), {.output = listen, .interrupts = links.interrupts});
  if (outcome.answer.findings.empty()) {
    // The verifier shortens it, and a secret that is cut there is still masked.
    const std::vector<std::string> lines = split(said, '\n');
    throw Error("the browser gave no answer (" + describe_ending(outcome.ending) + ")" +
                (lines.empty() ? "" : ": " + lines.back()));
  }
  looks.keep(outcome.answer, operation, environment_id);
  return looks.take(check);
}

}  // namespace provost
