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

inline constexpr std::string_view event_stream_type = "text/event-stream";

struct Content {
  std::string_view media_type;
  Shape shape = nullptr;  // of each event in an event stream, and of the list of all JSON Lines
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
  std::optional<Content> not_yet;  // the reply with 202
  std::string_view tag;
};

std::vector<RouteFacts> route_facts();

// The reply of the route `from` has a `field` that is the id in all routes that start with `path`.
struct Link {
  std::string_view from;
  std::string_view field;
  std::string_view path;
};

std::vector<Link> route_links();

}  // namespace provost::openapi
