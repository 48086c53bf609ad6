// How a Step makes sure that its input reaches the element that was meant, and no other.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.h"
#include "contract/page_address.h"
#include "execution/channels/browser/step.h"

namespace provost::browser {
namespace {

// A menu may still be sliding in, or a veil fading out.
constexpr Duration longest_wait_for_element{400};
constexpr Duration aim_interval{50};

bool may_pass(const Obstacle& obstacle) {
  const std::string& word = obstacle.word();
  return word == "covered" || word == "invisible" || word == "disabled";
}

std::string quoted_list(const std::vector<std::string>& texts) {
  std::vector<std::string> quoted;
  for (const std::string& text : texts) {
    quoted.push_back(in_quotes(text));
  }
  return join(quoted, ", ");
}

}  // namespace

FoundElement Step::find_one(const Locator& locator, int slot) {
  PageView::Matches matches =
      view_->find(locator, {.slot = slot, .has_hidden_files = action_.verb == BrowserVerb::upload});
  if (matches.count == 1) {
    return std::move(matches.elements.front());
  }
  if (!locator.ref.empty()) {
    throw Obstacle("invisible", "it is not shown");
  }
  if (matches.count == 0) {
    throw Obstacle("not_found", "no element that is shown fits; a name must match as a whole");
  }
  std::string lines;
  for (const FoundElement& match : matches.elements) {
    lines += "\n  " + match.facts.line;
  }
  throw Obstacle("ambiguous",
                 fmt::format("{} elements fit; use a `ref` or `within`:{}", matches.count, lines));
}

void Step::take_element(FoundElement element) {
  element_ = std::move(element);
  const std::string& origin = element_->document->origin;
  if (!action_.origin.empty() && canonical_origin(action_.origin) != origin) {
    throw Obstacle("wrong_origin", fmt::format("it is on {}, not on {}", in_quotes(origin),
                                               in_quotes(action_.origin)));
  }
  std::vector<std::string> ids = element_->facts.resources;
  for (std::string& id : ids) {
    id = visit_.memory.masks.apply(id);
  }
  if (!action_.target.empty() && std::ranges::find(ids, action_.target) == ids.end()) {
    throw Obstacle("wrong_target", ids.empty()
                                       ? "the page does not say which resource it acts on"
                                       : fmt::format("it acts on {}, not on {}", quoted_list(ids),
                                                     in_quotes(action_.target)));
  }
}

// With no locator, it is the one that has the focus.
void Step::choose_element() {
  look_before();
  if (!action_.element.empty()) {
    take_element(find_one(action_.element, 0));
  } else if (std::optional<FoundElement> focused = view_->find_at({{"focused", true}})) {
    take_element(std::move(*focused));
  } else {
    throw Obstacle("not_found", "no element has the focus");
  }
}

Step::Spot Step::aim(const FoundElement& element, int slot, bool needs_enabled) {
  const auto follow_outwards = [&](bool may_scroll) {
    DocumentPointer inner = element.document;
    json::value spot = view_->call(*inner, "aim", {slot, may_scroll, needs_enabled});
    while (inner->frame != tab().target) {
      const DocumentPointer outer = view_->outer_document(*inner);
      spot = view_->call(*outer, "aim_through",
                         {inner->frame, number_in(spot, "x"), number_in(spot, "y"), may_scroll});
      inner = outer;
    }
    return Spot{number_in(spot, "x"), number_in(spot, "y")};
  };
  const Spot spot = follow_outwards(true);
  if (element.document->session == tab().session) {
    return spot;
  }
  // Chromium chooses between processes by what was last drawn.
  view_->call(*view_->documents().front(), "drawn");
  view_->call(*element.document, "drawn");
  return follow_outwards(false);
}

Step::Spot Step::aim_at_point(Point point) {
  const Viewport size = browser_.viewport();
  if (std::cmp_greater_equal(point.x, size.width) || std::cmp_greater_equal(point.y, size.height)) {
    throw Obstacle("invisible", fmt::format("the point {},{} is outside the viewport of {}x{}",
                                            point.x, point.y, size.width, size.height));
  }
  return {static_cast<double>(point.x), static_cast<double>(point.y)};
}

Step::Spot Step::choose_and_aim(bool needs_enabled) {
  if (const std::optional<Point> at = action_.pointer.at) {
    report_.grounding = Grounding::visual;
    report_.reason = action_.reason;
    const Spot spot = aim_at_point(*at);
    look_before();
    const json::object query{{"x", spot.x}, {"y", spot.y}};
    std::optional<FoundElement> found = view_->find_at(query);
    if (!found) {
      throw Obstacle("not_found", "what is at that point cannot be read");
    }
    take_element(std::move(*found));
    if (needs_enabled) {
      view_->call(*element_->document, "enabled");
    }
    if (element_->is_canvas) {
      canvas_before_ = view_->picture(visit_.memory.masks, "jpeg", false);
    }
    return spot;
  }
  const Instant until =
      std::min(settle_limit(usual_settle), Clock::now() + longest_wait_for_element);
  while (true) {
    try {
      choose_element();
      return aim(*element_, 0, needs_enabled);
    } catch (const Obstacle& obstacle) {
      if (!may_pass(obstacle) || Clock::now() + aim_interval > until) {
        throw;
      }
    }
    browser_.cdp().wait(Clock::now() + aim_interval, [] { return false; });
  }
}

// All at once: a mouse's move alone would wait for the next frame to be drawn.
void Step::send_input(InputEvents events) {
  act();
  tab().chooser.reset();
  std::vector<PendingReply> pending;
  for (InputEvent& event : events) {
    pending.push_back(browser_.cdp().ask(event.method, std::move(event.params), tab().session));
  }
  for (const PendingReply& reply : pending) {
    const CdpReply outcome = browser_.await(tab(), reply);
    if (outcome.failed() && !tab().is_closed && tab().navigations == navigations_before_) {
      throw Error("Chromium did not take the input: " + outcome.complaint());
    }
  }
}

// The page may change between the aim and the input, even in answer to the pointer's arrival. So
// every document stops input that would reach anything but the element.
void Step::send_guarded(InputEvents events) {
  const std::vector<DocumentPointer> documents = view_->documents();
  const auto disarm = [&] {
    for (const DocumentPointer& document : documents) {
      guards_.emplace_back(document, view_->ask(*document, "disarm"));
    }
  };
  try {
    std::vector<PendingReply> armed;
    for (const DocumentPointer& document : documents) {
      armed.push_back(view_->ask(*document, "arm", json::array(1, document == element_->document)));
    }
    for (std::size_t index = 0; index < documents.size(); ++index) {
      view_->answer(*documents[index], armed[index]);
    }
    send_input(std::move(events));
  } catch (const Error&) {
    disarm();
    throw;
  }
  disarm();
}

// A document that has not answered has gone on to a dialog or another page, so it got the input.
void Step::check_guards() {
  for (const auto& [document, pending] : std::exchange(guards_, {})) {
    if (!pending->has_value() || (*pending)->failed()) {
      continue;
    }
    try {
      view_->answer(*document, pending);
    } catch (const Obstacle& obstacle) {
      report_.refused = obstacle.word();
      problem_ = fmt::format("refused ({}): {}: {}", obstacle.word(), element_->facts.line,
                             obstacle.what());
    }
  }
}

}  // namespace provost::browser
