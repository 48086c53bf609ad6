#include "contract/world_check.h"

#include "base/text.h"
#include "base/units.h"
#include "contract/grants.h"
#include "contract/validation.h"

namespace provost {
namespace {

void validate_web_address(const std::string& url) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    refuse_input("`url` must start with http:// or https://");
  }
  validate_text(url, 8 * kibibyte, "the URL");
}

void validate_optional_secret(const std::string& name) {
  if (!name.empty()) {
    validate_secret_name(name);
  }
}

}  // namespace

std::optional<http::HostPort> server_of_database(const std::string& database) {
  const std::size_t scheme_end = database.find("://");
  if (database.starts_with("sqlite:") || scheme_end == std::string::npos) {
    return std::nullopt;
  }
  const std::string rest = database.substr(scheme_end + 3);
  std::string server = rest.substr(0, rest.find_first_of("/?"));
  server.erase(0, server.rfind('@') + 1);
  const bool has_port = server.find(':') != std::string::npos && !server.ends_with(']');
  return http::parse_host_port(has_port ? server : server + ":5432");
}

Duration window_of(const std::string& text) {
  const Duration window = text.empty() ? Duration() : parse_duration(text);
  if (window > std::chrono::hours(1)) {
    refuse_input("a check waits for at most 1h");
  }
  return window;
}

void HttpCheck::validate() const {
  validate_web_address(url);
  validate_count(headers.size(), 64, "headers");
  validate_optional_secret(secret.name);
  if (status && (*status < 200 || *status > 599)) {
    refuse_input("`status` must be from 200 to 599");
  }
  validate_conditions(json);
  window_of(settle);
}

void SqlCheck::validate() const {
  if (database.empty() != trim(statement).empty()) {
    refuse_input("`database` and `statement` go together");
  }
  if (equals_result && database.empty()) {
    refuse_input("`equals_result` needs a `statement` to compare with");
  }
  if (!database.empty() && !equals_result && !time_range && filters.empty() && !rows &&
      json.empty()) {
    refuse_input("an sql check needs `equals_result`, `time_range`, `filters`, `rows` or `json`");
  }
  validate_text(statement, longest_command, "the statement");
  validate_optional_secret(secret);
  validate_optional_secret(certificate_authority);
  validate_count(filters.size(), 64, "filters");
  validate_conditions(json);
  window_of(settle);
}

void MetricCheck::validate() const {
  validate_web_address(url);
  validate_text(query, 8 * kibibyte, "the query");
  validate_optional_secret(secret.name);
  if (!at_least && !at_most) {
    refuse_input("a metric check needs `at_least` or `at_most`");
  }
  window_of(lasting);
  window_of(settle);
}

}  // namespace provost
