// `policy` and `ticket`: what policy would allow, and taking back what it did allow.

#include "base/home.h"
#include "base/program_output.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/reply.h"
#include "cli/settings.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

struct Revocation {
  std::string nonce;

  static void describe(auto& self, auto& field) { field("nonce", self.nonce); }
};

int revoke_ticket(const Arguments& arguments) {
  const std::string& given = arguments.operands.front();
  const bool is_ticket = given.find('.') != std::string::npos;
  const json::object request{{is_ticket ? "ticket" : "nonce", to_utf8(given)}};
  show_reply<Revocation>(arguments, Client().post("/v1/tickets/revoke", json::serialize(request)),
                         [](const Revocation& revocation) {
                           return "revoked the ticket " + printable(revocation.nonce) + "\n";
                         });
  return 0;
}

// The rules for a config live in provostd, which keeps this program small.
int check_policy(const Arguments& arguments) {
  std::vector<std::string> command{sibling_program("provostd"), "check-config"};
  command.insert(command.end(), arguments.operands.begin(), arguments.operands.end());
  const ProgramOutput output = output_of(command);
  std::string_view report = trim(output.text);
  if (!output.succeeded) {
    constexpr std::string_view prefix = "provostd: ";
    report.remove_prefix(report.starts_with(prefix) ? prefix.size() : 0);
    refuse_input(report.empty() ? "provostd ended without checking the file" : std::string(report));
  }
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

int explain_policy(const Arguments& arguments) {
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
      {"policy explain", command_operands,
       "Show what policy would decide about `run` with the same flags. Runs and records nothing, "
       "and exits 0 whatever the decision.",
       "provost policy explain --write -- git push --force", proposal_flags(), explain_policy},
  };
}

}  // namespace provost::cli
