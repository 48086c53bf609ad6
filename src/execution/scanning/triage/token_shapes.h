// Finds what looks like a well-known kind of token in a stream, however that was split. It tells
// the kinds, and never the tokens.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace provost {

class TokenShapeSearch {
 public:
  void feed(std::string_view bytes);

  // As in "github_token".
  const std::set<std::string>& found() const { return found_; }

 private:
  void search(std::string_view bytes);
  void match(std::string_view bytes);

  std::string tail_;  // may hold the start of a token
  std::set<std::string> found_;
};

}  // namespace provost
