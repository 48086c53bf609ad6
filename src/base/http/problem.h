// Errors as RFC 9457 problem details, in both directions.
#pragma once

#include <exception>
#include <map>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/http/message.h"

namespace provost::http {

inline constexpr std::string_view problem_type = "application/problem+json";

// An Error with a status of its own choosing.
class Problem : public Error {
 public:
  Problem(int status, const std::string& detail);

  // Any error, with the status that its kind stands for.
  static Problem from(const std::exception& error);

  // Reads a reply. A body that is no problem object, such as a proxy's page, becomes the detail.
  static Problem parse(int status, std::string_view body);

  // Adds an extension member, or a header field of the reply.
  Problem with_member(const std::string& name, std::string value) &&;
  Problem with_field(std::string name, std::string value) &&;

  int status() const { return status_; }
  const Fields& fields() const { return fields_; }
  // Empty if it has none of that name.
  std::string member(const std::string& name) const;
  std::string json_text() const;

 private:
  int status_;
  std::map<std::string, std::string> members_;
  Fields fields_;
};

}  // namespace provost::http
