// Keeps cookies from every script of a Chromium, from the first CDP client on, since a client's
// scripts can stay behind. Requests still carry them.
//
// Chromium switches `document.cookie` off, and cookie_shield.js removes `cookieStore`. A script can
// keep that one from running in a new frame, by making the frame when the stack is all but full. So
// every cookie is also made HttpOnly: by the gateway on its way in, and here if it was there before
// the client or comes from a server inside the environment.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "execution/channels/browser/cdp.h"
#include "execution/channels/browser/masks.h"

namespace provost::browser {

std::string_view cookie_shield_script();

class CookieShield {
 public:
  CookieShield(Cdp& cdp, std::string context);

  // For a session that lasts as long as its target, before that runs.
  void cover(const std::string& session);
  // For a client's session, whose own scripts could otherwise run first.
  void cover_scripts(const std::string& session);

  // Returns once no cookie is open to scripts, and throws if one cannot be closed.
  void close_cookies();
  // Gives the cookies of Storage.getCookies the HttpOnly flag that their site gave them.
  void restore_flags(json::array& cookies) const;
  // Of the values that are long enough not to be a word of the protocol.
  const Masks& masks() const { return masks_; }

 private:
  void note(const CdpEvent& event);
  void note_line(std::string_view line);
  bool was_open(const json::value& cookie) const;
  void sweep();
  void close_among(const json::array& cookies);

  Cdp& cdp_;
  std::string context_;
  Masks masks_;
  std::set<std::string> closed_;
  // By name and value, of those that have arrived since the last sweep began: whether the gateway
  // has closed it.
  std::map<std::pair<std::string, std::string>, bool> arrivals_;
  bool is_reading_ = false;
  std::set<std::string> set_while_reading_;  // names
  std::size_t unanswered_ = 0;
  std::string failure_;
  Cdp::Subscription subscription_;
};

}  // namespace provost::browser
