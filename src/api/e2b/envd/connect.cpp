#include "api/e2b/envd/connect.h"

#include <algorithm>
#include <array>

#include "base/elsewhere.h"
#include "base/encoding.h"
#include "base/http/server.h"
#include "base/log.h"
#include "base/numbers.h"
#include "contract/validation.h"
#include "harness/e2b/sandboxes.h"

namespace provost::e2b {
namespace {

constexpr std::string_view stream_type = "application/connect+json";
constexpr std::size_t envelope_head = 5;  // its flags, and the length of its message
constexpr char last_envelope = 2;

struct ConnectCode {
  int status;
  std::string_view name;
};

constexpr std::array<ConnectCode, 12> connect_codes{{
    {400, "invalid_argument"},
    {401, "unauthenticated"},
    {403, "permission_denied"},
    {404, "not_found"},
    {408, "deadline_exceeded"},
    {409, "failed_precondition"},
    {413, "invalid_argument"},
    {422, "unimplemented"},
    {429, "resource_exhausted"},
    {503, "unavailable"},
    {504, "deadline_exceeded"},
    {507, "failed_precondition"},
}};

Caller by_access_token_in_json(const Arrival& arrival) {
  Caller caller = by_access_token(arrival);
  const std::string type = arrival.head.field("Content-Type").value_or("");
  if (type.find("proto") != std::string::npos || type.starts_with("application/grpc")) {
    throw Error(ErrorKind::unsupported, "only JSON is served, and not " + in_backticks(type) +
                                            "; use Connect's JSON codec");
  }
  return caller;
}

std::optional<std::uint64_t> number_in_field(const Call& call, const std::string& name) {
  const std::optional<std::string> text = call.head().field(name);
  const std::optional<std::uint64_t> number = parse_number<std::uint64_t>(text.value_or("0"));
  if (!number) {
    refuse_input("`" + name + "` must be a whole number");
  }
  return *number == 0 ? std::nullopt : number;
}

}  // namespace

http::Problem as_connect_error(const std::exception& error) {
  http::Problem problem = dynamic_cast<const Away*>(&error) != nullptr
                              ? http::Problem(503, error.what())
                              : http::Problem::from(error);
  std::string code = problem.member("code");
  if (code.empty()) {
    const auto* found = std::ranges::find(connect_codes, problem.status(), &ConnectCode::status);
    code = found == connect_codes.end() ? "internal" : found->name;
  }
  return std::move(problem).with_member("code", code).with_member("message", error.what());
}

Route connect_route(std::string_view path, void (*handle)(Call&), bool streams_request) {
  return {"POST", path, handle, by_access_token_in_json, as_connect_error, streams_request};
}

std::string basic_user_of(const Call& call) {
  constexpr std::string_view scheme = "basic ";
  const std::string field = call.head().field("Authorization").value_or("");
  if (!lower_case(field).starts_with(scheme)) {
    return "";
  }
  const std::optional<std::string> pair =
      from_base64(trim(std::string_view(field).substr(scheme.size())));
  if (!pair) {
    refuse_input("the user in `Authorization` is not base64");
  }
  return pair->substr(0, pair->rfind(':'));
}

Workplace workplace_of(const Call& call, const std::optional<std::string>& user) {
  return {call.backend.parts, call.backend.sandboxes, call.caller, call.sandbox_id,
          user ? *user : basic_user_of(call)};
}

Wait wait_of(const Call& call) {
  call.exchange.expect_open_connection();
  return [&call](int descriptor) { call.exchange.wait_for(descriptor, std::chrono::hours(1)); };
}

void read_messages(const Call& call, const std::function<void(std::string_view)>& take) {
  std::string pending;
  call.exchange.read_body([&](std::string_view bytes) {
    std::string_view rest = pending.append(bytes);
    while (rest.size() >= envelope_head) {
      std::size_t size = 0;
      for (const char byte : rest.substr(1, envelope_head - 1)) {
        size = (size * 256) + static_cast<unsigned char>(byte);
      }
      if (rest.front() != 0 || size > http::largest_request_body) {
        refuse_input("a message must be in an envelope, not compressed, and no longer than " +
                     format_size(http::largest_request_body));
      }
      if (rest.size() < envelope_head + size) {
        break;
      }
      take(rest.substr(envelope_head, size));
      rest.remove_prefix(envelope_head + size);
    }
    pending.erase(0, pending.size() - rest.size());
  });
  if (!pending.empty()) {
    refuse_input("the request ends in the middle of a message");
  }
}

void ReplyStream::serve(const Call& call, const std::function<void(ReplyStream&)>& work) {
  ReplyStream stream(call);
  json::object end;
  try {
    stream.read_wishes();
    work(stream);
  } catch (const http::ConnectionLost&) {
    throw;
  } catch (const Elsewhere&) {
    throw;
  } catch (const std::exception& error) {
    const http::Problem problem = as_connect_error(error);
    if (problem.status() == 500) {
      log_line(printable(call.head().target + " failed: " + error.what()));
    }
    end["error"] = {{"code", problem.member("code")}, {"message", to_utf8(error.what())}};
  }
  stream.add(last_envelope, end);
  if (call.exchange.has_replied()) {
    stream.flush();
  } else {
    call.exchange.reply(200, stream_type, stream.unsent_);
  }
}

void ReplyStream::read_wishes() {
  constexpr auto longest = static_cast<std::uint64_t>(longest_work.count());
  call_.exchange.expect_open_connection();
  if (const auto milliseconds = number_in_field(call_, "Connect-Timeout-Ms")) {
    timeout_ = Duration(std::min(*milliseconds, longest));
    deadline_ = Clock::now() + *timeout_;
  }
  if (const auto seconds = number_in_field(call_, "Keepalive-Ping-Interval")) {
    keep_alive_interval_ = std::chrono::seconds(std::min<std::uint64_t>(*seconds, 3600));
  }
}

void ReplyStream::send(const json::value& message) {
  add(0, message);
  if (unsent_.size() >= 64 * kibibyte) {
    flush();
    wait_for(-1);
  }
}

Wait ReplyStream::wait() {
  return [this](int descriptor) { wait_for(descriptor); };
}

// Without a descriptor it only looks at the time.
void ReplyStream::wait_for(int descriptor) {
  flush();
  const Duration left = std::chrono::ceil<Duration>(deadline_ - Clock::now());
  if (left <= Duration::zero()) {
    throw http::Problem(504, "the timeout of " + format_duration(timeout_.value()) + " has passed");
  }
  if (descriptor >= 0 &&
      !call_.exchange.wait_for(descriptor, std::min(left, keep_alive_interval_)) &&
      !keep_alive_.is_null()) {
    add(0, keep_alive_);
  }
}

void ReplyStream::add(char flags, const json::value& message) {
  const std::string text = json::serialize(message);
  unsent_ += flags;
  for (const unsigned shift : {24U, 16U, 8U, 0U}) {
    unsent_ += static_cast<char>((text.size() >> shift) & 0xffU);
  }
  unsent_ += text;
}

void ReplyStream::flush() {
  if (unsent_.empty()) {
    return;
  }
  if (!call_.exchange.has_replied()) {
    call_.exchange.begin_body(stream_type);
  }
  call_.exchange.write(std::exchange(unsent_, {}));
}

}  // namespace provost::e2b
