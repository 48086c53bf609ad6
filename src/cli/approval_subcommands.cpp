// `approval`: shows what waits for a person, and decides on it.

#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/flag_values.h"
#include "cli/reply.h"

namespace provost::cli {
namespace {

constexpr Flag approval_tenant_flag{"tenant", "NAME",
                                    "For the owner: of this tenant. Default: the caller's."};
constexpr Flag comment_flag{"comment", "TEXT", "Why, for the record. Default: none."};

http::Fields query_from(const Arguments& arguments, std::initializer_list<const char*> flags) {
  http::Fields query;
  for (const char* flag : flags) {
    if (const std::optional<std::string> value = arguments.value(flag)) {
      query.push_back({flag, *value});
    }
  }
  return query;
}

std::string approval_target(const Arguments& arguments, const std::string& below = "") {
  return http::with_query(
      "/v1/approvals/" + http::percent_encode(arguments.operands.front()) + below,
      query_from(arguments, {"tenant"}));
}

std::string format_approvals(const std::vector<Approval>& approvals) {
  std::vector<Row> rows{{"APPROVAL", "STATE", "CALLER", "RISK", "TARGET", "ACTION"}};
  for (const Approval& approval : approvals) {
    rows.push_back({approval.approval_id, text_of(approval.state), approval.caller.subject(),
                    text_of(approval.decision.risk), abbreviate(approval.target, 50),
                    abbreviate(approval.command, 80)});
  }
  return format_table(rows);
}

// Nothing here is cut short: this is what a person says yes to.
void add_particulars(const Approval& approval, std::vector<Row>& rows) {
  for (const std::string& request : approval.requests) {
    rows.push_back({"would send", request});
  }
  json::value rest = to_json(approval.proposal, Emit::set_only);
  json::object& members = rest.get_object();
  json::object action = members["action"].get_object();
  for (const char* shown : {"type", "argv", "capability", "request"}) {
    action.erase(shown);
  }
  if (const CallAction* call = approval.proposal.call(); call != nullptr && call->request) {
    for (const std::string& header : call->request->headers) {
      rows.push_back({"header", header});
    }
    rows.push_back({"body", call->request->body});
    rows.push_back({"caught from", call->request->sent_by});
    if (!call->request->is_exact) {
      rows.push_back({"inexact",
                      "it is not what a capability would send, so rules on arguments "
                      "could not judge it; read the request itself"});
    }
  }
  if (json::object* spec = members["environment"].if_object()) {
    spec->erase("tool_path");
  }
  for (const char* key : {"environment", "checks"}) {
    action[key] = members[key];
  }
  for (const auto& [key, value] : action) {
    if (!value.is_null() && value != json::object()) {
      rows.push_back({std::string(key), canonical_json(value)});
    }
  }
}

std::string format_vote(const Vote& vote) {
  const std::vector<std::string>& issuers = vote.voter.issuers;
  return vote.voter.subject() +
         (issuers.empty() ? "" : " (counts as " + issuers.front() + ", who issued the token)") +
         (vote.comment.empty() ? "" : ": " + vote.comment) +
         (vote.lapsed ? "; it no longer counts: " + *vote.lapsed : "");
}

std::string format_approval(const Approval& approval) {
  const Decision& decision = approval.decision;
  std::vector<Row> rows{
      {"approval", approval.approval_id + ", " + text_of(approval.state)},
      {"operation", approval.operation_id},
      {"caller", approval.caller.subject() + " of tenant " + approval.caller.tenant},
      {"action", approval.command},
      {"target", approval.target}};
  if (!approval.tier.empty()) {
    rows.push_back({"tier", approval.tier});
  }
  add_particulars(approval, rows);
  if (approval.streams_input) {
    rows.push_back({"input", "streamed by its caller, so it cannot be shown"});
  }
  for (const std::string& files : approval.unpinned) {
    rows.push_back({"can still change", files});
  }
  rows.push_back({"risk", text_of(decision.risk) + "; " + decision.reason +
                              (decision.reason_names_rule() ? "" : " (" + decision.rule_id + ")")});
  if (!approval.unrecoverable.empty()) {
    rows.push_back({"unrecoverable", approval.unrecoverable});
  }
  for (const ApprovalNeed& need : decision.approvals) {
    rows.push_back({"needs", need.text()});
  }
  if (!approval.contributors.empty()) {
    rows.push_back({"no say", join(approval.contributors, ", ") + ", for having worked in " +
                                  approval.environment_id});
  }
  for (const Vote& vote : approval.votes) {
    rows.push_back({vote.approves ? "approved by" : "denied by", format_vote(vote)});
  }
  rows.push_back(approval.reason ? Row{"closed", *approval.reason}
                                 : Row{"expires", format_to_the_second(approval.expires_at)});
  return format_table(rows);
}

int list_approvals(const Arguments& arguments) {
  http::Fields query = query_from(arguments, {"tenant", "before", "limit"});
  if (!arguments.has("all")) {
    query.push_back({"state", text_of(parsed_value(arguments, "state", parse_choice<ApprovalState>)
                                          .value_or(ApprovalState::pending))});
  }
  show_reply<std::vector<Approval>>(
      arguments, Client().get(http::with_query("/v1/approvals", query)), format_approvals);
  return 0;
}

int show_approval(const Arguments& arguments) {
  show_reply<Approval>(arguments, Client().get(approval_target(arguments)), format_approval);
  return 0;
}

template <bool Approves>
int cast_vote(const Arguments& arguments) {
  const VoteRequest request{arguments.value(comment_flag.name).value_or("")};
  show_reply<Approval>(arguments,
                       Client().post(approval_target(arguments, Approves ? "/approve" : "/deny"),
                                     to_json_text(request)),
                       format_approval);
  return 0;
}

int withdraw_approval(const Arguments& arguments) {
  show_reply<Approval>(arguments, Client().post(approval_target(arguments, "/withdraw")),
                       format_approval);
  return 0;
}

}  // namespace

std::vector<Subcommand> approval_subcommands() {
  return {
      {"approval list",
       "",
       "List the approvals that are pending, newest first.",
       "provost approval list --all",
       {{"state", "STATE", "pending, approved, denied, expired or withdrawn. Default: pending."},
        {"all", "", "In any state. Default: see --state."},
        {"before", "ID", "Only those older than this one, for paging. Default: from the newest."},
        {"limit", "N", "At most this many. Default: 100."},
        approval_tenant_flag},
       list_approvals},
      {"approval show",
       "ID",
       "Show the exact action and target of an approval, and who must give it.",
       "provost approval show apr_0198c1",
       {approval_tenant_flag},
       show_approval},
      {"approval approve",
       "ID",
       "Say yes. With the last yes that is needed, policy decides again and the action runs once.",
       "provost approval approve apr_0198c1",
       {comment_flag, approval_tenant_flag},
       cast_vote<true>},
      {"approval deny",
       "ID",
       "Say no. One no is final, and overrules an approval that has not been used.",
       "provost approval deny apr_0198c1 --comment 'wrong customer'",
       {comment_flag, approval_tenant_flag},
       cast_vote<false>},
      {"approval withdraw",
       "ID",
       "Take back a request whose approval has not been used, even if it has been given.",
       "provost approval withdraw apr_0198c1",
       {approval_tenant_flag},
       withdraw_approval},
  };
}

}  // namespace provost::cli
