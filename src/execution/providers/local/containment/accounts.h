// Users of an image, from its own /etc/passwd and /etc/group. The C library's look-up would load
// code that the image names.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace provost {

// A sandbox has the ids below this.
inline constexpr unsigned id_count = 65'536;
inline constexpr unsigned nobody_id = 65'534;
inline constexpr std::size_t longest_account_file = 4 * mebibyte;

struct Account {
  unsigned uid = 0;
  unsigned gid = 0;
  std::vector<unsigned> groups;  // beside `gid`
  std::string name;              // empty for a number that the image does not list
  std::string home;              // likewise
};

// `user` is USER or USER:GROUP, by name or number; empty is root. Throws `invalid` for a name that
// is not listed, or an id that a sandbox does not have.
Account find_account(std::string_view user, std::string_view passwd, std::string_view group);

// Of either file. The first name of an id counts.
std::map<unsigned, std::string> names_by_id(std::string_view file);

}  // namespace provost
