// One CDP client. It has a browser session of its own, which it takes for the root, so all that it
// has switched on ends when it leaves.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "execution/channels/browser/browser.h"
#include "execution/channels/browser/cdp_endpoint/allowlist.h"
#include "execution/channels/browser/cdp_endpoint/client_worlds.h"
#include "execution/channels/browser/cdp_endpoint/tab_pages.h"
#include "execution/channels/screen/host/client_socket.h"

namespace provost::browser {

class Attachment : public std::enable_shared_from_this<Attachment> {
 public:
  // The browser's cookies must be shielded.
  Attachment(Browser& browser, bool has_profile, std::string root, Descriptor socket, int poller);

  // Does what there is to do, without waiting.
  void attend();
  // It has left, and has been sent all.
  bool is_over() const { return has_left_ && socket_.is_flushed(); }
  Descriptor release() { return socket_.release(); }

 private:
  struct Session {
    TargetKind kind = TargetKind::holder;
    std::string target;
    std::string parent;
    ClientWorlds worlds;
    std::set<std::string> scripts;  // those that the client has added
  };
  struct Request {
    json::value id;
    std::string session;
    std::string method;
  };

  // attachment.cpp
  void obey(std::string_view text);
  void forward(const Request& request, json::object params);
  void send_result(const Request& request, json::value result);
  void send_error(const Request& request, int code, const std::string& message);
  void send_message(json::object message, const std::string& session);
  void send_events(std::vector<CdpEvent> events);
  void record(const ClientCall& call);
  bool must_wait() const;
  void in_turn(std::function<void()> work);
  void leave();

  // attachment_commands.cpp. A result is the answer, and the command then goes no further.
  std::optional<json::object> adapt(const Request& request, json::object& params);
  std::optional<json::object> adapt_to_browser(const Request& request, json::object& params);
  std::optional<json::object> adapt_to_frame(const Request& request, json::object& params);
  void check_address(const json::value& url) const;
  void note_result(const Request& request, json::value& result);
  void make_current(const std::string& target);

  // attachment_events.cpp
  void note(CdpEvent event);
  bool is_shown(const json::value& target, bool is_below_shown = false);
  bool is_attached_to(const std::string& target) const;
  bool note_attachment(const CdpEvent& event);
  void forget_session(const std::string& session);

  Browser& browser_;
  bool has_profile_;
  std::string root_;
  ClientSocket socket_;
  std::map<std::string, Session> sessions_;
  std::set<std::string> discovered_;
  std::set<std::string> own_pages_;  // the driver's; Chromium tells of one after it has closed
  std::shared_ptr<TabPages> tab_pages_;
  std::deque<std::function<void()>> deferred_;
  std::size_t unanswered_ = 0;
  std::size_t opening_tabs_ = 0;
  bool wants_downloads_ = false;
  bool has_resized_ = false;
  bool has_left_ = false;
  Cdp::Subscription subscription_;
};

}  // namespace provost::browser
