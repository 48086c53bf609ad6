// A recording: one HTML file, with no script, that has each step with its time, its account and a
// picture of the tab afterwards.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"

namespace provost::browser {

class Recording {
 public:
  bool has_room_for_picture() const;
  // `jpeg` may be empty.
  void add(std::string_view verb, std::string_view account, std::string_view jpeg);
  std::string html() const;

 private:
  Time started_ = now();
  std::string steps_;
  std::uint64_t count_ = 0;
  std::uint64_t omitted_ = 0;
};

}  // namespace provost::browser
