#include "harness/suggestion.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.h"
#include "control/policy/destination_rules.h"
#include "execution/gateway/network_log.h"

namespace provost {
namespace {

// Beyond this many paths for one method, their common folder takes their place.
constexpr std::size_t most_exact_paths = 8;

struct Need {
  Host host;
  bool is_whole_port = false;
  std::string rule;  // the one that let it connect, if that is only for some requests
  std::map<std::string, std::set<std::string>> paths;  // by method
};

using Needs = std::map<std::pair<std::string, std::uint16_t>, Need>;

bool is_exact(const std::string& path) {
  return !path.ends_with(omitted_text) && RequestPath(path).can_be_named() &&
         path.find("[secret:") == std::string::npos;
}

std::string common_folder(const std::set<std::string>& paths) {
  const std::string& first = *paths.begin();
  const auto same = std::ranges::mismatch(first, *paths.rbegin()).in1 - first.begin();
  const std::string shared = first.substr(0, same);
  return shared.substr(0, shared.rfind('/') + 1);
}

void add_request_rules(const Need& need, std::uint16_t port, std::vector<std::string>& rules) {
  for (const auto& [method, paths] : need.paths) {
    if (paths.size() <= most_exact_paths && std::ranges::all_of(paths, is_exact)) {
      for (const std::string& path : paths) {
        rules.push_back(rule_for(need.host, port, method, path));
      }
      continue;
    }
    const std::string folder = common_folder(paths);
    const NetworkRule wide(rule_for(need.host, port, method, is_exact(folder) ? folder : "/") +
                           "**");
    const bool fits = std::ranges::all_of(
        paths, [&](const std::string& path) { return wide.permits_path(RequestPath(path)); });
    rules.push_back(fits ? wide.text() : rule_for(need.host, port, method));
  }
}

std::vector<std::string> rules_for(const Needs& needs) {
  std::vector<std::string> rules;
  for (const auto& [destination, need] : needs) {
    if (!need.is_whole_port && need.paths.empty() && !need.rule.empty()) {
      if (std::ranges::count(rules, need.rule) == 0) {
        rules.push_back(need.rule);
      }
    } else if (need.is_whole_port || need.paths.empty()) {
      rules.push_back(rule_for(need.host, destination.second));
    } else {
      add_request_rules(need, destination.second, rules);
    }
  }
  return rules;
}

void note_need(const NetworkEvent& event, const Host& host, Needs& needs) {
  Need& need = needs[{host.text, event.port}];
  need.host = host;
  if (event.rule.starts_with('@')) {
    need.rule = event.rule;
    return;
  }
  const std::string method = event.method.value_or("");
  if (!method.empty() && method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == method.npos) {
    need.paths[method].insert(event.path.value_or("/"));
  } else if (event.method || !event.allowed) {
    need.is_whole_port = true;
  } else if (event.rule.find_first_of(" /") != std::string::npos && !host.address) {
    need.rule = event.rule;
  }
}

// What was missing may be another method than the request's own, or a rule for the address.
void note_hint(NetworkEvent event, const Host& host, Needs& needs) {
  const std::vector<std::string> words = split(event.hint, ' ');
  if (event.method && words.size() == 3) {
    event.method = words[1].substr(1);
    note_need(event, host, needs);
  } else if (!event.method && words.size() == 2 && !is_protection(event.rule)) {
    std::string rule = words[1];
    std::erase(rule, '\'');
    const std::optional<Host> whole = Host::parse(rule);
    if (const auto named = whole ? whole : Host::parse(rule.substr(0, rule.rfind(':')))) {
      note_need(event, *named, needs);
    }
  }
}

// A name with a private address needs a second rule, for that address.
bool is_address_rule(const std::string& text, const NetworkEvent& event) {
  const std::optional<Host> dialled = Host::parse(event.address.value_or(""));
  return dialled && dialled->text != event.host && text.find("[secret:") == text.npos &&
         NetworkRule(text).matches(*dialled, event.port);
}

class Survey {
 public:
  void add(const Operation& operation) {
    const std::vector<std::string>& granted = operation.proposal.environment.grants.network.allow;
    granted_.insert(granted.begin(), granted.end());
    for (const NetworkEvent& event : operation.network_events) {
      if (const std::optional<Host> host = Host::parse(event.host)) {
        add(event, *host, granted);
      }
    }
  }

  void report(NetworkSuggestion& suggestion) const {
    suggestion.allow = rules_for(action_);
    suggestion.check_allow = rules_for(checks_);
    suggestion.blocked.assign(blocked_.begin(), blocked_.end());
    suggestion.unexpected_egress.assign(unexpected_.begin(), unexpected_.end());
    std::ranges::copy_if(granted_, std::back_inserter(suggestion.unused_rules),
                         [&](const std::string& rule) { return !used_.contains(trim(rule)); });
  }

 private:
  void add(const NetworkEvent& event, const Host& host, const std::vector<std::string>& granted) {
    Needs& needs = event.check ? checks_ : action_;
    if (!event.allowed) {
      blocked_.insert(host.with_port(event.port));
    } else if (event.rule == open_network_rule) {
      unexpected_.insert(host.with_port(event.port));
    }
    if (event.allowed ||
        (!event.hint.empty() && (!is_protection(event.rule) || event.rule == "builtin.protocol"))) {
      note_need(event, host, needs);
    }
    if (!event.allowed) {
      note_hint(event, host, needs);
    }
    used_.insert(event.rule);
    for (const std::string& rule : granted) {
      if (is_address_rule(rule, event)) {
        used_.insert(rule);
        note_need({.port = event.port}, Host::parse(*event.address).value(), needs);
      }
    }
  }

  Needs action_;
  Needs checks_;
  std::set<std::string> granted_;
  std::set<std::string, std::less<>> used_;
  std::set<std::string> blocked_;
  std::set<std::string> unexpected_;
};

}  // namespace

NetworkSuggestion suggest_rules(const std::vector<Operation>& operations) {
  NetworkSuggestion suggestion{.operations = operations.size()};
  Survey survey;
  for (const Operation& operation : operations) {
    survey.add(operation);
    const bool exited_well = operation.result && operation.result->ending.succeeded();
    const bool succeeded = operation.verdict == Verdict::verified ||
                           (operation.verdict == Verdict::unverified && exited_well);
    suggestion.succeeded += succeeded ? 1 : 0;
  }
  survey.report(suggestion);
  std::vector<std::string> words;
  for (const std::string& rule : suggestion.allow) {
    words.insert(words.end(), {"--allow", rule});
  }
  for (const std::string& rule : suggestion.check_allow) {
    words.insert(words.end(), {"--check-allow", rule});
  }
  suggestion.flags = shell_words(words);
  return suggestion;
}

}  // namespace provost
