#include "contract/identity.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t longest_person_text = 255;
constexpr std::size_t most_groups = 256;
constexpr std::size_t most_capability_patterns = 100;

bool is_spelled_with(std::string_view text, std::string_view punctuation) {
  return !text.empty() && text.size() <= longest_person_text &&
         lower_case(text).find_first_not_of(
             std::string("abcdefghijklmnopqrstuvwxyz0123456789").append(punctuation)) ==
             std::string::npos;
}

}  // namespace

Identity identity_of_subject(std::string tenant, std::string_view subject) {
  const std::size_t colon = subject.find(':');
  const std::string_view name = subject.substr(colon + 1);
  const std::size_t slash = name.find('/');
  return {.tenant = std::move(tenant),
          .user = std::string(name.substr(0, slash)),
          .role = enum_named<Role>(subject.substr(0, colon)).value_or(Role::agent),
          .agent = slash == std::string_view::npos ? "" : std::string(name.substr(slash + 1))};
}

void validate_user(std::string_view user) {
  if (!is_spelled_with(user, "._:-@+|=~'")) {
    refuse_input("the user " + in_backticks(user) +
                 " must be 1 to 255 letters, digits or . _ : - @ + | = ~ '");
  }
}

void validate_groups(const std::vector<std::string>& groups) {
  validate_count(groups.size(), most_groups, "groups");
  for (const std::string& group : groups) {
    if (group.empty() || group.size() > longest_person_text || printable(group) != group) {
      refuse_input("the group " + in_backticks(group) + " must be 1 to 255 bytes of plain text");
    }
  }
}

void validate_capability_patterns(const std::vector<std::string>& patterns) {
  validate_count(patterns.size(), most_capability_patterns, "capabilities");
  for (const std::string& pattern : patterns) {
    if (!is_spelled_with(pattern, "._:-*")) {
      refuse_input("the capability " + in_backticks(pattern) +
                   " must be 1 to 255 letters, digits or . _ : -, with * for any text");
    }
  }
}

// With * as the only wildcard, a pattern that matches the text of another matches all that it does.
bool covers_capability(const std::vector<std::string>& patterns, const std::string& name) {
  return !name.empty() && std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

}  // namespace provost
