#include "api/mcp/request.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "base/http/message.h"
#include "base/text.h"

namespace provost::mcp {
namespace {

constexpr Duration interval_of_reports = std::chrono::seconds(1);

}  // namespace

Request::Request(Client& client, const Message& message, const Pending& pending, Outlet& outlet,
                 Identify identify)
    : client_(client),
      message_(message),
      pending_(pending),
      outlet_(outlet),
      identify_(std::move(identify)),
      agent_(identify_()) {}

bool Request::leave_running(const LiveOperation& operation) const {
  return !message_.is_stateless() && client_.keep_unanswered(pending_, operation);
}

void Request::notify(const json::object& message) {
  try {
    outlet_.notify(message);
  } catch (const http::ConnectionLost&) {
    throw Abandoned();
  }
}

void Request::wait(int descriptor, Clock::time_point deadline) {
  const Clock::time_point at = Clock::now();
  const Clock::time_point until = std::max(at, std::min(deadline, next_report_));
  const auto timeout = static_cast<int>(std::chrono::ceil<Duration>(until - at).count());
  std::array<pollfd, 2> watched{
      {{.fd = descriptor, .events = POLLIN}, {.fd = pending_.descriptor(), .events = POLLIN}}};
  check_call(retry_interrupted([&] { return poll(watched.data(), watched.size(), timeout); }),
             "poll");
  if (pending_.is_cancelled()) {
    throw Abandoned();
  }
}

void Request::report(const std::function<std::string()>& status) {
  if (Clock::now() < next_report_) {
    return;
  }
  next_report_ = Clock::now() + interval_of_reports;
  ++reports_;
  const json::value& token = message_.meta("progressToken");
  if (status && (token.is_string() || token.is_number())) {
    notify(notification(
        "notifications/progress",
        {{"progressToken", token}, {"progress", reports_}, {"message", to_utf8(status())}}));
  } else if (reports_ > 1) {
    try {
      outlet_.keep_alive();
    } catch (const http::ConnectionLost&) {
      throw Abandoned();
    }
  }
}

}  // namespace provost::mcp
