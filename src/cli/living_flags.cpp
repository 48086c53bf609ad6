#include "cli/living_flags.h"

#include <utility>

#include "base/numbers.h"
#include "base/text.h"
#include "cli/flag_uses.h"
#include "cli/flag_values.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

Proposal finish_in(const std::string& environment, Draft& draft) {
  draft.proposal.environment = {.reference = environment};
  // Where the workspace came from is not known here, and its copy was made long ago.
  draft.check_sources.clear();
  return draft.finish({});
}

std::uint16_t parse_port(const std::string& text) {
  const std::optional<std::uint16_t> port = parse_number<std::uint16_t>(text);
  if (port.value_or(0) == 0) {
    refuse_input(in_backticks(text) + " is not a port from 1 to 65535; give the one inside");
  }
  return *port;
}

LivingTerms terms_of(const Draft& draft) {
  LivingTerms terms = draft.terms;
  terms.labels = draft.proposal.labels;
  terms.validate();
  return terms;
}

}  // namespace

Proposal exec_from_flags(const Arguments& arguments, const Defaults& defaults) {
  Draft draft;
  draft.proposal.action =
      ExecAction{.argv = {arguments.operands.begin() + 1, arguments.operands.end()}};
  apply_flags(arguments, Use::exec, defaults, draft);
  auto& action = std::get<ExecAction>(draft.proposal.action);
  EnvironmentSpec& stated = draft.proposal.environment;
  action.env = std::move(stated.env);
  action.cwd = std::move(stated.cwd);
  action.user = std::move(stated.user);
  action.limits = stated.budget;
  return finish_in(arguments.operands.front(), draft);
}

Proposal verify_from_flags(const Arguments& arguments, const Defaults& defaults) {
  Draft draft;
  draft.proposal.action = VerifyAction{};
  apply_flags(arguments, Use::verify, defaults, draft);
  return finish_in(arguments.operands.front(), draft);
}

EnvironmentRequest creation_from_flags(const Arguments& arguments, Defaults defaults) {
  Draft draft;
  apply_flags(arguments, Use::create, defaults, draft);
  defaults.workspace_is_current_folder = false;
  if (!draft.terms.snapshot_id.empty()) {
    defaults.tool_path.clear();
  }
  EnvironmentRequest request{.operation_id = draft.proposal.operation_id,
                             .spec = draft.environment(defaults),
                             .terms = terms_of(draft),
                             .accept_changes = arguments.has("accept-changes")};
  // A snapshot brings the rest of its spec along.
  if (request.terms.snapshot_id.empty()) {
    request.spec.validate();
    defaults.send_workspace(request.spec);
  }
  return request;
}

EnvironmentUpdate update_from_flags(const Arguments& arguments, const Defaults& defaults) {
  if (arguments.flags.size() == (arguments.wants_json() ? 1U : 0U)) {
    refuse_input("no change was asked for; see `provost env update --help`");
  }
  Draft draft;
  apply_flags(arguments, Use::update, defaults, draft);
  EnvironmentUpdate update{.grant = draft.proposal.environment.grants,
                           .revoke = arguments.values("revoke"),
                           .publish = draft.terms.publish,
                           .idle_ttl = draft.terms.idle_ttl,
                           .hard_ttl = draft.terms.hard_ttl};
  for_each_value(arguments, "unpublish",
                 [&](const std::string& value) { update.unpublish.push_back(parse_port(value)); });
  return update;
}

ForkRequest fork_from_flags(const Arguments& arguments) {
  Draft draft;
  apply_flags(arguments, Use::fork, {}, draft);
  return {.terms = terms_of(draft), .accept_changes = arguments.has("accept-changes")};
}

}  // namespace provost::cli
