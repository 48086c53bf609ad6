// The driver's side of a profile: it gives a browser the profile's state, and tells the daemon
// what has become of that. It outlives a browser that crashes, and gives the next the same.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "contract/profile_state.h"
#include "execution/channels/browser/storage/origin_page.h"
#include "execution/channels/browser/storage/store_processes.h"
#include "execution/channels/screen/driver.h"

namespace provost::browser {

class Browser;

class ProfileKeeper {
 public:
  // Takes ScreenSetUp::state.
  explicit ProfileKeeper(std::string_view state);

  // Before the browser's first page. Unless it throws, call unload() before the browser goes.
  void load(Browser& browser);
  void unload();

  // After a request's steps, however they have ended. Takes a few seconds at most, and throws
  // nothing: what could not be saved is a `problem`.
  void save(const ScreenRequest& request, ScreenClient& client);

 private:
  void load_origin(Browser& browser, const StoredOrigin& stored);
  void note(const CdpEvent& event);
  void want(const std::string& origin);
  void read_cookies();
  void read_origins(Instant until);
  void open_wanted_pages();
  void close_spare_pages(const std::set<std::string>& recent);
  void take_findings(const std::string& origin, OriginPage& page);
  void send_state(ScreenClient& client);

  ProfileState state_;
  ProfileScope scope_;
  bool has_changed_ = false;
  std::vector<std::string> problems_;  // that have not been sent

  Browser* browser_ = nullptr;
  StoreProcesses stores_;
  std::set<std::string> wanted_;      // origins that have had a document since they were last read
  std::set<std::string> not_loaded_;  // their saved storage must not be replaced by nothing
  std::map<std::string, OriginPage> pages_;
  Cdp::Subscription subscription_;
};

}  // namespace provost::browser
