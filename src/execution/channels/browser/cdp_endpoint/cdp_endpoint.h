// The CDP clients of one Chromium. They are served between steps, and during every wait of a step.
#pragma once

#include <memory>
#include <vector>

#include "execution/channels/browser/browser.h"

namespace provost::browser {

class Attachment;

class CdpEndpoint {
 public:
  CdpEndpoint(Browser& browser, bool has_profile);
  CdpEndpoint(const CdpEndpoint&) = delete;
  CdpEndpoint& operator=(const CdpEndpoint&) = delete;
  ~CdpEndpoint();

  // Takes the socket, unless it throws.
  void attach(Descriptor& socket);

  // Readable when attend() has something to do.
  int descriptor() const { return poller_.get(); }
  void attend();
  // The sockets of the clients that have left, and whose operations wait for a report.
  std::vector<Descriptor> take_detached() { return std::exchange(detached_, {}); }

 private:
  Browser& browser_;
  bool has_profile_;
  Descriptor poller_;
  std::vector<std::shared_ptr<Attachment>> attachments_;
  std::vector<Descriptor> detached_;
};

}  // namespace provost::browser
