// The latest requests of all tabs, with no query values, headers or bodies.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "contract/screen_report.h"
#include "execution/channels/browser/cdp.h"

namespace provost::browser {

// Without user, password, fragment and the values of the query.
std::string without_query_values(std::string_view url);

class RequestLog {
 public:
  struct Entry {
    PageRequest request;
    std::string id;
    std::string tab;
    std::string frame;
    std::string loader;
    std::size_t whole_url_hash = 0;
    bool is_document = false;
    bool is_asset = false;  // a picture, style or the like that only reads
    bool is_over = false;
    Instant stirred_at;
  };
  // Of the tab with this name; or, if it is empty, of all that have a user.
  struct Span {
    std::uint64_t start = 0;
    std::string tab;
  };

  void note(const CdpEvent& event, const std::string& tab);
  // Nothing more will be heard of the requests of a frame's earlier documents; with no frame, of
  // a tab's.
  void abandon(const std::string& tab, const std::string& frame, const std::string& new_loader);

  std::uint64_t mark() const { return next_; }
  std::vector<const Entry*> entries(const Span& span) const;
  // Without polls: reads that only repeat two earlier ones, with no write between.
  std::vector<const Entry*> news(const Span& span) const;
  std::uint64_t forgotten(const Span& span) const;
  // When the last of the news ended; the latest instant there is if one has not.
  Instant busy_until(const Span& span) const;

 private:
  void begin(const json::value& params, const std::string& tab);

  std::uint64_t next_ = 0;
  std::map<std::uint64_t, Entry> entries_;
  std::unordered_map<std::string, std::uint64_t> by_id_;
};

}  // namespace provost::browser
