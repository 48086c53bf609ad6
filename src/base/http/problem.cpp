#include "base/http/problem.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/over_quota.h"
#include "base/text.h"

namespace provost::http {
namespace {

struct KindStatus {
  ErrorKind kind;
  int status;
};

constexpr std::array<KindStatus, 8> kind_statuses{{
    {ErrorKind::invalid, 400},
    {ErrorKind::unauthenticated, 401},
    {ErrorKind::forbidden, 403},
    {ErrorKind::not_found, 404},
    {ErrorKind::conflict, 409},
    {ErrorKind::too_large, 413},
    {ErrorKind::unsupported, 422},
    {ErrorKind::unavailable, 503},
}};

ErrorKind kind_for(int status) {
  const auto* found = std::ranges::find(kind_statuses, status, &KindStatus::status);
  return found == kind_statuses.end() ? ErrorKind::internal : found->kind;
}

int status_for(ErrorKind kind) {
  const auto* found = std::ranges::find(kind_statuses, kind, &KindStatus::kind);
  return found == kind_statuses.end() ? 500 : found->status;
}

json::object object_or_empty(std::string_view text) {
  try {
    const json::value value = parse_json(text, "the reply");
    return value.is_object() ? value.get_object() : json::object();
  } catch (const Error&) {
    return {};
  }
}

Problem problem_for(const OverQuota& refusal) {
  Problem problem = Problem(429, refusal.what()).with_member("quota", refusal.quota());
  if (const std::optional<std::chrono::seconds> pause = refusal.retry_after()) {
    const std::string seconds = std::to_string(pause->count());
    return std::move(problem)
        .with_field("Retry-After", seconds)
        .with_member("retry_after", seconds + "s");
  }
  return problem;
}

}  // namespace

Problem::Problem(int status, const std::string& detail)
    : Error(kind_for(status), detail), status_(status) {}

Problem Problem::from(const std::exception& error) {
  if (const auto* problem = dynamic_cast<const Problem*>(&error)) {
    return *problem;
  }
  if (const auto* refusal = dynamic_cast<const OverQuota*>(&error)) {
    return problem_for(*refusal);
  }
  const auto* known = dynamic_cast<const Error*>(&error);
  return {status_for(known != nullptr ? known->kind() : ErrorKind::internal), error.what()};
}

Problem Problem::parse(int status, std::string_view body) {
  const json::object object = object_or_empty(body);
  const json::value* detail = object.if_contains("detail");
  if (detail == nullptr || !detail->is_string()) {
    return {status, "the server answered " + std::to_string(status) + " " +
                        std::string(reason_phrase(status)) + ": " + abbreviate(trim(body), 200)};
  }
  const json::value* stated = object.if_contains("status");
  Problem problem(
      stated != nullptr && stated->is_int64() ? static_cast<int>(stated->get_int64()) : status,
      std::string(detail->get_string()));
  for (const auto& member : object) {
    if (member.value().is_string()) {
      problem.members_.emplace(member.key(), member.value().get_string());
    }
  }
  return problem;
}

Problem Problem::with_member(const std::string& name, std::string value) && {
  members_[name] = std::move(value);
  return std::move(*this);
}

Problem Problem::with_field(std::string name, std::string value) && {
  fields_.push_back({std::move(name), std::move(value)});
  return std::move(*this);
}

std::string Problem::member(const std::string& name) const {
  const auto found = members_.find(name);
  return found == members_.end() ? "" : found->second;
}

std::string Problem::json_text() const {
  json::object object;
  object["type"] = "about:blank";
  object["title"] = reason_phrase(status_);
  object["status"] = status_;
  object["detail"] = to_utf8(what());
  for (const auto& [name, value] : members_) {
    object.emplace(name, to_utf8(value));
  }
  return json::serialize(object);
}

}  // namespace provost::http
