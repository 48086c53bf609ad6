#include "execution/channels/browser/cdp_endpoint/cdp_endpoint.h"

#include <sys/epoll.h>

#include "base/text.h"
#include "execution/channels/browser/cdp_endpoint/attachment.h"

namespace provost::browser {
namespace {

constexpr std::size_t most_attachments = 8;

}  // namespace

CdpEndpoint::CdpEndpoint(Browser& browser, bool has_profile)
    : browser_(browser),
      has_profile_(has_profile),
      poller_(check_call(::epoll_create1(EPOLL_CLOEXEC), "prepare for CDP clients")) {
  // A new tab waits for every client, so a step that opens one must let them answer.
  browser_.cdp().attend_meanwhile(poller_.get(), [this] { attend(); });
}

CdpEndpoint::~CdpEndpoint() {
  browser_.cdp().attend_meanwhile(-1, {});
}

void CdpEndpoint::attach(Descriptor& socket) {
  if (attachments_.size() >= most_attachments) {
    throw Error("a browser has at most " + count_of(most_attachments, "CDP client"));
  }
  browser_.raise_shield().close_cookies();
  std::string root = text_in(browser_.cdp().call("Target.attachToBrowserTarget", {}), "sessionId");
  attachments_.push_back(std::make_shared<Attachment>(browser_, has_profile_, std::move(root),
                                                      std::move(socket), poller_.get()));
}

void CdpEndpoint::attend() {
  std::erase_if(attachments_, [this](const std::shared_ptr<Attachment>& attachment) {
    attachment->attend();
    if (!attachment->is_over()) {
      return false;
    }
    if (Descriptor socket = attachment->release()) {
      detached_.push_back(std::move(socket));
    }
    return true;
  });
}

}  // namespace provost::browser
