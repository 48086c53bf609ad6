// The form of the log's lines. There is one log to a process, and so one form.
#pragma once

#include <cstdint>
#include <string>

#include "base/fields.h"
#include "base/json.h"

namespace provost {

enum class LogFormat : std::uint8_t { text, json };
constexpr auto names_of(LogFormat) {
  return names("text", "json");
}

void set_log_format(LogFormat format);

// One line of JSON with these members. Never throws.
void log_members(const json::object& members) noexcept;

// While it lasts, what its thread logs as JSON carries these ids.
class LoggedOperation {
 public:
  LoggedOperation(std::string tenant, std::string operation_id);
  LoggedOperation(const LoggedOperation&) = delete;
  LoggedOperation& operator=(const LoggedOperation&) = delete;
  ~LoggedOperation();

  void add_to(json::object& members) const;

 private:
  std::string tenant_;
  std::string operation_id_;
  const LoggedOperation* outer_;
};

}  // namespace provost
