#include "control/policy/rule.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/glob.h"
#include "base/http/url.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/network_rule.h"
#include "contract/profile.h"
#include "contract/validation.h"
#include "control/policy/call_defaults.h"

namespace provost {
namespace {

constexpr std::size_t most_rules = 10'000;
constexpr std::size_t most_required_checks = 32;
constexpr std::size_t longest_text = 1024;
constexpr std::array action_types{ExecAction::type,      FileAction::type,  VerifyAction::type,
                                  LifecycleAction::type, CallAction::type,  BrowserAction::type,
                                  DesktopAction::type,   stray_request_type};

// Gives a validator's complaint the place of the value.
void validate_at(const Node& node, const auto& validate) {
  try {
    validate();
  } catch (const Error& error) {
    node.refuse(error.what());
  }
}

void validate_condition(std::string_view name, const std::string& value) {
  if (name == "tenant" || name == "user") {
    validate_name(value, "the name");
  } else if (name == "secret") {
    validate_secret_name(value);
  } else if (name == "action" && std::ranges::count(action_types, value) == 0) {
    refuse_input(in_backticks(value) +
                 " is not one of: exec, file, verify, environment, call, request");
  } else if (value.empty()) {
    refuse_input("an empty pattern matches nothing");
  } else if (name == "workspace" && !value.starts_with('/') && !value.starts_with('*')) {
    refuse_input("write the workspace as an absolute path, like /srv/repos/*");
  } else if (name == "workspace") {
    compile_globs({value});
  }
  validate_text(value, longest_text, "the pattern");
}

// Reads the fields of a Match, where a list may be written as its only value.
class ConditionReader {
 public:
  explicit ConditionReader(const Node& match) : match_(match) {}

  void operator()(std::string_view name, std::optional<bool>& condition) {
    if (const std::optional<Node> node = match_.find(name)) {
      condition = node->boolean();
    }
  }

  template <class Value>
  void operator()(std::string_view name, std::vector<Value>& condition) {
    const std::optional<Node> node = match_.find(name);
    if (!node) {
      return;
    }
    for (const Node& item : node->value().is_array() ? node->items() : std::vector{*node}) {
      condition.push_back(from_node<Value>(item));
      if constexpr (std::is_same_v<Value, std::string>) {
        validate_at(item, [&] { validate_condition(name, condition.back()); });
      }
    }
  }

 private:
  const Node& match_;
};

Match read_match(const Node& node) {
  Match match;
  std::vector<std::string_view> known;
  auto note_name = [&](std::string_view name, const auto&) { known.push_back(name); };
  Match::describe(match, note_name);
  node.allow_only(known);
  // Read as absent, an empty condition would widen the rule to everything.
  for (const auto& [name, value] : node.members()) {
    if (value.value().is_null() || (value.value().is_array() && value.items().empty())) {
      value.refuse("give this condition a value, or leave it out");
    }
  }
  ConditionReader reader(node);
  Match::describe(match, reader);
  return match;
}

std::string read_id(const Node& rule) {
  const std::optional<Node> node = rule.find("id");
  if (!node) {
    rule.refuse("`id` is required");
  }
  std::string id = node->text();
  validate_at(*node, [&] { validate_name(id, "the rule id"); });
  if (id.starts_with(builtin_rule_prefix)) {
    node->refuse("ids that start with `builtin.` belong to Provost's own rules");
  }
  return id;
}

void require_coherence(const Rule& rule, const Node& node) {
  if (!rule.opa.empty()) {
    validate_at(node.at("opa"), [&] { http::parse_web_url(rule.opa); });
  }
  if (!rule.opa.empty() && rule.effect) {
    node.refuse("with `opa` the effect is OPA's, so leave `effect` out");
  }
  if (node.find("approval") && rule.effect != Effect::ask && rule.opa.empty()) {
    node.refuse("`approval` goes with `effect: ask`");
  }
  if (rule.report_only && (rule.grant.size() > 0 || !rule.require_checks.empty())) {
    node.refuse("a `report_only` rule has an effect to report, and neither grants nor checks");
  }
}

Rule read_rule(const Node& node) {
  node.allow_only(names("id", "match", "effect", "reason", "require_checks", "grant", "approval",
                        "opa", "report_only"));
  Rule rule{.id = read_id(node)};
  const std::optional<Node> match = node.find("match");
  if (!match) {
    node.refuse("`match` is required; `match: {}` matches every proposal");
  }
  rule.match = read_match(*match);
  codec::FieldReader field(node);
  field("effect", rule.effect);
  field("reason", rule.reason);
  field("require_checks", rule.require_checks);
  field("grant", rule.grant);
  field("opa", rule.opa);
  field("report_only", rule.report_only);
  if (const std::optional<Node> approval = node.find("approval")) {
    rule.approval = read_approval_need(*approval);
  }
  require_coherence(rule, node);
  if (!rule.effect && rule.opa.empty() && rule.require_checks.empty() && rule.grant.size() == 0) {
    node.refuse("a rule needs an `effect` (allow, ask or deny), `require_checks` or a `grant`");
  }
  validate_at(node, [&] {
    validate_text(rule.reason, longest_text, "the reason");
    validate_count(rule.require_checks.size(), most_required_checks, "checks");
  });
  return rule;
}

}  // namespace

void RuleGrant::validate() const {
  validate_count(allow.size(), most_network_rules, "network rules");
  parse_network_rules(allow);
  std::ranges::for_each(routes, &SecretRoute::validate);
  std::ranges::for_each(profiles, validate_profile_name);
  for (const auto* list : {&secrets, &ssh_keys, &exposed_secrets}) {
    std::ranges::for_each(*list, validate_secret_name);
  }
}

ApprovalNeed read_approval_need(const Node& node) {
  constexpr std::int64_t most_approvers = 20;
  node.allow_only(names("group", "count", "signed_in", "ttl"));
  ApprovalNeed need;
  codec::FieldReader field(node);
  field("group", need.group);
  field("signed_in", need.signed_in);
  if (const std::optional<Node> count = node.find("count")) {
    need.count = static_cast<std::uint8_t>(count->integer(1, most_approvers));
  }
  if (const std::optional<Node> ttl = node.find("ttl")) {
    need.ttl = read_approval_ttl(*ttl);
  }
  return need;
}

Isolation RuleSet::least_isolation_for(Risk risk) const {
  Isolation least = Isolation::container;
  for (const auto& [from, level] : least_isolation) {
    least = from <= risk ? std::max(least, level) : least;
  }
  return least;
}

std::vector<Rule> read_rules(const Node& list, const std::vector<Rule>& beside) {
  const std::vector<Node> nodes = list.items();
  validate_at(list, [&] { validate_count(nodes.size(), most_rules, "rules"); });
  std::set<std::string> ids;
  for (const Rule& rule : beside) {
    ids.insert(rule.id);
  }
  std::vector<Rule> rules;
  for (const Node& node : nodes) {
    rules.push_back(read_rule(node));
    if (!ids.insert(rules.back().id).second) {
      node.refuse("duplicate rule id `" + rules.back().id + "`");
    }
  }
  return rules;
}

}  // namespace provost
