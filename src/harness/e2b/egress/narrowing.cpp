#include "harness/e2b/egress/narrowing.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "contract/validation.h"
#include "control/policy/address_classes.h"
#include "control/policy/grantable.h"

namespace provost::e2b {
namespace {

using RuleTexts = std::vector<std::string>;

bool is_all_traffic(const std::string& text) {
  const std::optional<IpRange> range = IpRange::parse(text);
  return range && range->contains(IpRange::parse(all_traffic).value());
}

// A wish, read as E2B reads it: what is allowed wins over what is denied.
struct Bounds {
  std::vector<NetworkRule> allowed;  // no port means any
  RuleTexts denied;
  bool is_only_allowed = false;
};

Bounds bounds_of(const EgressWish& wish) {
  RuleTexts allowed = wish.allow_out.value_or(RuleTexts());
  RuleTexts denied = wish.deny_out.value_or(RuleTexts());
  validate_count(allowed.size(), most_network_rules, "entries in `allowOut`");
  validate_count(denied.size(), most_network_rules, "entries in `denyOut`");
  for (const std::string& range : denied) {
    if (!IpRange::parse(range)) {
      refuse_input("`denyOut` takes addresses and CIDR ranges, and " + in_backticks(range) +
                   " is neither; name the hosts that are wanted in `allowOut`");
    }
  }
  const bool allows_all = std::erase_if(allowed, is_all_traffic) > 0;
  if (allows_all) {
    std::erase(allowed, "::/0");
  }
  Bounds bounds{parse_network_rules(allowed, DefaultPorts::any)};
  if (!allows_all) {
    bounds.is_only_allowed = !wish.allow_internet_access.value_or(true) ||
                             std::ranges::any_of(denied, is_all_traffic) ||
                             (wish.allow_out && denied.empty());
    bounds.denied = bounds.is_only_allowed ? RuleTexts() : std::move(denied);
  }
  return bounds;
}

bool is_public_range(const NetworkRule& rule) {
  return rule.range() && !is_private(*rule.range()) && !rule.is_for_requests();
}

// Without methods or a path, since the exception only lifts the denial.
RuleTexts exceptions_of(const Bounds& bounds) {
  RuleTexts exceptions;
  for (const NetworkRule& entry : bounds.allowed) {
    if (!entry.is_for_requests()) {
      exceptions.push_back(entry.text());
    }
  }
  return exceptions;
}

class Narrowing {
 public:
  Narrowing(const Prospect& prospect, const EgressWish& wish, Grants grants)
      : prospect_(prospect), bounds_(bounds_of(wish)), grants_(std::move(grants)) {}

  NetworkPolicy choose() const {
    if (bounds_.is_only_allowed && bounds_.allowed.empty()) {
      return at_level(NetworkLevel::none);
    }
    bool is_complete = true;
    NetworkPolicy listed = network_at(NetworkLevel::allowlist, is_complete).value();
    // A grant of the open network covers no rule for an address.
    const bool needs_open = !bounds_.is_only_allowed || !is_complete ||
                            std::ranges::any_of(bounds_.allowed, is_public_range);
    if (needs_open) {
      bool is_complete_if_open = true;
      std::optional<NetworkPolicy> open = network_at(NetworkLevel::open, is_complete_if_open);
      if (open && is_complete_if_open && !is_denied(*open)) {
        return std::move(*open);
      }
    }
    if (bounds_.allowed.empty() && (listed.allow.empty() || is_denied(listed))) {
      return at_level(NetworkLevel::none);
    }
    return listed;
  }

 private:
  NetworkPolicy at_level(NetworkLevel level) const {
    return {.stated_level = level,
            .bytes_per_second = grants_.network.bytes_per_second,
            .max_bytes = grants_.network.max_bytes};
  }

  Grants with(NetworkPolicy network) const {
    Grants grants = grants_;
    grants.network = std::move(network);
    return grants;
  }

  bool is_denied(const NetworkPolicy& network) const {
    return prospect_.is_denied_for_network(with(network));
  }

  // Nothing if the level is not granted. Clears `is_complete` if an entry is not.
  std::optional<NetworkPolicy> network_at(NetworkLevel level, bool& is_complete) const {
    NetworkPolicy network = at_level(level);
    const RuleGrant granted = prospect_.granted(with(network));
    const bool is_open = level == NetworkLevel::open;
    // The open network cannot be cut down to some requests.
    if (is_open &&
        (!granted.open || (bounds_.is_only_allowed &&
                           std::ranges::any_of(bounds_.allowed, &NetworkRule::is_for_requests)))) {
      return std::nullopt;
    }
    std::set<std::string> rules;
    if (!bounds_.is_only_allowed) {
      rules.insert(granted.allow.begin(), granted.allow.end());
    }
    for (const NetworkRule& entry : bounds_.allowed) {
      const RuleTexts parts = granted_parts(granted, entry);
      rules.insert(parts.begin(), parts.end());
      const bool is_covered = covers_rule(granted, entry.text());
      const bool is_missing = !is_covered && parts.empty() && !(is_open && is_public_range(entry));
      if ((is_covered && granted.open) || is_missing) {
        rules.insert(entry.text());
      }
      is_complete = is_complete && !is_missing;
    }
    network.allow.assign(rules.begin(), rules.end());
    network.deny = is_open && bounds_.is_only_allowed ? RuleTexts{std::string(all_traffic), "::/0"}
                                                      : bounds_.denied;
    if (!network.deny.empty()) {
      network.deny_except = exceptions_of(bounds_);
    }
    return network;
  }

  const Prospect& prospect_;
  Bounds bounds_;
  Grants grants_;
};

}  // namespace

NetworkPolicy narrow_network(const Prospect& prospect, const EgressWish& wish, Grants grants) {
  return Narrowing(prospect, wish, std::move(grants)).choose();
}

}  // namespace provost::e2b
