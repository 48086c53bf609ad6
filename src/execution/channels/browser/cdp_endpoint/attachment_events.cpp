// Which targets an Attachment sees, and their events.

#include <algorithm>

#include "execution/channels/browser/cdp_endpoint/attachment.h"

namespace provost::browser {

void Attachment::note(CdpEvent event) {
  // Only the session that has chosen the folder hears of downloads.
  if (event.session.empty() && wants_downloads_ && event.method.starts_with("Browser.download")) {
    event.session = root_;
  }
  const auto session = sessions_.find(event.session);
  if (session == sessions_.end() || !screen_event(event.method, event.params)) {
    return;
  }
  const std::string& method = event.method;
  const json::value& target = member(event.params, "targetInfo");
  if (method.starts_with("Runtime.") && session->second.kind == TargetKind::frame) {
    send_events(session->second.worlds.translate(std::move(event)));
    return;
  }
  bool is_passed = true;
  if (method == "Target.attachedToTarget") {
    is_passed = note_attachment(event);
  } else if (method == "Target.detachedFromTarget") {
    is_passed = sessions_.contains(text_in(event.params, "sessionId"));
    forget_session(text_in(event.params, "sessionId"));
  } else if (method == "Target.targetDestroyed") {
    is_passed = discovered_.erase(text_in(event.params, "targetId")) > 0;
  } else if (!target.is_null()) {
    is_passed = is_shown(target);
    if (is_passed) {
      discovered_.insert(text_in(target, "targetId"));
    }
  }
  if (is_passed) {
    send_events({std::move(event)});
  }
}

// Not a service worker, which has cookies, nor a page of Chromium's own or of the driver's.
bool Attachment::is_shown(const json::value& target, bool is_below_shown) {
  const std::string type = text_in(target, "type");
  const std::string id = text_in(target, "targetId");
  if (type == "browser") {
    return true;
  }
  if (text_in(target, "browserContextId") != browser_.context()) {
    return false;
  }
  if (type == "iframe" || type == "worker") {
    // It does not say whose it is, and may be a part of the page that a check visits.
    const auto has_it = [&](const TabPointer& tab) { return tab->frames.contains(id); };
    return is_below_shown || is_attached_to(id) || std::ranges::any_of(browser_.tabs(), has_it);
  }
  const std::string page = type == "page" ? id : tab_pages_->page_in(id);
  if (browser_.is_own_tab(page)) {
    own_pages_.insert(page);
  }
  return !page.empty() && !own_pages_.contains(page);
}

bool Attachment::is_attached_to(const std::string& target) const {
  return std::ranges::any_of(sessions_,
                             [&](const auto& entry) { return entry.second.target == target; });
}

bool Attachment::note_attachment(const CdpEvent& event) {
  const json::value& target = member(event.params, "targetInfo");
  const std::string session = text_in(event.params, "sessionId");
  if (!is_shown(target, sessions_.at(event.session).kind != TargetKind::holder)) {
    browser_.cdp().send("Runtime.runIfWaitingForDebugger", {}, session);
    browser_.cdp().send("Target.detachFromTarget", {{"sessionId", session}}, event.session);
    return false;
  }
  const std::string type = text_in(target, "type");
  const TargetKind kind = type == "page" || type == "iframe" ? TargetKind::frame
                          : type == "worker"                 ? TargetKind::worker
                                                             : TargetKind::holder;
  sessions_[session] = {kind, text_in(target, "targetId"), event.session};
  if (kind == TargetKind::frame) {
    browser_.shield()->cover_scripts(session);
  }
  return true;
}

// Chromium does not always tell of those below it.
void Attachment::forget_session(const std::string& session) {
  for (std::vector<std::string> ended{session}; !ended.empty();) {
    const std::string parent = std::move(ended.back());
    ended.pop_back();
    sessions_.erase(parent);
    for (const auto& [id, other] : sessions_) {
      if (other.parent == parent) {
        ended.push_back(id);
      }
    }
  }
}

}  // namespace provost::browser
