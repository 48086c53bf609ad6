// How a PageView reads all documents of a tab at once, and puts their lines together.
#include <algorithm>

#include "base/text.h"
#include "execution/channels/browser/inside_script.h"
#include "execution/channels/browser/page_view.h"

namespace provost::browser {
namespace {

constexpr int snapshot_attempts = 5;
// Chromium does not write JSON that is nested much deeper than this makes it.
constexpr int described_depth = 50;

std::int64_t closed_root_marks(const CdpReply& reply) {
  constexpr std::string_view mark = "<template shadowrootmode=\"closed\"";
  const json::string* html = member(reply.result, "outerHTML").if_string();
  const std::string_view text = html != nullptr ? std::string_view(*html) : std::string_view();
  std::int64_t count = 0;
  for (auto at = text.find(mark); at != std::string_view::npos; at = text.find(mark, at + 1)) {
    ++count;
  }
  return count;
}

// `unread` gets the nodes at which the description stops.
void gather_closed_roots(const json::value& node, std::vector<std::int64_t>& roots,
                         std::vector<std::int64_t>& unread) {
  const std::string type = text_in(node, "shadowRootType");
  if (type == "user-agent") {
    return;
  }
  if (member(node, "children").is_null() && integer_in(node, "childNodeCount") > 0) {
    unread.push_back(integer_in(node, "backendNodeId"));
    return;
  }
  if (type == "closed") {
    roots.push_back(integer_in(node, "backendNodeId"));
  }
  for (const char* list : {"shadowRoots", "children"}) {
    for (const json::value& child : list_in(node, list)) {
      gather_closed_roots(child, roots, unread);
    }
  }
}

bool concerns_only_a_frame(const Obstacle& obstacle) {
  return obstacle.word() == "stale" || obstacle.word() == "frame";
}

}  // namespace

DocumentPointer PageView::top_document() {
  if (!tab_->top().document) {
    const json::object params{{"frameId", tab_->target}, {"worldName", world_name}};
    browser_.await(*tab_, browser_.cdp().ask("Page.createIsolatedWorld", params, tab_->session));
  }
  if (!tab_->top().document) {
    throw Obstacle("stale", "the page is changing its document");
  }
  return tab_->top().document;
}

void PageView::enter(PageDocument& document) {
  const auto evaluate = [&](const std::string& expression) {
    const json::object params{{"expression", expression}, {"uniqueContextId", document.world}};
    return text_in(member(command(document, "Runtime.evaluate", params), "result"), "objectId");
  };
  if (document.object.empty()) {
    document.object = evaluate("Object.hasOwn(globalThis, 'provost') && document");
  }
  if (document.object.empty()) {
    document.object = evaluate(std::string(inside_script()) + "document");
  }
}

// Calls a function of the script with these nodes after its other arguments.
void PageView::adopt(PageDocument& document, json::array arguments,
                     const std::vector<std::int64_t>& nodes) {
  json::array wrapped;
  for (json::value& argument : arguments) {
    wrapped.emplace_back(json::object()).get_object()["value"] = std::move(argument);
  }
  std::vector<PendingReply> resolved;
  for (const std::int64_t node : nodes) {
    resolved.push_back(browser_.cdp().ask("DOM.resolveNode",
                                          {{"backendNodeId", node},
                                           {"executionContextId", document.world_number},
                                           {"objectGroup", "adopted"}},
                                          document.session));
  }
  for (const PendingReply& pending : resolved) {
    const std::string id = text_in(member(await(document, pending).result, "object"), "objectId");
    if (!id.empty()) {
      wrapped.emplace_back(json::object{{"objectId", id}});
    }
  }
  json::object params{{"functionDeclaration", "(...all) => void provost(...all)"},
                      {"uniqueContextId", document.world}};
  params["arguments"] = std::move(wrapped);
  browser_.cdp().send("Runtime.callFunctionOn", std::move(params), document.session);
  browser_.cdp().send("Runtime.releaseObjectGroup", {{"objectGroup", "adopted"}}, document.session);
}

// No script can find a closed root, and describing every node is slow. So this is done only when
// the document's HTML has more of them than the script knows.
std::int64_t PageView::adopt_closed_roots(PageDocument& document) {
  std::vector<std::int64_t> roots;
  std::vector<std::int64_t> unread;
  json::object params{{"objectId", document.object}, {"depth", described_depth}, {"pierce", true}};
  while (true) {
    gather_closed_roots(member(command(document, "DOM.describeNode", params), "node"), roots,
                        unread);
    if (unread.empty()) {
      break;
    }
    params.erase("objectId");
    params["backendNodeId"] = unread.back();
    unread.pop_back();
  }
  adopt(document, json::array(1, "adopt_roots"), roots);
  return static_cast<std::int64_t>(roots.size());
}

// Tells each document which of its elements holds which frame.
void PageView::introduce_frames() {
  for (const auto& [id, frame] : std::map(tab_->frames)) {
    const auto parent = tab_->frames.find(frame.parent);
    const DocumentPointer outer = parent == tab_->frames.end() ? nullptr : parent->second.document;
    if (!outer || outer->unanswered || frame.owner_known_to == outer->world) {
      continue;
    }
    try {
      enter(*outer);
      const json::value owner = command(*outer, "DOM.getFrameOwner", {{"frameId", id}});
      adopt(*outer, {"adopt_frame", id}, {integer_in(owner, "backendNodeId")});
      if (tab_->frames.contains(id)) {
        tab_->frames[id].owner_known_to = outer->world;
      }
    } catch (const Obstacle& obstacle) {
      if (!concerns_only_a_frame(obstacle)) {
        throw;
      }
    }
  }
}

PageView::Reading PageView::begin_reading(const DocumentPointer& document, Freshness freshness) {
  enter(*document);
  const bool may_reuse = freshness == Freshness::unless_unchanged && document->version >= 0;
  Reading reading{document, ask(*document, "snapshot", {document->version, may_reuse})};
  if (!may_reuse) {
    reading.html = browser_.cdp().ask("DOM.getOuterHTML",
                                      {{"objectId", document->object}, {"includeShadowDOM", true}},
                                      document->session);
  }
  return reading;
}

json::value PageView::finish_reading(const Reading& reading) {
  PageDocument& document = *reading.document;
  json::value outline = answer(document, reading.outline);
  if (reading.html) {
    const std::int64_t marks = closed_root_marks(await(document, reading.html));
    if (marks != integer_in(outline, "closed_roots") + document.false_closed_roots) {
      document.false_closed_roots = marks - adopt_closed_roots(document);
      outline = call(document, "snapshot", {document.version, false});
    }
  }
  if (member(outline, "text").is_string()) {
    document.lines = document.references.translate(member(outline, "text").get_string());
    document.version = integer_in(outline, "version");
  }
  return outline;
}

PageState PageView::read_documents(Freshness freshness) {
  for (auto& [id, frame] : tab_->frames) {
    if (frame.document && frame.document->unanswered && frame.document->unanswered->has_value()) {
      frame.document->unanswered.reset();
    }
  }
  const DocumentPointer top = top_document();
  introduce_frames();
  std::vector<Reading> readings{begin_reading(top, freshness)};
  const auto unless_only_a_frame_fails = [&](const DocumentPointer& document, const auto& work) {
    try {
      work();
    } catch (const Obstacle& obstacle) {
      if (document == top || !concerns_only_a_frame(obstacle)) {
        throw;
      }
    }
  };
  for (const auto& item : std::map(tab_->frames)) {
    if (const auto& inner = item.second.document; inner && inner != top && !inner->unanswered) {
      unless_only_a_frame_fails(inner,
                                [&] { readings.push_back(begin_reading(inner, freshness)); });
    }
  }
  PageState state;
  std::vector<DocumentPointer> read;
  for (const Reading& reading : readings) {
    unless_only_a_frame_fails(reading.document, [&] {
      const json::value outline = finish_reading(reading);
      read.push_back(reading.document);
      state.scrolls += integer_in(outline, "scrolls");
      if (const std::string focus = text_in(outline, "focus"); !focus.empty()) {
        state.focus = reading.document->references.translate(focus);
      }
      if (reading.document == top) {
        tab_->title = text_in(outline, "title");
        state.top = integer_in(outline, "top");
        state.height = integer_in(outline, "height");
      }
    });
  }
  documents_.clear();
  is_whole_ = true;
  tab_->lines.clear();
  tab_->lines_world = top->world;
  documents_.push_back(top);
  assemble(top->lines, "", read, tab_->lines);
  return state;
}

std::string PageView::lines_of(const FoundElement& element) {
  PageDocument& document = *element.document;
  const std::string own_lines = document.references.translate(call(document, "part").as_string());
  const std::vector<DocumentPointer> read = std::exchange(documents_, {});
  std::string lines;
  assemble(own_lines, "", read, lines);
  documents_ = read;
  return lines;
}

void PageView::assemble(std::string_view own_lines, const std::string& indent,
                        const std::vector<DocumentPointer>& read, std::string& lines) {
  if (indent.empty() && own_lines.find(" @") == std::string_view::npos) {
    lines = own_lines;
    return;
  }
  for (std::string_view rest = own_lines; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    const std::string_view content = trim(line);
    if (!content.starts_with('@')) {
      lines.append(indent).append(line).append("\n");
      continue;
    }
    const std::string deeper = indent + std::string(line.size() - content.size(), ' ');
    const auto inner = std::ranges::find(read, content.substr(1), &PageDocument::frame);
    const auto frame = tab_->frames.find(std::string(content.substr(1)));
    if (inner != read.end() && std::ranges::find(documents_, *inner) == documents_.end()) {
      documents_.push_back(*inner);
      assemble((*inner)->lines, deeper, read, lines);
    } else if (frame != tab_->frames.end() && frame->second.document) {
      is_whole_ = false;
      lines.append(deeper).append("# this frame does not answer\n");
    } else {
      lines.append(deeper).append("# this frame has no page yet\n");
    }
  }
}

PageState PageView::take_snapshot(Freshness freshness) {
  for (int attempt = 1;; ++attempt) {
    try {
      return read_documents(freshness);
    } catch (const Obstacle& obstacle) {
      if (obstacle.word() != "stale") {
        throw;
      }
      if (attempt == snapshot_attempts) {
        throw Obstacle("loading", "the tab goes from page to page, and none stays to be read");
      }
      browser_.cdp().wait(Clock::now() + Duration(10 * attempt), [] { return false; });
    }
  }
}

}  // namespace provost::browser
