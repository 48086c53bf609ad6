// The values that no text may carry out of the driver: the secrets that it has typed, and cookies.
#pragma once

#include <bitset>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace provost::browser {

// With its quotes. Like quote() of inside/dom.js, it can forge neither a line nor a reference.
std::string in_quotes(std::string_view text);

class Masks {
 public:
  void add_secret(const std::string& text);
  // The last ones are masked once more, since a step tells of lines that have gone.
  void set_cookies(std::set<std::string> values);

  // A value is found as it is, quoted or percent-encoded, and also where "…" has cut it short.
  std::string apply(std::string_view text) const;
  // Only between quotes, so that no cookie can change what a line means.
  std::string apply_to_lines(std::string_view lines) const;
  std::vector<std::string> found_in(std::string_view text) const;

 private:
  struct Match {
    std::size_t size = 0;
    const std::string* value = nullptr;
  };

  void index();
  Match match_at(std::string_view text) const;

  std::set<std::string> secrets_;
  std::set<std::string> cookies_;
  std::set<std::string> earlier_cookies_;
  std::map<std::string, std::string, std::less<>> values_by_form_;
  std::set<std::size_t> start_sizes_;
  std::bitset<65'536> first_pairs_;
};

}  // namespace provost::browser
