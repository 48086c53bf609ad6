// `policy` and `ticket`: what policy would allow, and taking back what it did allow.

#include "base/home.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/daemon_start.h"
#include "cli/reply.h"
#include "cli/settings.h"
#include "contract/network_report.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

struct Revocation {
  std::string nonce;
  std::optional<std::string> operation_id;

  static void describe(auto& self, auto& field) {
    field("nonce", self.nonce);
    field("operation_id", self.operation_id);
  }
};

int revoke_ticket(const Arguments& arguments) {
  const std::string& given = arguments.operands.front();
  const bool is_ticket = given.find('.') != std::string::npos;
  const json::object request{{is_ticket ? "ticket" : "nonce", to_utf8(given)}};
  show_reply<Revocation>(arguments, Client().post("/v1/tickets/revoke", json::serialize(request)),
                         [](const Revocation& revocation) {
                           return "revoked the ticket " + printable(revocation.nonce) +
                                  (revocation.operation_id
                                       ? " of " + printable(*revocation.operation_id)
                                       : ", which no operation has used") +
                                  "\n";
                         });
  return 0;
}

// The rules for a config live in provostd, which keeps this program small.
int check_policy(const Arguments& arguments) {
  std::vector<std::string> words{"check-config"};
  words.insert(words.end(), arguments.operands.begin(), arguments.operands.end());
  run_daemon_program(std::move(words));
  if (arguments.wants_json()) {
    const std::string file =
        arguments.operands.empty() ? Home::locate().config_file : arguments.operands.front();
    print_json(json::object{{"valid", true}, {"file", to_utf8(file)}});
  } else {
    print("the config is valid\n");
  }
  return 0;
}

std::string format_decision(const Decision& decision) {
  std::vector<Row> rows{{"effect", std::string(name_of(decision.effect))},
                        {"rule", decision.rule_id},
                        {"reason", decision.reason},
                        {"risk", std::string(name_of(decision.risk))},
                        {"policy version", decision.policy_version}};
  for (const DeclaredCheck& required_check : decision.required_checks) {
    rows.push_back({"requires", to_json_text(required_check.check, Emit::set_only)});
  }
  return format_table(rows);
}

std::string format_answer(const DestinationAnswer& answer) {
  std::vector<Row> rows{{"destination", answer.destination},
                        {"effect", std::string(name_of(answer.effect))},
                        {"rule", answer.rule_id},
                        {"reason", answer.reason},
                        {"to allow it", answer.hint},
                        {"TLS", answer.intercepted ? "intercepted" : ""},
                        {"secrets", join(answer.secrets, " ")},
                        {"policy version", answer.policy_version}};
  std::erase_if(rows, [](const Row& row) { return row[1].empty(); });
  return format_table(rows);
}

int explain_destination(Arguments arguments) {
  const std::string destination = arguments.value("to").value_or(join(arguments.operands, " "));
  if (destination.empty()) {
    refuse_input(
        "a destination, or a command after --, is needed; see `provost policy explain --help`");
  }
  if (!arguments.has_command || arguments.operands.empty()) {
    arguments.operands = {"true"};
  }
  const DestinationQuestion question{destination,
                                     proposal_from_flags(arguments, Defaults::of_caller())};
  show_reply<DestinationAnswer>(
      arguments, Client().post("/v1/policy/destinations", to_json_text(question, Emit::set_only)),
      format_answer);
  return 0;
}

std::string format_suggestion(const NetworkSuggestion& suggestion) {
  std::string report =
      std::to_string(suggestion.succeeded) + " of " + count_of(suggestion.operations, "operation") +
      " succeeded; the policy has " + count_of(suggestion.policy_exceptions, "exception");
  for (const auto& [title, list] :
       {std::pair{"blocked", &suggestion.blocked},
        std::pair{"reached without a rule", &suggestion.unexpected_egress},
        std::pair{"rules never used", &suggestion.unused_rules}}) {
    if (!list->empty()) {
      report.append("\n         ").append(title).append(": ").append(printable(join(*list, ", ")));
    }
  }
  remark(report + (suggestion.flags.empty() ? "\n         it needs no rule" : ""));
  return suggestion.flags.empty() ? "" : printable(suggestion.flags) + "\n";
}

int suggest_rules(const Arguments& arguments) {
  const std::string id = http::percent_encode(arguments.operands.front());
  show_reply<NetworkSuggestion>(arguments, Client().get("/v1/policy/suggestions/" + id),
                                format_suggestion);
  return 0;
}

std::string format_history(const std::vector<PolicyChange>& changes) {
  std::string lines;
  for (const PolicyChange& change : changes) {
    lines += format_to_the_second(change.created_at) + "  " + printable(change.policy_version) +
             "  " + count_of(change.exceptions, "exception") + "\n";
    for (const std::string& line : change.removed) {
      lines += "  - " + printable(line) + "\n";
    }
    for (const std::string& line : change.added) {
      lines += "  + " + printable(line) + "\n";
    }
  }
  return lines;
}

int show_history(const Arguments& arguments) {
  show_reply<std::vector<PolicyChange>>(arguments, Client().get("/v1/policy/versions"),
                                        format_history);
  return 0;
}

std::vector<Flag> explain_flags() {
  std::vector<Flag> flags = proposal_flags();
  flags.push_back(
      {"to", "DESTINATION", "The destination, when a command is given too. Default: none."});
  return flags;
}

int explain_policy(const Arguments& arguments) {
  if (arguments.has("to") || !arguments.has_command) {
    return explain_destination(arguments);
  }
  const Proposal proposal = proposal_from_flags(arguments, Defaults::of_caller());
  show_reply<Decision>(
      arguments, Client().post("/v1/policy/decisions", to_json_text(proposal, Emit::set_only)),
      format_decision);
  return 0;
}

}  // namespace

std::vector<Subcommand> policy_subcommands() {
  return {
      {"ticket revoke",
       "TICKET",
       "Revoke a ticket, given whole or by its nonce. Work that runs under it is cancelled.",
       "provost ticket revoke \"$(provost op show fix-7 --json | jq -r .ticket_nonce)\"",
       {},
       revoke_ticket},
      {"policy check",
       "[FILE]",
       "Check a config file and its rules, by default this home's. Starts no daemon.",
       "provost policy check new-config.yaml",
       {},
       check_policy},
      {"policy explain", destination_or_command,
       "Show what policy would decide about `run` with the same flags, or about its connection to "
       "'[METHOD ]HOST[:PORT][/PATH]'. Runs, sends and records nothing, and exits 0 whatever the "
       "decision.",
       "provost policy explain --allow 'GET api.test/pub/**' POST api.test/pub/a", explain_flags(),
       explain_policy},
      {"policy suggest",
       "RUN",
       "Print the narrowest --allow flags for all that a Run or an operation tried. Read them "
       "before "
       "you use them: they also allow what it should not have tried.",
       "provost policy suggest run_0198c1",
       {},
       suggest_rules},
      {"policy history",
       "",
       "List the versions of the policy, each with its changes and its count of exceptions.",
       "provost policy history",
       {},
       show_history},
  };
}

}  // namespace provost::cli
