// The routes by which a client of the Chrome DevTools Protocol reaches an environment's browser,
// and a person its browser or desktop.

#include "api/rest/bodies.h"
#include "api/rest/call.h"
#include "api/rest/route.h"
#include "api/websocket/websocket.h"
#include "base/console_address.h"
#include "base/text.h"
#include "contract/screen_protocol.h"
#include "harness/living/environments.h"
#include "harness/observe.h"
#include "harness/records.h"
#include "harness/screen/message_line.h"

namespace provost::rest {
namespace {

// The operation, as its client sees it.
class AttachedBrowser final : public websocket::Party {
 public:
  AttachedBrowser(const Call& call, std::shared_ptr<LiveOperation> operation)
      : call_(call), operation_(std::move(operation)) {}
  AttachedBrowser(const AttachedBrowser&) = delete;
  AttachedBrowser& operator=(const AttachedBrowser&) = delete;

  ~AttachedBrowser() override {
    line_->close();
    operation_->close_input();
  }

  // Throws what kept the browser from taking the client.
  void await_start() {
    // The one of the two wakeups that is not waited for is looked at in this rhythm.
    constexpr Duration rhythm(50);
    call_.exchange.expect_open_connection();
    try {
      while (line_->state() == MessageLine::State::waiting) {
        if (operation_->progress().finished) {
          throw refusal();
        }
        call_.exchange.wait_for(line_->wakeup().descriptor(), rhythm);
      }
    } catch (const http::ConnectionLost&) {
      call_.backend.harness.cancel(call_.caller, operation_->operation_id());
      throw;
    }
  }

  std::vector<const Wakeup*> wakeups() const override { return {change_.get(), &line_->wakeup()}; }

  bool has_room() const override {
    return operation_->progress().input_waiting < LiveOperation::input_window;
  }

  void take(std::string message) override {
    // That byte ends a message, and JSON has none.
    std::ranges::replace(message, '\0', '\x01');
    message.push_back('\0');
    operation_->offer_input(message);
  }

  std::optional<std::string> next() override { return line_->pop(); }

  std::optional<std::string> farewell() const override {
    if (operation_->progress().finished) {
      return call_.observe_now(*operation_).summary;
    }
    return line_->state() == MessageLine::State::closed
               ? std::optional<std::string>("the client does not take its messages")
               : std::nullopt;
  }

 private:
  http::Problem refusal() const {
    const Observation outcome = call_.observe_now(*operation_);
    const std::string said(outcome.result ? trim(outcome.result->standard_error.text) : "");
    const bool is_denied = outcome.state == OperationState::denied;
    const int status = is_denied ? 403 : outcome.retryable ? 503 : 409;
    return http::Problem(status, said.empty() ? outcome.summary : said)
        .with_member("rule_id", outcome.rule_id)
        .with_member("operation_id", outcome.operation_id);
  }

  const Call& call_;
  std::shared_ptr<LiveOperation> operation_;
  std::shared_ptr<const Wakeup> change_ = operation_->watch();
  std::shared_ptr<MessageLine> line_ = operation_->message_line();
};

Proposal attachment_proposal(const Call& call, Action action) {
  Proposal proposal;
  proposal.operation_id = call.query.text("operation_id").value_or("");
  proposal.action = std::move(action);
  proposal.environment.reference = call.id;
  if (const std::optional<std::uint64_t> timeout = call.query.number("timeout_ms")) {
    constexpr std::uint64_t beyond_any_limit = std::uint64_t{1} << 40U;
    proposal.timeout = Duration(std::min(*timeout, beyond_any_limit));
  }
  return proposal;
}

void attach_client(Call& call, Action action) {
  const http::Head& request = call.exchange.request().head;
  websocket::require_handshake(request);
  const Submission submission = call.backend.harness.submit(
      call.caller, attachment_proposal(call, std::move(action)), Input::streamed);
  const std::string& id = submission.operation->operation_id();
  if (!submission.is_new) {
    throw Error(ErrorKind::conflict, "the operation " + id + " has had its client");
  }
  AttachedBrowser browser(call, submission.operation);
  browser.await_start();
  http::Fields fields{{"Provost-Operation-Id", id}};
  if (request.lists("Sec-WebSocket-Protocol", console_protocol)) {
    fields.push_back({"Sec-WebSocket-Protocol", std::string(console_protocol)});
  }
  websocket::serve(call.exchange, fields, largest_client_message, browser);
}

void attach_cdp_client(Call& call) {
  attach_client(call, BrowserAction{.verb = BrowserVerb::connect});
}

void attach_viewer(Call& call) {
  // It would get an agent round the rules on verbs, with input that is not recorded.
  if (call.caller.role == Role::agent && !call.caller.signed_in) {
    throw Error(ErrorKind::forbidden,
                "a live view is for the owner, admins and people who have signed in");
  }
  const bool takes_over = call.query.flag("take_over");
  const EnvironmentKind kind =
      call.backend.harness.environments().show(call.caller, call.id).spec.kind;
  if (kind == EnvironmentKind::desktop) {
    attach_client(call,
                  DesktopAction{.verb = takes_over ? DesktopVerb::take_over : DesktopVerb::watch});
  } else {
    attach_client(call,
                  BrowserAction{.verb = takes_over ? BrowserVerb::take_over : BrowserVerb::watch});
  }
}

void locate_cdp_socket(Call& call) {
  const http::Head& request = call.exchange.request().head;
  const std::string id =
      call.backend.harness.environments().show(call.caller, call.id).environment_id;
  const bool is_secure = call.backend.url.value_or("").starts_with("https:") ||
                         request.lists("X-Forwarded-Proto", "https");
  const std::size_t query = std::min(request.target.find('?'), request.target.size());
  call.reply(CdpVersion{.socket_url = (is_secure ? "wss://" : "ws://") +
                                      to_utf8(request.field("Host").value_or("localhost")) +
                                      "/v1/environments/" + id + "/cdp" +
                                      request.target.substr(query)});
}

}  // namespace

std::vector<Route> cdp_routes() {
  const std::vector<std::string_view> keys{"operation_id", "timeout_ms"};
  return {
      {"GET", "/v1/environments/{id}/cdp", attach_cdp_client, keys},
      {"GET",
       "/v1/environments/{id}/view",
       attach_viewer,
       {"operation_id", "timeout_ms", "take_over"}},
      // Playwright asks this, with the last slash, when it is given an http URL.
      {"GET", "/v1/environments/{id}/cdp/json/version/", locate_cdp_socket, {"timeout_ms"}},
  };
}

}  // namespace provost::rest
