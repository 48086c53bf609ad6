#include "execution/channels/browser/cdp_endpoint/tab_pages.h"

namespace provost::browser {

TabPages::TabPages(Cdp& cdp)
    : cdp_(cdp), subscription_(cdp.listen([this](const CdpEvent& event) { note(event); })) {}

void TabPages::look_into(const json::value& target) {
  const std::string tab = text_in(target, "targetId");
  if (text_in(target, "type") != "tab" || !pages_by_tab_.try_emplace(tab).second) {
    return;
  }
  ++looks_;
  // It outlives a client that leaves, so that its session is ended.
  cdp_.send("Target.attachToTarget", {{"targetId", tab}, {"flatten", true}}, {},
            [self = shared_from_this(), tab](const CdpReply& reply) {
              if (reply.failed()) {
                --self->looks_;
              } else {
                self->list_contents(tab, text_in(reply.result, "sessionId"));
              }
            });
}

std::string TabPages::page_in(const std::string& tab) const {
  const auto found = pages_by_tab_.find(tab);
  return found == pages_by_tab_.end() ? std::string() : found->second;
}

// What is there is attached before the reply comes.
void TabPages::list_contents(const std::string& tab, const std::string& session) {
  tabs_by_session_[session] = tab;
  cdp_.send("Target.setAutoAttach",
            {{"autoAttach", true}, {"waitForDebuggerOnStart", false}, {"flatten", true}}, session,
            [self = shared_from_this(), session](const CdpReply& /*reply*/) {
              self->cdp_.send("Target.detachFromTarget", {{"sessionId", session}});
              self->tabs_by_session_.erase(session);
              --self->looks_;
            });
}

void TabPages::note(const CdpEvent& event) {
  const auto tab = tabs_by_session_.find(event.session);
  if (tab == tabs_by_session_.end() || event.method != "Target.attachedToTarget") {
    return;
  }
  const json::value& target = member(event.params, "targetInfo");
  if (text_in(target, "type") == "page") {
    pages_by_tab_[tab->second] = text_in(target, "targetId");
  }
}

}  // namespace provost::browser
