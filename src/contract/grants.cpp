#include "contract/grants.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "contract/network_rule.h"
#include "contract/validation.h"

namespace provost {

void NetworkPolicy::validate() const {
  validate_count(allow.size(), most_network_rules, "network rules");
  parse_network_rules(allow);
  if (level() == NetworkLevel::none && !allow.empty()) {
    refuse_input("the network level `none` cannot be combined with `allow`");
  }
  if (bytes_per_second && *bytes_per_second < kibibyte) {
    refuse_input("the bandwidth must be at least 1K a second");
  }
  if (max_bytes == 0U) {
    refuse_input("the transfer limit must be at least 1 byte");
  }
}

std::vector<std::string> Grants::secret_names() const {
  std::vector<std::string> all = secrets;
  all.insert(all.end(), ssh_keys.begin(), ssh_keys.end());
  all.insert(all.end(), exposed_secrets.begin(), exposed_secrets.end());
  return all;
}

void Grants::validate() const {
  network.validate();
  std::vector<std::string> all = secret_names();
  validate_count(all.size(), 128, "secrets");
  std::ranges::for_each(all, validate_secret_name);
  std::ranges::sort(all);
  if (const auto twice = std::ranges::adjacent_find(all); twice != all.end()) {
    refuse_input("the secret " + *twice + " is named twice");
  }
}

void validate_secret_name(std::string_view name) {
  constexpr std::string_view letters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
  if (name.empty() || name.size() > 128 || name.find_first_not_of(letters) != name.npos ||
      (name.front() >= '0' && name.front() <= '9')) {
    refuse_input("the secret's name " + in_backticks(name) +
                 " must be 1 to 128 letters, digits or _, and must not start with a digit");
  }
}

}  // namespace provost
