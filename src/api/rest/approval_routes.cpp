// The routes of approvals.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "harness/approvals/desk.h"

namespace provost::rest {
namespace {

void list_approvals(Call& call) {
  ApprovalFilter filter{call.query.choice<ApprovalState>("state"), call.query.text("before")};
  filter.limit = call.query.number("limit").value_or(filter.limit);
  call.reply(call.backend.harness.approvals().list(call.caller, call.query.text("tenant"), filter));
}

void show_approval(Call& call) {
  call.reply(
      call.backend.harness.approvals().find(call.caller, call.query.text("tenant"), call.id));
}

template <bool Approves>
void cast_vote(Call& call) {
  const VoteRequest request =
      call.exchange.request().body.empty() ? VoteRequest() : call.body<VoteRequest>();
  call.reply(call.backend.harness.approvals().vote(call.caller, call.query.text("tenant"), call.id,
                                                   Approves, request));
}

void withdraw_approval(Call& call) {
  call.reply(
      call.backend.harness.approvals().take_back(call.caller, call.query.text("tenant"), call.id));
}

}  // namespace

std::vector<Route> approval_routes() {
  return {
      {"GET", "/v1/approvals", list_approvals, {"state", "before", "limit", "tenant"}},
      {"GET", "/v1/approvals/{id}", show_approval, {"tenant"}},
      {"POST", "/v1/approvals/{id}/approve", cast_vote<true>, {"tenant"}},
      {"POST", "/v1/approvals/{id}/deny", cast_vote<false>, {"tenant"}},
      {"POST", "/v1/approvals/{id}/withdraw", withdraw_approval, {"tenant"}},
  };
}

}  // namespace provost::rest
