// The messages of an Attachment, in both directions.

#include "execution/channels/browser/cdp_endpoint/attachment.h"

#include <boost/json/serialize.hpp>

#include "base/codec.h"
#include "base/text.h"

namespace provost::browser {
namespace {

constexpr std::size_t most_unanswered_commands = 10'000;
constexpr std::size_t longest_recorded_text = 2 * kibibyte;

// The codes of JSON-RPC, and Chromium's own.
constexpr int invalid_request_code = -32'600;
constexpr int server_error_code = -32'000;
constexpr int unknown_session_code = -32'001;

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth
void mask_cookie_values(json::value& value, const Masks& masks) {
  if (json::string* text = value.if_string()) {
    *text = masks.apply(*text);
  } else if (json::array* items = value.if_array()) {
    for (json::value& item : *items) {
      mask_cookie_values(item, masks);
    }
  } else if (json::object* members = value.if_object()) {
    for (json::key_value_pair& entry : *members) {
      mask_cookie_values(entry.value(), masks);
    }
  }
}

}  // namespace

Attachment::Attachment(Browser& browser, bool has_profile, std::string root, Descriptor socket,
                       int poller)
    : browser_(browser),
      has_profile_(has_profile),
      root_(std::move(root)),
      socket_(std::move(socket), poller),
      tab_pages_(std::make_shared<TabPages>(browser.cdp())),
      subscription_(browser.cdp().listen([this](const CdpEvent& event) {
        if (sessions_.contains(event.session) || (!deferred_.empty() && !event.session.empty())) {
          tab_pages_->look_into(member(event.params, "targetInfo"));
        }
        // An event that waits may be of a session whose start waits too.
        if (!deferred_.empty() || event.session.empty() || sessions_.contains(event.session)) {
          in_turn([this, copy = event]() mutable { note(std::move(copy)); });
        }
      })) {
  sessions_[root_] = {};
  socket_.send(ScreenFrame::acting, {});
  socket_.send(ScreenFrame::attached, {});
}

void Attachment::attend() {
  for (; !deferred_.empty() && !must_wait(); deferred_.pop_front()) {
    deferred_.front()();
  }
  for (const std::string& text : socket_.transfer()) {
    obey(text);
  }
  if (socket_.has_ended() && !has_left_) {
    leave();
  }
}

// Until then, a tab of the driver's own cannot be told from one that the client may see.
bool Attachment::must_wait() const {
  return browser_.is_opening_own_tab() || tab_pages_->is_looking();
}

void Attachment::in_turn(std::function<void()> work) {
  if (deferred_.empty() && !must_wait()) {
    work();
  } else {
    deferred_.push_back(std::move(work));
  }
}

// Chromium gets only what is written anew from the parsed message, so it cannot read it otherwise.
void Attachment::obey(std::string_view text) {
  json::value message = parse_cdp_message(text);
  const std::string named = text_in(message, "sessionId");
  Request request{member(message, "id"), named.empty() ? root_ : named, text_in(message, "method")};
  const json::value& given = member(message, "params");
  if (!request.id.is_int64() || request.method.empty() || !(given.is_null() || given.is_object())) {
    request.id = request.id.is_int64() ? request.id : nullptr;
    send_error(request, invalid_request_code,
               "a message must be a JSON object with an integer `id`, a `method`, and any `params` "
               "as an object");
    return;
  }
  if (!sessions_.contains(request.session)) {
    send_error(request, unknown_session_code, "Session with given id not found.");
    return;
  }
  ClientCall call{request.method, detail_of_call(request.method, given)};
  json::value& owned = message.get_object()["params"];
  json::object params = owned.is_object() ? std::move(owned.get_object()) : json::object();
  try {
    if (unanswered_ >= most_unanswered_commands) {
      throw CdpDenial("at most " + count_of(most_unanswered_commands, "command") + " may be open");
    }
    Session& session = sessions_.at(request.session);
    screen_command(request.method, params, session.kind);
    if (session.kind == TargetKind::frame && !session.worlds.aim(params)) {
      // Clients know these words, and try again in the next document.
      send_error(request, server_error_code, "Cannot find context with specified id");
    } else if (std::optional<json::object> result = adapt(request, params)) {
      send_result(request, std::move(*result));
    } else {
      forward(request, std::move(params));
    }
  } catch (const CdpDenial& denial) {
    call = {request.method, denial.what(), true};
    send_error(request, server_error_code,
               "Provost denies " + abbreviate(request.method, 80) + ": " + denial.what());
  }
  record(call);
}

void Attachment::forward(const Request& request, json::object params) {
  ++unanswered_;
  const auto on_reply = [weak = weak_from_this(), request](CdpReply reply) {
    const std::shared_ptr<Attachment> self = weak.lock();
    if (!self) {
      return;
    }
    for (const json::value& target : list_in(reply.result, "targetInfos")) {
      self->tab_pages_->look_into(target);
    }
    self->in_turn([&client = *self, request, answer = std::move(reply)]() mutable {
      --client.unanswered_;
      client.note_result(request, answer.result);
      if (answer.failed()) {
        json::object message{{"id", request.id}};
        message["error"] = std::move(answer.error);
        client.send_message(std::move(message), request.session);
      } else {
        client.send_result(request, std::move(answer.result));
      }
    });
  };
  browser_.cdp().send(request.method, std::move(params), request.session, on_reply);
}

void Attachment::send_result(const Request& request, json::value result) {
  json::object message{{"id", request.id}};
  message["result"] = std::move(result);
  send_message(std::move(message), request.session);
}

// NOLINTNEXTLINE(misc-no-recursion): this message is small
void Attachment::send_error(const Request& request, int code, const std::string& message) {
  json::object reply{{"id", request.id}};
  reply["error"] = {{"code", code}, {"message", message}};
  send_message(std::move(reply), request.session);
}

void Attachment::send_events(std::vector<CdpEvent> events) {
  for (CdpEvent& event : events) {
    json::object message{{"method", event.method}};
    message["params"] = std::move(event.params);
    send_message(std::move(message), event.session);
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
void Attachment::send_message(json::object message, const std::string& session) {
  for (json::key_value_pair& entry : message) {
    if (entry.value().is_structured()) {
      mask_cookie_values(entry.value(), browser_.shield()->masks());
    }
  }
  if (session != root_) {
    message["sessionId"] = session;
  }
  const std::string text = json::serialize(message) + '\0';
  if (text.size() <= largest_client_message) {
    socket_.send(ScreenFrame::messages, text);
  } else if (message.contains("id") && session.size() < longest_recorded_text) {
    send_error({message["id"], session}, server_error_code,
               "the reply is larger than " + format_size(largest_client_message));
  }
}

void Attachment::record(const ClientCall& call) {
  const Masks& masks = browser_.shield()->masks();
  const ClientCall told{abbreviate(masks.apply(call.method), longest_recorded_text),
                        abbreviate(masks.apply(call.detail), longest_recorded_text),
                        call.is_denied};
  socket_.send(ScreenFrame::call, to_json_text(told, Emit::set_only));
}

void Attachment::leave() {
  has_left_ = true;
  subscription_.reset();
  Cdp& cdp = browser_.cdp();
  cdp.send("Target.detachFromTarget", {{"sessionId", root_}});
  for (const auto& [id, session] : std::exchange(sessions_, {})) {
    cdp.fail_commands_of(id);
  }
  // The end of its emulation has ended the driver's too.
  if (has_resized_) {
    for (const TabPointer& tab : browser_.tabs()) {
      cdp.send("Emulation.clearDeviceMetricsOverride", {}, tab->session);
    }
    browser_.set_viewport(browser_.viewport());
  }
}

}  // namespace provost::browser
