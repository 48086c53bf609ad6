#include "cli/approval_wait.h"

#include <thread>

#include "base/http/problem.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/reply.h"

namespace provost::cli {
namespace {

constexpr Duration interval_of_polling(200);
constexpr int most_reconnections = 50;

Approval await_decision(const std::string& approval_id) {
  while (true) {
    auto approval =
        read_reply<Approval>(Client().get("/v1/approvals/" + http::percent_encode(approval_id)));
    if (approval.state != ApprovalState::pending) {
      return approval;
    }
    std::this_thread::sleep_for(interval_of_polling);
  }
}

// Asking again repeats nothing.
std::string await_observation(const std::string& operation_id) {
  for (int attempt = 1;; ++attempt) {
    try {
      return Client().get(operation_path(operation_id, "/observation?wait=true"));
    } catch (const Error& error) {
      const bool may_pass =
          error.kind() == ErrorKind::unavailable || error.kind() == ErrorKind::internal;
      if (!may_pass || attempt == most_reconnections) {
        throw http::ConnectionLost(error.what());
      }
    }
    std::this_thread::sleep_for(interval_of_polling);
  }
}

// The exit code, unless the approval is given.
std::optional<int> await_yes(const Arguments& arguments, const http::Problem& problem,
                             const std::string& approval_id) {
  const bool waits = !arguments.has(call::no_wait_flag.name);
  if (waits) {
    if (const std::string lapse = problem.member("lapse"); !lapse.empty()) {
      remark(lapse);
    }
    remark_on_approval(approval_id);
  }
  const ApprovalState state = waits ? await_decision(approval_id).state : ApprovalState::pending;
  if (state == ApprovalState::approved) {
    return std::nullopt;
  }
  remark(waits ? "the approval " + approval_id + " is " + text_of(state) : problem.what());
  if (arguments.wants_json()) {
    print(problem.json_text() + "\n");
  }
  return waits ? exit_denied : exit_awaiting_approval;
}

}  // namespace

void remark_on_approval(const std::string& approval_id) {
  remark(waiting_line(printable(approval_id)));
}

call::Outcome outcome_after_approval(const Arguments& arguments, std::string reply) {
  auto observation = read_reply<Observation>(reply);
  if (observation.state == OperationState::awaiting_approval &&
      !arguments.has(call::no_wait_flag.name)) {
    remark_on_approval(observation.approval_id.value_or(""));
    reply = await_observation(observation.operation_id);
    observation = read_reply<Observation>(reply);
  }
  return {std::move(observation), std::move(reply)};
}

std::optional<std::string> approval_needed_by(const http::Problem& problem) {
  const Document members = json_document(problem.json_text(), "the problem");
  const std::optional<Node> needed = Node(members).find("approval_id");
  return needed ? std::optional(needed->text()) : std::nullopt;
}

int repeating_after_approval(const Arguments& arguments, const std::function<int()>& run) {
  while (true) {
    try {
      return run();
    } catch (const http::Problem& problem) {
      const std::optional<std::string> needed = approval_needed_by(problem);
      if (!needed) {
        throw;
      }
      if (const std::optional<int> exit_code = await_yes(arguments, problem, *needed)) {
        return *exit_code;
      }
    }
  }
}

}  // namespace provost::cli
