#include "api/mcp/client.h"

#include <algorithm>

#include "base/log.h"
#include "control/policy/delegation.h"
#include "control/policy/mcp_agent.h"
#include "harness/harness.h"

namespace provost::mcp {
namespace {

// A request can be stuck in writing to a client that does not read.
constexpr std::chrono::seconds patience_for_requests(10);

}  // namespace

Identity agent_for(const Identity& starter, const Assignment& assignment) {
  if (starter.role == Role::approver) {
    throw Error(ErrorKind::forbidden,
                "an approver cannot propose actions; use a token with the role agent");
  }
  Identity agent = mcp_agent_of(starter);
  if (!assignment.ceiling.capabilities.empty()) {
    agent.scope = narrow(agent.scope, {.capabilities = assignment.ceiling.capabilities});
  }
  return agent;
}

Pending::Pending(Client& client, json::value id) : client_(client), id_(std::move(id)) {
  const std::scoped_lock turn(client_.leaving_);
  const std::scoped_lock lock(client_.mutex_);
  if (client_.is_closed_) {
    throw RpcError(RpcCode::internal, "this connection has been closed; connect again");
  }
  if (client_.pending_.size() >= Client::most_pending) {
    throw RpcError(RpcCode::internal, std::to_string(Client::most_pending) +
                                          " requests are under way; wait for one of them");
  }
  client_.pending_.push_back(this);
}

Pending::~Pending() {
  const std::scoped_lock lock(client_.mutex_);
  client_.pending_.remove(this);
  client_.last_seen_ = Clock::now();
  client_.answered_.notify_all();
}

void Pending::cancel() {
  is_cancelled_ = true;
  cancellation_.wake();
}

Client::Client(const Backend& backend, std::shared_ptr<const Assignment> assignment, Identity agent)
    : backend_(backend),
      assignment_(std::move(assignment)),
      workplace_(backend.workplaces.of(agent, assignment_->name())),
      agent_(std::move(agent)) {}

std::string Client::revision() const {
  const std::scoped_lock lock(mutex_);
  return revision_;
}

void Client::set_revision(std::string revision) {
  const std::scoped_lock lock(mutex_);
  revision_ = std::move(revision);
}

std::string Client::listed_tools() const {
  const std::scoped_lock lock(mutex_);
  return listed_tools_;
}

void Client::set_listed_tools(std::string hash) {
  const std::scoped_lock lock(mutex_);
  listed_tools_ = std::move(hash);
}

void Client::cancel(const json::value& request_id) {
  if (request_id.is_null()) {
    return;
  }
  std::unique_lock lock(mutex_);
  for (Pending* request : pending_) {
    if (request->id() == request_id) {
      request->cancel();
    }
  }
  const auto found = std::ranges::find(work_, request_id, &Work::unanswered);
  if (found != work_.end()) {
    const std::string operation_id = found->operation->operation_id();
    const Identity agent = agent_;
    lock.unlock();
    backend_.harness.cancel(agent, operation_id);
  }
}

std::optional<Clock::time_point> Client::idle_since() const {
  const std::scoped_lock lock(mutex_);
  return pending_.empty() ? std::optional(last_seen_) : std::nullopt;
}

std::shared_future<std::string> Client::environment(const Identity& agent) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) {
    throw Error(ErrorKind::unavailable, "this connection has been closed");
  }
  if (preparation_.valid() && preparation_.wait_for(Duration(0)) != std::future_status::ready) {
    return preparation_;
  }
  agent_ = agent;
  preparation_ = std::async(std::launch::async, [this, agent] {
    if (!holds_workplace_) {
      workplace_->hold(*assignment_);
      holds_workplace_ = true;
    }
    std::vector<std::string> notes;
    std::string id = workplace_->prepare(agent, *assignment_, notes);
    const std::scoped_lock noting(mutex_);
    notes_.insert(notes_.end(), notes.begin(), notes.end());
    return id;
  });
  return preparation_;
}

std::vector<std::string> Client::take_notes() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(notes_, {});
}

void Client::answer_for(std::shared_ptr<LiveOperation> operation) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(work_, [](const Work& earlier) { return earlier.operation->progress().finished; });
  work_.push_back({std::move(operation), nullptr});
}

bool Client::keep_unanswered(const Pending& request, const LiveOperation& operation) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      work_, [&](const Work& work) { return work.operation.get() == &operation; });
  if (request.is_cancelled() || found == work_.end()) {
    return false;
  }
  found->unanswered = request.id();
  return true;
}

void Client::leave_if_idle_since(Clock::time_point cutoff) noexcept {
  try {
    const std::scoped_lock turn(leaving_);
    if (idle_since().value_or(Clock::time_point::max()) <= cutoff) {
      leave();
    }
  } catch (const std::exception& error) {
    log_line(std::string("cannot end the work of an idle MCP client: ") + error.what());
  }
}

void Client::close() noexcept {
  try {
    const std::scoped_lock turn(leaving_);
    {
      std::unique_lock lock(mutex_);
      is_closed_ = true;
      for (Pending* request : pending_) {
        request->cancel();
      }
      answered_.wait_for(lock, patience_for_requests, [&] { return pending_.empty(); });
    }
    leave();
  } catch (const std::exception& error) {
    log_line(std::string("cannot end the work of an MCP client: ") + error.what());
  }
}

void Client::cancel_operations() {
  std::unique_lock lock(mutex_);
  const Identity agent = agent_;
  std::vector<std::shared_ptr<LiveOperation>> operations;
  for (Work& work : std::exchange(work_, {})) {
    operations.push_back(std::move(work.operation));
  }
  lock.unlock();
  std::erase_if(operations, [](const auto& operation) { return operation->progress().finished; });
  // All are told first, so that none works on while another is waited for.
  for (const std::shared_ptr<LiveOperation>& operation : operations) {
    operation->interrupts().cancel();
  }
  for (const std::shared_ptr<LiveOperation>& operation : operations) {
    try {
      backend_.harness.cancel(agent, operation->operation_id());
    } catch (const std::exception& error) {
      log_line("cannot cancel " + operation->operation_id() + ": " + error.what());
    }
  }
}

void Client::leave() {
  cancel_operations();
  std::unique_lock lock(mutex_);
  const Identity agent = agent_;
  const std::shared_future<std::string> preparation = preparation_;
  lock.unlock();
  if (preparation.valid()) {
    preparation.wait();
  }
  if (holds_workplace_.exchange(false)) {
    workplace_->let_go(agent);
  }
}

}  // namespace provost::mcp
