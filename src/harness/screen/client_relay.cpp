#include "harness/screen/client_relay.h"

#include <boost/json/parse.hpp>

#include "base/codec.h"
#include "base/text.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/live_operation.h"
#include "harness/screen/client_account.h"
#include "harness/screen/message_line.h"
#include "harness/services.h"

namespace provost {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth
void mask_strings(json::value& value, const SharedPatterns& secrets) {
  if (json::string* text = value.if_string()) {
    *text = to_utf8(redact(secrets, *text));
  } else if (json::array* items = value.if_array()) {
    for (json::value& item : *items) {
      mask_strings(item, secrets);
    }
  } else if (json::object* members = value.if_object()) {
    json::object masked;
    for (json::key_value_pair& member : *members) {
      mask_strings(member.value(), secrets);
      masked[to_utf8(redact(secrets, member.key()))] = std::move(member.value());
    }
    *members = std::move(masked);
  }
}

// String by string, since a mask in the text could fall on its syntax.
std::string masked_message(std::string message, const SharedPatterns& secrets) {
  if (!secrets) {
    return is_utf8(message) ? std::move(message) : to_utf8(message);
  }
  json::parse_options options;
  options.max_depth = deepest_client_message;
  boost::system::error_code failure;
  json::value value = json::parse(message, failure, {}, options);
  if (failure) {
    throw Error("the driver sent a message that is not JSON");
  }
  mask_strings(value, secrets);
  return json::serialize(value);
}

class ClientRelay {
 public:
  ClientRelay(const ScreenStep& step, const CommandLinks& links) : step_(step), links_(links) {}

  void take(const Frame& frame) {
    const auto type = frame.type_as<ScreenFrame>();
    if (type == ScreenFrame::attached) {
      // The client can send nothing before the line is open.
      if (!attaches_viewer(step_.proposal.action)) {
        step_.venue.close_cookies();
      }
      line_->open();
    } else if (type == ScreenFrame::messages) {
      take_messages(frame.payload);
    } else {
      print(account_.note(
          from_json_text<ClientCall>(masked(std::string(frame.payload)), "the driver's answer")));
    }
  }

  void finish() const { print(account_.totals()); }

 private:
  std::string masked(std::string message) const {
    return masked_message(std::move(message),
                          step_.services.secrets.patterns(step_.operation.caller.tenant));
  }

  void print(const std::string& text) const {
    if (!text.empty()) {
      links_.output(Stream::standard_output, text);
    }
  }

  void take_messages(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t end = bytes.find('\0');
      unfinished_.append(bytes.substr(0, end));
      if (unfinished_.size() > largest_client_message) {
        throw Error("the driver sent a message of over " + format_size(largest_client_message));
      }
      if (end == std::string_view::npos) {
        return;
      }
      bytes.remove_prefix(end + 1);
      line_->push(masked(std::exchange(unfinished_, {})), step_.live.interrupts());
    }
  }

  const ScreenStep& step_;
  const CommandLinks& links_;
  std::shared_ptr<MessageLine> line_ = step_.live.message_line();
  ClientAccount account_;
  std::string unfinished_;
};

}  // namespace

ScreenOutcome relay_client(const ScreenStep& step, ScreenSession& session,
                           const CommandLinks& links) {
  if (!links.input || step.venue.record().purpose != Purpose::living) {
    throw NotStarted(std::string(attaches_viewer(step.proposal.action) ? view_needs_person
                                                                       : connect_needs_client));
  }
  ClientRelay relay(step, links);
  session.pass_on([&](const Frame& frame) { relay.take(frame); });
  ScreenRequest request{.timeout = step.plan.timeout};
  if (const auto* browser = std::get_if<BrowserAction>(&step.proposal.action)) {
    request.browser = {{.verb = browser->verb}};
  } else {
    request.desktop = {{.verb = std::get<DesktopAction>(step.proposal.action).verb}};
  }
  ScreenOutcome outcome =
      session.ask(std::move(request),
                  {.input = links.input, .output = links.output, .interrupts = links.interrupts});
  session.pass_on({});
  relay.finish();
  return outcome;
}

}  // namespace provost
