#include "execution/channels/browser/look.h"

#include <utility>

#include "base/text.h"
#include "contract/page_judging.h"

namespace provost::browser {
namespace {

constexpr std::size_t longest_excerpt = 1000;

std::vector<PageFinding::Element> matching_elements(PageView& view, const Locator& locator,
                                                    const Masks& masks) {
  PageView::Matches matches;
  try {
    matches = view.find(locator, {.most = most_found_elements});
  } catch (const Obstacle& obstacle) {
    if (locator.ref.empty() || obstacle.word() != "stale") {
      throw;
    }
  }
  std::vector<PageFinding::Element> elements;
  for (FoundElement& found : matches.elements) {
    PageFinding::Element& element = elements.emplace_back(std::move(found.facts));
    element.line = masks.apply_to_lines(element.line);
    if (element.value) {
      element.value = masks.apply(*element.value);
    }
    for (std::string& id : element.resources) {
      id = masks.apply(id);
    }
  }
  return elements;
}

void picture_unmet(Visit& visit, PageView& view) {
  Cdp& cdp = visit.browser.cdp();
  const TabPointer current = visit.browser.current_tab();
  // A tab in the background may draw nothing.
  cdp.send("Page.bringToFront", {}, view.tab().session);
  try {
    const std::string png = view.picture(visit.memory.masks, "png", false);
    announce_file(visit.client, ScreenFileKind::screenshot, "screenshot.png");
    visit.client.send(ScreenFrame::data, png);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the finding stands without it
  }
  cdp.send("Page.bringToFront", {}, current->session);
}

PageFinding read_finding(Visit& visit, PageView& view, const PageConditions& conditions,
                         const RequestLog::Span& span) {
  PageFinding finding;
  const Masks& masks = visit.memory.masks;
  const bool needs_content = conditions.text || conditions.not_text || conditions.element;
  std::string text;
  try {
    view.take_snapshot(PageView::Freshness::anew);
    finding.is_as_left = look_of(view.tab()) == visit.memory.left;
    text = view.shown_text();
  } catch (const Obstacle&) {
    if (needs_content || !conditions.title.empty()) {
      throw;
    }
  }
  visit.read_cookies();
  const std::string shown = std::exchange(text, masks.apply(text));
  const auto has = [&](const std::optional<std::string>& wanted) {
    return wanted && text.find(with_single_spaces(*wanted)) != std::string::npos;
  };
  finding.has_text = has(conditions.text);
  finding.has_not_text = has(conditions.not_text);
  finding.excerpt = abbreviate(text, longest_excerpt);
  if (conditions.element) {
    finding.elements = matching_elements(view, conditions.element->element, masks);
  }
  const bool counts = conditions.element && conditions.element->count;
  const bool asks_for_absence = counts || (conditions.not_text && !finding.has_not_text);
  if (asks_for_absence && (!view.is_whole() || view.tab().has_error_page)) {
    throw Error(std::string(view.is_whole() ? "the page could not be loaded"
                                            : "a frame of the page does not answer") +
                ", so what it lacks cannot be told");
  }
  // A page could hide a text by setting it as a cookie. Looking behind the mask would let a check
  // guess a cookie.
  if (asks_for_absence && text != shown) {
    throw Error(
        "a cookie's value or a secret is masked on the page, so what it lacks cannot be told");
  }
  finding.url = abbreviate(masks.apply(view.tab().url), 8 * kibibyte);
  finding.title = masks.apply(view.tab().title);
  for (const RequestLog::Entry* entry : visit.browser.requests().entries(span)) {
    finding.requests.push_back(visit.describe(*entry));
    finding.requests.back().url = abbreviate(finding.requests.back().url, 400);
  }
  const bool is_unmet = find_unmet(conditions, finding).has_value();
  // Chromium's own page has the address that failed, and the host as its title.
  if (!is_unmet && !conditions.response && view.tab().has_error_page) {
    throw Error("the page could not be loaded");
  }
  if (is_unmet && visit.request.pictures_unmet) {
    picture_unmet(visit, view);
  }
  return finding;
}

PageFinding look_at_new_page(Visit& visit, const PageConditions& conditions) {
  Browser& browser = visit.browser;
  visit.check_address(conditions.visit);
  PageView view(browser, browser.open_own_tab(), visit.memory.references);
  try {
    const RequestLog::Span span{browser.requests().mark(), view.tab().name};
    // A check reads the server, and not what an earlier visit has left.
    browser.cdp().send("Network.setCacheDisabled", {{"cacheDisabled", true}}, view.tab().session);
    browser.cdp().send("Network.setBypassServiceWorker", {{"bypass", true}}, view.tab().session);
    visit.load(view.tab(), conditions.visit, browser.within_time(visit.request.timeout));
    if (view.tab().top().is_navigating) {
      throw Error("the page did not arrive within the timeout");
    }
    visit.settle(view, browser.tabs(), span, browser.within_time(usual_settle));
    PageFinding finding = read_finding(visit, view, conditions, span);
    browser.close_tab(view.tab());
    return finding;
  } catch (const Error&) {
    browser.close_tab(view.tab());
    throw;
  }
}

}  // namespace

PageFinding look_at_page(Visit& visit, const PageConditions& conditions) {
  Browser& browser = visit.browser;
  browser.allow_navigation_until(browser.within_time(usual_settle));
  if (!conditions.visit.empty()) {
    return look_at_new_page(visit, conditions);
  }
  const TabPointer last = visit.memory.last_tab.lock();
  PageView view(browser, last && !last->is_closed ? last : browser.current_tab(),
                visit.memory.references);
  if (!visit.memory.crash.empty()) {
    throw Error("the page is gone: " + visit.memory.crash);
  }
  return read_finding(visit, view, conditions, {visit.memory.last_act});
}

}  // namespace provost::browser
