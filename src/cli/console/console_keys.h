// Who may use a console's bridge. A code is in a link, so it works once and not for long. It buys a
// key, which is good only at this bridge and ends with it. Safe to use from many threads.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace provost::cli {

class ConsoleKeys {
 public:
  using Instant = std::chrono::steady_clock::time_point;
  static constexpr std::chrono::minutes code_lifetime{5};

  std::string make_code(Instant present);
  std::optional<std::string> redeem(std::string_view code, Instant present);
  bool accepts(std::string_view key) const;
  void forget(std::string_view key);

 private:
  mutable std::mutex mutex_;
  // By their hashes, so that the time of a look-up tells nothing.
  std::map<std::string, Instant> codes_;
  std::set<std::string> keys_;
};

}  // namespace provost::cli
