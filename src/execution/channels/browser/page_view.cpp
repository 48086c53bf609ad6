#include "execution/channels/browser/page_view.h"

#include <algorithm>
#include <charconv>

#include "base/encoding.h"
#include "base/text.h"

namespace provost::browser {
namespace {

constexpr Duration patience_with_frame{3000};
constexpr std::int64_t tallest_picture = 16'384;

FoundElement found_element(const DocumentPointer& document, const json::value& facts) {
  FoundElement found{document, {}, flag_in(facts, "is_file_input"), flag_in(facts, "is_canvas")};
  found.facts.line = document->references.translate(text_in(facts, "line"));
  if (member(facts, "value").is_string()) {
    found.facts.value = text_in(facts, "value");
  }
  if (member(facts, "checked").is_bool()) {
    found.facts.checked = flag_in(facts, "checked");
  }
  found.facts.enabled = flag_in(facts, "enabled");
  for (const json::value& id : list_in(facts, "resources")) {
    found.facts.resources.emplace_back(id.as_string());
  }
  return found;
}

}  // namespace

PendingReply PageView::ask(const PageDocument& document, std::string_view name,
                           json::array arguments) {
  arguments.insert(arguments.begin(), json::string(name));
  json::array wrapped;
  wrapped.emplace_back(json::object()).get_object()["value"] = std::move(arguments);
  json::object params{{"functionDeclaration", "all => provost(...all)"},
                      {"uniqueContextId", document.world},
                      {"returnByValue", name != "chosen"},
                      {"awaitPromise", name == "drawn"}};
  params["arguments"] = std::move(wrapped);
  return browser_.cdp().ask("Runtime.callFunctionOn", std::move(params), document.session);
}

CdpReply PageView::await(PageDocument& document, const PendingReply& pending) {
  if (document.session == tab_->session) {
    return browser_.await(*tab_, pending);
  }
  // A frame in a process of its own may hang or navigate while the rest of the page goes on.
  const auto is_navigating = [&] {
    const auto frame = tab_->frames.find(document.frame);
    return frame == tab_->frames.end() || frame->second.is_navigating;
  };
  browser_.cdp().wait(browser_.within_time(patience_with_frame),
                      [&] { return pending->has_value() || tab_->dialog || is_navigating(); });
  if (!pending->has_value() && !tab_->dialog && !tab_->top().is_navigating) {
    document.unanswered = pending;
    throw Obstacle("frame", "a frame of the page does not answer");
  }
  return browser_.await(*tab_, pending);
}

json::value PageView::answer(PageDocument& document, const PendingReply& pending) {
  CdpReply reply = await(document, pending);
  if (reply.failed()) {
    throw Obstacle("stale", "its document has gone");
  }
  if (const json::value& thrown = member(reply.result, "exceptionDetails"); !thrown.is_null()) {
    throw Error("the page could not be read: " +
                in_quotes(abbreviate(text_in(member(thrown, "exception"), "description"), 400)));
  }
  const json::value& returned = member(member(reply.result, "result"), "value");
  document.references.extend(integer_in(returned, "references"), counter_);
  const json::value& value = member(returned, "value");
  if (const std::string word = text_in(value, "refused"); !word.empty()) {
    throw Obstacle(word, document.references.translate(text_in(value, "why")));
  }
  return value;
}

json::value PageView::call(PageDocument& document, std::string_view name, json::array arguments) {
  return answer(document, ask(document, name, std::move(arguments)));
}

json::value PageView::command(PageDocument& document, std::string_view method,
                              json::object params) {
  CdpReply reply = await(document, browser_.cdp().ask(method, std::move(params), document.session));
  if (reply.failed()) {
    throw Obstacle("stale", "its document has gone");
  }
  return std::move(reply.result);
}

std::string PageView::chosen_object(PageDocument& document) {
  return text_in(member(await(document, ask(document, "chosen")).result, "result"), "objectId");
}

std::string PageView::shown_text() {
  std::string text;
  for (const DocumentPointer& document : documents_) {
    text.append(text.empty() ? "" : " ").append(call(*document, "text").as_string());
  }
  return text;
}

PageView::Matches PageView::find_in(const std::vector<DocumentPointer>& documents,
                                    const json::object& query, const Search& search) {
  std::vector<PendingReply> pending;
  for (const DocumentPointer& document : documents) {
    pending.push_back(ask(*document, "find", {query, search.slot, search.most}));
  }
  Matches matches;
  for (std::size_t index = 0; index < documents.size(); ++index) {
    const json::value found = answer(*documents[index], pending[index]);
    matches.count += integer_in(found, "count");
    for (const json::value& facts : list_in(found, "elements")) {
      if (matches.elements.size() < search.most) {
        matches.elements.push_back(found_element(documents[index], facts));
      }
    }
  }
  return matches;
}

PageView::Matches PageView::find(const Locator& locator, const Search& search) {
  if (locator.ref.empty()) {
    return find_in(documents_,
                   {{"role", locator.role},
                    {"name", locator.name},
                    {"selector", locator.selector},
                    {"within", locator.within},
                    {"hidden_files", search.has_hidden_files}},
                   search);
  }
  std::uint64_t number = 0;
  std::from_chars(locator.ref.data() + 1, locator.ref.data() + locator.ref.size(), number);
  for (const TabPointer& tab : browser_.tabs()) {
    for (const auto& [id, frame] : tab->frames) {
      const auto own =
          frame.document ? frame.document->references.own_number(number) : std::nullopt;
      if (own && tab != tab_) {
        throw Obstacle("wrong_tab", "it is in tab " + tab->name);
      }
      if (own) {
        const bool is_shown = std::ranges::find(documents_, frame.document) != documents_.end();
        return is_shown ? find_in({frame.document}, {{"number", *own}}, search) : Matches();
      }
    }
  }
  if (!counter_.may_have_given(number)) {
    throw Obstacle("not_found", "no snapshot has had this reference");
  }
  throw Obstacle("stale", "the page that had it has gone");
}

std::optional<FoundElement> PageView::find_at(json::object query) {
  for (DocumentPointer document = top_document(); document;) {
    const json::value found = call(*document, "find", {query, 0, 1});
    if (const json::array& elements = list_in(found, "elements"); !elements.empty()) {
      return found_element(document, elements[0]);
    }
    const auto inner = std::ranges::find(documents_, text_in(found, "frame"), &PageDocument::frame);
    document = inner == documents_.end() ? nullptr : *inner;
    if (query.contains("x")) {
      query["x"] = number_in(found, "x");
      query["y"] = number_in(found, "y");
    }
  }
  return std::nullopt;
}

Duration PageView::quiet_time() {
  const DocumentPointer top = top_document();
  enter(*top);
  std::vector<std::pair<DocumentPointer, PendingReply>> asked{{top, ask(*top, "quiet")}};
  for (const DocumentPointer& document : documents_) {
    if (document != top && !document->is_gone && !document->unanswered) {
      asked.emplace_back(document, ask(*document, "quiet"));
    }
  }
  double least = 1e9;
  for (const auto& [document, pending] : asked) {
    least = std::min(least, answer(*document, pending).to_number<double>());
  }
  return Duration(static_cast<std::int64_t>(least));
}

DocumentPointer PageView::outer_document(const PageDocument& inner) const {
  const auto frame = tab_->frames.find(inner.frame);
  const auto outer = tab_->frames.find(frame == tab_->frames.end() ? "" : frame->second.parent);
  if (outer == tab_->frames.end() || !outer->second.document) {
    throw Obstacle("stale", "its frame has gone");
  }
  return outer->second.document;
}

std::string PageView::picture(const Masks& masks, std::string_view format, bool is_full_page,
                              const FoundElement* only) {
  const PageState state = take_snapshot(Freshness::anew);
  const auto reveal = [&] {
    for (const DocumentPointer& document : documents_) {
      ask(*document, "reveal");
    }
  };
  json::object params{{"format", format}, {"optimizeForSpeed", format != "png"}};
  if (format != "png") {
    params["quality"] = 60;
  }
  if (const Viewport size = browser_.viewport(); is_full_page && state.height > size.height) {
    const std::int64_t height = std::min(state.height, tallest_picture);
    params["captureBeyondViewport"] = true;
    params["clip"] = {{"x", 0}, {"y", 0}, {"width", size.width}, {"height", height}, {"scale", 1}};
  }
  if (only != nullptr) {
    json::value box = call(*only->document, "box");
    for (DocumentPointer inner = only->document; inner->frame != tab_->target;) {
      const DocumentPointer outer = outer_document(*inner);
      box = call(*outer, "box", {inner->frame, box});
      inner = outer;
    }
    const auto size = [&](const char* name) {
      return std::clamp<std::int64_t>(integer_in(box, name), 1, tallest_picture);
    };
    const std::int64_t top = integer_in(box, "y") - state.top;
    params["captureBeyondViewport"] = top < 0 || top + size("height") > browser_.viewport().height;
    params["clip"] = {{"x", integer_in(box, "x")},
                      {"y", integer_in(box, "y")},
                      {"width", size("width")},
                      {"height", size("height")},
                      {"scale", 1}};
  }
  CdpReply reply;
  try {
    for (const DocumentPointer& document : documents_) {
      // A document is told only of the values that it shows anyway.
      const std::vector<std::string> shown = masks.found_in(document->lines);
      json::array arguments;
      arguments.emplace_back(json::array(shown.begin(), shown.end()));
      if (call(*document, "conceal", std::move(arguments)) == true && document != documents_[0]) {
        call(*document, "drawn");
      }
    }
    reply = browser_.await(
        *tab_, browser_.cdp().ask("Page.captureScreenshot", std::move(params), tab_->session));
  } catch (const Error&) {
    reveal();
    throw;
  }
  reveal();
  std::optional<std::string> bytes = from_base64(text_in(reply.result, "data"));
  if (reply.failed() || !bytes) {
    throw Error("Chromium took no screenshot: " + reply.complaint());
  }
  return std::move(*bytes);
}

}  // namespace provost::browser
