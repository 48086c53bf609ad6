#include "base/log.h"

#include <unistd.h>

#include <atomic>
#include <utility>

#include "base/log_format.h"
#include "base/text.h"
#include "base/time.h"

namespace provost {
namespace {

std::atomic<LogFormat>& log_format() {
  static std::atomic format = LogFormat::text;
  return format;
}

const LoggedOperation*& logged_operation() {
  thread_local const LoggedOperation* operation = nullptr;
  return operation;
}

void write_to_log(const std::string& line) {
  // With the log itself failing there is nowhere left to say so.
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace

void log_line(std::string_view message) noexcept {
  if (log_format() == LogFormat::text) {
    write_to_log(format_time(now()) + " " + printable(message) + "\n");
    return;
  }
  json::object members{{"time", format_time(now())}, {"message", printable(message)}};
  if (const LoggedOperation* operation = logged_operation()) {
    operation->add_to(members);
  }
  log_members(members);
}

void set_log_format(LogFormat format) {
  log_format() = format;
}

void log_members(const json::object& members) noexcept {
  write_to_log(json::serialize(members) + "\n");
}

LoggedOperation::LoggedOperation(std::string tenant, std::string operation_id)
    : tenant_(std::move(tenant)),
      operation_id_(std::move(operation_id)),
      outer_(std::exchange(logged_operation(), this)) {}

LoggedOperation::~LoggedOperation() {
  logged_operation() = outer_;
}

void LoggedOperation::add_to(json::object& members) const {
  members["tenant"] = tenant_;
  members["operation_id"] = operation_id_;
}

}  // namespace provost
