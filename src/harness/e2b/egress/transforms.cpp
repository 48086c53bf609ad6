#include "harness/e2b/egress/transforms.h"

#include <algorithm>

#include "base/text.h"
#include "contract/validation.h"
#include "control/policy/granting.h"
#include "control/secrets/secret_store.h"
#include "control/secrets/secret_use.h"
#include "harness/e2b/egress/secrets.h"
#include "harness/e2b/parts.h"
#include "harness/living/denial.h"

namespace provost::e2b {
namespace {

constexpr std::string_view token_reference = "${e2b.identity.tokens.";
constexpr std::size_t most_transformed_hosts = 100;
constexpr std::size_t most_transform_bytes = 64 * kibibyte;

// Literal text and references, in order. None is empty.
std::vector<std::string> pieces_of(std::string_view text) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const std::size_t start = text.find("${e2b.");
    const std::size_t end = start == 0 ? std::min(text.find('}'), text.size() - 1) + 1 : start;
    pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(pieces.back().size());
  }
  return pieces;
}

bool may_go_to(const SecretBinding& binding, const std::string& host, const std::string& header) {
  const NetworkRule wanted(host, DefaultPorts::any);
  return binding.has_header(header) &&
         std::ranges::any_of(
             parse_network_rules(binding.hosts, DefaultPorts::any),
             [&](const NetworkRule& own) { return !own.common_with(wanted).empty(); });
}

// Names, then ranges from the smallest, then wildcards from the longest.
auto exactness_of(const AddedHeaders& added) {
  const NetworkRule rule(added.host, DefaultPorts::any);
  return std::tuple(!rule.is_wildcard(), rule.range() ? rule.range()->prefix : 128,
                    added.host.size());
}

// Of the rules for one host, a later one overrides an earlier one.
std::map<std::string, std::string> headers_of(const std::vector<TransformRule>& rules) {
  std::map<std::string, std::pair<std::string, std::string>> by_plain_name;
  for (const TransformRule& rule : rules) {
    for (const auto& [name, value] : rule.transform.value_or(Transform()).headers) {
      by_plain_name[plain_header_name(name)] = {name, value};
    }
  }
  std::map<std::string, std::string> headers;
  for (auto& [plain, header] : by_plain_name) {
    headers.insert(std::move(header));
  }
  return headers;
}

class HeaderReader {
 public:
  HeaderReader(Parts& parts, const Prospect& prospect, const Audiences& audiences)
      : store_(parts.services.secrets),
        sealer_(parts.sealer),
        prospect_(prospect),
        audiences_(audiences),
        tenant_(prospect.subject().tenant),
        secrets_(parts, tenant_) {}

  AddedHeaders read(const std::string& host, const std::vector<TransformRule>& rules) {
    const std::map<std::string, std::string> headers = headers_of(rules);
    AddedHeaders added{lower_case(host)};
    for (const auto& [name, text] : headers) {
      added.set[name] = {};
    }
    added.validate();
    for (const auto& [name, text] : headers) {
      validate_header_text(text, name);
      bytes_ += name.size() + text.size();
      if (bytes_ > most_transform_bytes) {
        refuse_input("the headers of `rules` are over the limit of " +
                     format_size(most_transform_bytes));
      }
      for (const std::string& piece : pieces_of(text)) {
        added.set[name].push_back(part_for(piece, added, name));
      }
    }
    return added;
  }

 private:
  HeaderPart part_for(const std::string& piece, const AddedHeaders& added,
                      const std::string& name) const {
    if (!piece.starts_with("${e2b.")) {
      return {.sealed = sealer_.seal(store_, prospect_.subject().subject(), piece,
                                     added.sealing_context(tenant_, name))};
    }
    if (piece.starts_with(secret_reference) && piece.ends_with('}')) {
      return {.secret = secrets_.resolve(piece).stored_name};
    }
    if (piece.starts_with(token_reference) && piece.ends_with('}')) {
      const std::size_t size = piece.size() - token_reference.size() - 1;
      return {.secret = secret_of_token(piece.substr(token_reference.size(), size), added, name)};
    }
    refuse_input("the header " + name +
                 (piece == hidden_value ? " has a value that was hidden from you; state it anew"
                                        : " has a `${e2b.` that is neither ${e2b.secrets.NAME} nor "
                                          "${e2b.identity.tokens.NAME}"));
  }

  // Whoever chose both audience and host could collect tokens, so a secret must have that pair.
  std::string secret_of_token(const std::string& token, const AddedHeaders& added,
                              const std::string& header) const {
    const auto audience = audiences_.find(token);
    if (audience == audiences_.end()) {
      refuse_input("the sandbox was made with no token " + in_backticks(token) + " in `iam`");
    }
    std::vector<std::string> fitting;
    for (const ListedSecret& listed : store_.list(tenant_)) {
      const SecretRecord& secret = listed.record;
      if (secret.binding.workload_audience == audience->second &&
          (secret.binding.hosts_by_policy || may_go_to(secret.binding, added.host, header)) &&
          !object_to_use(secret, {prospect_.subject()})) {
        fitting.push_back(secret.name);
      }
    }
    if (fitting.empty()) {
      throw Error(ErrorKind::forbidden,
                  "no secret lets a workload token for " + in_backticks(audience->second) +
                      " go to " + added.host + " in " + header + "; an admin can run `provost " +
                      shell_words(std::vector<std::string>{
                          "secret", "set", "NAME", "--host", added.host, "--header", header,
                          "--workload-audience", audience->second}) +
                      "`, and policy must grant NAME");
    }
    const auto granted = std::ranges::find_if(fitting, [&](const std::string& name) {
      const Grants asked{.network = {.stated_level = NetworkLevel::allowlist}, .secrets = {name}};
      return std::ranges::count(prospect_.granted(asked).secrets, name) > 0;
    });
    return granted == fitting.end() ? fitting.front() : *granted;
  }

  SecretStore& store_;
  TextSealer& sealer_;
  const Prospect& prospect_;
  const Audiences& audiences_;
  std::string tenant_;
  SecretIndex secrets_;
  std::size_t bytes_ = 0;
};

[[noreturn]] void deny_route(const Identity& caller, SecretRoute route) {
  if (!route.headers.empty() && SecretBinding().has_header(route.headers.front())) {
    route.headers.clear();
  }
  Prohibition denial = ungranted_route(caller, route);
  throw Denial(denial.reason, denial.rule_id);
}

void require_way(const Identity& caller, const SecretRecord& secret,
                 const std::vector<SecretRoute>& routes, const std::string& host,
                 const std::string& header) {
  if (secret.binding.hosts_by_policy) {
    if (std::ranges::none_of(routes, [&](const SecretRoute& route) {
          return may_go_to({.hosts = route.hosts, .headers = route.headers}, host, header);
        })) {
      deny_route(caller, {secret.name, {host}, {header}});
    }
  } else if (!may_go_to(secret.binding, host, header)) {
    throw Error(ErrorKind::forbidden,
                "the secret " + secret.name + " is bound to " +
                    abbreviate(join(secret.binding.hosts, ", "), 200) +
                    " and to its own headers, so it cannot go to " + host + " in " + header +
                    "; an admin can set it again with other `--host` and `--header`");
  }
}

}  // namespace

std::vector<AddedHeaders> headers_for(Parts& parts, const Prospect& prospect,
                                      const TransformRules& rules, const Audiences& audiences) {
  validate_count(rules.size(), most_transformed_hosts, "hosts in `rules`");
  std::vector<AddedHeaders> all;
  if (rules.empty()) {
    return all;
  }
  HeaderReader reader(parts, prospect, audiences);
  for (const auto& [host, list] : rules) {
    if (std::ranges::count(all, lower_case(host), &AddedHeaders::host) > 0) {
      refuse_input("`rules` has the host " + in_backticks(host) + " twice");
    }
    all.push_back(reader.read(host, list));
  }
  std::ranges::stable_sort(all, std::greater(), exactness_of);
  return all;
}

Grants take_secrets_of_variables(Parts& parts, const std::string& tenant,
                                 std::map<std::string, std::string>& variables) {
  Grants grants;
  std::optional<SecretIndex> secrets;
  for (auto& [variable, value] : variables) {
    std::string text;
    for (std::string& piece : pieces_of(value)) {
      if (piece.starts_with(secret_reference) && piece.ends_with('}')) {
        const SecretInfo& secret =
            (secrets ? *secrets : secrets.emplace(parts, tenant)).resolve(piece);
        piece = grants.placeholders[secret.stored_name] = secret.placeholder();
      }
      text += piece;
    }
    value = std::move(text);
  }
  for (const auto& [name, placeholder] : grants.placeholders) {
    grants.secrets.push_back(name);
    if (const auto same = variables.find(name);
        same != variables.end() && same->second == placeholder) {
      variables.erase(same);
    }
  }
  return grants;
}

std::vector<SecretRoute> routes_for(Parts& parts, const Prospect& prospect, const Grants& grants) {
  std::vector<SecretRoute> all;
  const std::vector<std::string> sent = grants.sent_secrets();
  const RuleGrant granted = sent.empty() ? RuleGrant() : prospect.granted(grants);
  const Identity& caller = prospect.subject();
  for (const std::string& name : sent) {
    const std::optional<SecretRecord> secret = parts.services.secrets.find(caller.tenant, name);
    if (!secret) {
      refuse_input("the secret " + name + " has been removed");
    }
    std::vector<SecretRoute> routes = granted.routes;
    std::erase_if(routes, [&](const SecretRoute& route) {
      return route.secret != name || !secret->binding.hosts_by_policy;
    });
    for (const AddedHeaders& added : grants.headers) {
      for (const auto& [header, value] : added.set) {
        if (std::ranges::count(value, name, &HeaderPart::secret) > 0) {
          require_way(caller, *secret, routes, added.host, header);
        }
      }
    }
    if (secret->binding.hosts_by_policy && routes.empty()) {
      deny_route(caller, {name, {"HOST"}});
    }
    all.insert(all.end(), routes.begin(), routes.end());
  }
  return all;
}

}  // namespace provost::e2b
