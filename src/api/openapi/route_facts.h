// What the API's document says of each route, beyond what the route itself does.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "api/openapi/schema.h"

namespace provost::openapi {

// Roles do not form a ladder: an approver cannot act, and an agent cannot approve.
enum class Callers : std::uint8_t {
  anybody,  // no token is needed
  any_role,
  proposers,  // agents, admins and the owner
  approvers,  // approvers, admins and the owner
  admins,     // and the owner
  owner,
};

struct Content {
  std::string_view media_type;
  Shape shape = nullptr;  // null: bytes or a stream
  bool is_optional = false;
};

struct RouteFacts {
  std::string_view method;
  std::string_view path;
  std::string_view name;  // for the function that a generated client has
  Callers callers = Callers::owner;
  std::string_view summary;
  std::optional<Content> request;
  std::vector<Content> replies;    // a query or the request chooses among several
  int status = 200;                // 101 for a route that only upgrades
  std::optional<Content> not_yet;  // the reply with 202, where no query asks for one
};

std::vector<RouteFacts> route_facts();

// A key has one type on all routes.
json::object query_schema(std::string_view key);

}  // namespace provost::openapi
