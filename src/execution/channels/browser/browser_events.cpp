// How Chromium's events keep the tabs of a Browser true.
#include <algorithm>

#include "base/text.h"
#include "execution/channels/browser/browser.h"

namespace provost::browser {
namespace {

// A page may ask for a navigation that never starts, as to a `mailto:` address.
constexpr Duration longest_wait_for_navigation_start{500};

void drop_document(PageFrame& frame) {
  if (frame.document) {
    frame.document->is_gone = true;
    frame.document.reset();
  }
}

void note_context(Tab& tab, const CdpEvent& event) {
  if (event.method == "Runtime.executionContextCreated") {
    const json::value& context = member(event.params, "context");
    const std::string id = text_in(member(context, "auxData"), "frameId");
    if (flag_in(member(context, "auxData"), "isDefault")) {
      PageFrame& frame = tab.frames[id];
      frame.origin = text_in(context, "origin");
      if (frame.document && frame.document->origin.empty()) {
        frame.document->origin = frame.origin;
      }
    } else if (text_in(context, "name") == world_name) {
      PageFrame& frame = tab.frames[id];
      drop_document(frame);
      // A frame in a new process may have arrived before anyone listened there.
      frame.is_navigating = frame.is_navigating && id == tab.target;
      frame.document = std::make_shared<PageDocument>(
          PageDocument{id, event.session, text_in(context, "uniqueId"), integer_in(context, "id"),
                       frame.origin});
    }
    return;
  }
  const bool is_all = event.method == "Runtime.executionContextsCleared";
  if (!is_all && event.method != "Runtime.executionContextDestroyed") {
    return;
  }
  const std::string world = text_in(event.params, "executionContextUniqueId");
  for (auto& [id, frame] : tab.frames) {
    if (frame.document && frame.document->session == event.session &&
        (is_all || frame.document->world == world)) {
      drop_document(frame);
      frame.origin.clear();
    }
  }
}

void remove_frames_below(Tab& tab, const std::string& top) {
  for (std::vector<std::string> parents{top}; !parents.empty();) {
    const std::string parent = std::move(parents.back());
    parents.pop_back();
    std::erase_if(tab.frames, [&](const auto& item) {
      if (item.second.parent == parent) {
        parents.push_back(item.first);
      }
      return item.second.parent == parent;
    });
  }
}

void note_new_page(Tab& tab, const json::value& frame) {
  const std::string unreachable = text_in(frame, "unreachableUrl");
  tab.url =
      unreachable.empty() ? text_in(frame, "url") + text_in(frame, "urlFragment") : unreachable;
  tab.has_error_page = !unreachable.empty();
  tab.title.clear();
  tab.chooser.reset();
  ++tab.navigations;
}

void note_follower(const std::vector<TabPointer>& tabs, const TabPointer& opener,
                   const TabPointer& opened) {
  const auto is_opener = [&](const std::weak_ptr<Tab>& one) { return one.lock() == opener; };
  for (const TabPointer& tab : tabs) {
    std::erase_if(tab->followers, [](const std::weak_ptr<Tab>& one) { return one.expired(); });
    if (tab == opener || std::ranges::any_of(tab->followers, is_opener)) {
      tab->followers.emplace_back(opened);
    }
  }
}

}  // namespace

void Browser::note(const CdpEvent& event) {
  const std::string& method = event.method;
  const auto session = sessions_.find(event.session);
  if (!event.session.empty() && session == sessions_.end()) {
    return;
  }
  if (method == "Target.attachedToTarget") {
    note_attachment(event);
  } else if (method == "Target.detachedFromTarget") {
    note_detachment(text_in(event.params, "sessionId"));
  } else if (method.starts_with("Browser.download")) {
    downloads_->note(event);
  } else if (event.session.empty()) {
    return;
  } else if (Tab& tab = *session->second.tab; method.starts_with("Network.")) {
    requests_.note(event, tab.name);
  } else if (method.starts_with("Runtime.")) {
    note_context(tab, event);
  } else if (method == "Inspector.targetCrashed") {
    const auto frame = tab.frames.find(session->second.target);
    if (frame != tab.frames.end()) {
      drop_document(frame->second);
      frame->second.is_loading = false;
    }
    tab.has_crashed = tab.has_crashed || event.session == tab.session;
  } else if (method.starts_with("Page.javascriptDialog") || method == "Page.fileChooserOpened") {
    note_dialog(tab, event);
  } else if (method.starts_with("Page.")) {
    note_frame(tab, event);
  }
}

void Browser::note_attachment(const CdpEvent& event) {
  const json::value& target = member(event.params, "targetInfo");
  const std::string session = text_in(event.params, "sessionId");
  const std::string id = text_in(target, "targetId");
  const std::string type = text_in(target, "type");
  TabPointer tab = event.session.empty() ? nullptr : sessions_.at(event.session).tab;
  if (!tab) {
    // Another user of the pipe may attach to targets too.
    const bool is_known = std::ranges::find(tabs_, id, &Tab::target) != tabs_.end();
    if (type != "page" || is_known || text_in(target, "browserContextId") != context_) {
      if (flag_in(event.params, "waitingForDebugger")) {
        cdp_.send("Runtime.runIfWaitingForDebugger", {}, session);
      }
      return;
    }
    tab = std::make_shared<Tab>(Tab{.target = id, .session = session});
    const auto opener = std::ranges::find(tabs_, text_in(target, "openerId"), &Tab::target);
    if (opener != tabs_.end() && ((*opener)->is_own() || tabs().size() >= most_tabs)) {
      tab->name = "refused";
      close_tab(*tab);
    } else {
      tab->name = "t" + std::to_string(++tabs_named_);
    }
    if (opener != tabs_.end()) {
      tab->navigation_due = Clock::now() + longest_wait_for_navigation_start;
      note_follower(tabs_, *opener, tab);
    }
    tabs_.push_back(tab);
  } else if (type == "iframe" && tab->frames[id].parent.empty()) {
    tab->frames[id].parent = text_in(target, "parentFrameId");
  }
  sessions_[session] = {tab, id};
  prepare(session, type);
}

void Browser::note_detachment(const std::string& session) {
  const auto ended = sessions_.extract(session);
  if (!ended) {
    return;
  }
  const TabPointer tab = ended.mapped().tab;
  note_context(*tab, {"Runtime.executionContextsCleared", session});
  if (session == tab->session) {
    tab->is_closed = true;
    tab->dialog.reset();
    requests_.abandon(tab->name, {}, {});
    std::erase(tabs_, tab);
    std::erase(made_current_, tab);
    std::erase_if(sessions_, [&](const auto& item) { return item.second.tab == tab; });
  }
}

void Browser::note_dialog(Tab& tab, const CdpEvent& event) {
  const json::value& params = event.params;
  if (event.method == "Page.fileChooserOpened") {
    tab.chooser = {event.session, text_in(params, "frameId"), integer_in(params, "backendNodeId"),
                   text_in(params, "mode") == "selectMultiple"};
  } else if (event.method == "Page.javascriptDialogClosed") {
    // To stay is to call the navigation off.
    if (tab.dialog && tab.dialog->kind == "beforeunload" && !flag_in(params, "result")) {
      tab.top().is_navigating = false;
      tab.top().is_loading = false;
    }
    tab.dialog.reset();
  } else if (tab.is_own()) {
    cdp_.send("Page.handleJavaScriptDialog", {{"accept", false}}, event.session);
  } else {
    tab.dialog = {text_in(params, "type"), text_in(params, "message")};
    tab.suggested_answer = text_in(params, "defaultPrompt");
  }
}

void Browser::note_frame(Tab& tab, const CdpEvent& event) {
  const json::value& params = event.params;
  const std::string_view what = std::string_view(event.method).substr(5);
  const json::value& described = member(params, "frame");
  const std::string id =
      described.is_null() ? text_in(params, "frameId") : text_in(described, "id");
  const bool is_top = id == tab.target;
  if (what == "frameAttached") {
    tab.frames[id].parent = text_in(params, "parentFrameId");
  }
  if (!is_top && !tab.frames.contains(id)) {
    return;
  }
  PageFrame& frame = tab.frames[id];
  if (what == "frameDetached" && text_in(params, "reason") != "swap" && !is_top) {
    drop_document(frame);
    requests_.abandon(tab.name, id, {});
    tab.frames.erase(id);
    remove_frames_below(tab, id);
  } else if (what == "frameRequestedNavigation") {
    tab.navigation_due = Clock::now() + longest_wait_for_navigation_start;
  } else if (what == "frameStartedNavigating" || what == "frameStartedLoading") {
    const std::string kind = lower_case(text_in(params, "navigationType"));
    frame.is_navigating = frame.is_navigating || (!kind.empty() && !kind.ends_with("samedocument"));
    frame.is_loading = frame.is_loading || frame.is_navigating || kind.empty();
    tab.navigation_due = {};
  } else if (what == "frameStoppedLoading") {
    frame.is_navigating = false;
    frame.is_loading = false;
  } else if (what == "downloadWillBegin") {
    frame.is_navigating = false;
  } else if (what == "frameNavigated") {
    frame.is_navigating = false;
    requests_.abandon(tab.name, is_top ? "" : id, text_in(described, "loaderId"));
    remove_frames_below(tab, id);
    if (is_top) {
      note_new_page(tab, described);
    }
  } else if (what == "navigatedWithinDocument" && is_top) {
    tab.navigation_due = {};
    tab.navigations += tab.url != text_in(params, "url") ? 1 : 0;
    tab.url = text_in(params, "url");
  }
}

}  // namespace provost::browser
