#include "contract/package.h"

#include <algorithm>

#include "base/enum_names.h"
#include "base/text.h"

namespace provost {

std::string group_of(Ecosystem ecosystem) {
  return "@" + std::string(name_of(ecosystem));
}

std::optional<Ecosystem> ecosystem_of_group(std::string_view rule) {
  constexpr auto all = names_of(Ecosystem());
  const auto* found = rule.starts_with('@') ? std::ranges::find(all, rule.substr(1)) : all.end();
  return found == all.end() ? std::nullopt
                            : std::optional(static_cast<Ecosystem>(found - all.begin()));
}

std::string normal_name(Ecosystem ecosystem, std::string_view name) {
  if (ecosystem != Ecosystem::pip && ecosystem != Ecosystem::cargo) {
    return std::string(name);
  }
  std::string normal;
  for (const char letter : lower_case(name)) {
    if (letter != '-' && letter != '_' && letter != '.') {
      normal += letter;
    } else if (!normal.ends_with('-')) {
      normal += '-';
    }
  }
  return normal;
}

}  // namespace provost
