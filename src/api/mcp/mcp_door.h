// Provost's MCP server: /mcp, and the daemon's end of `provost mcp`.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "api/door.h"

namespace provost {

class Administration;
class Harness;
class Records;
struct Services;

struct McpListener {
  std::string host;  // as in `listen`; empty if there is no TCP listener
  bool has_tls = false;
};

class McpDoor : public Door {
 public:
  McpDoor(Services& services, Harness& harness, Records& records, Administration& administration,
          McpListener listener);
  McpDoor(const McpDoor&) = delete;
  McpDoor& operator=(const McpDoor&) = delete;
  ~McpDoor() override;

  bool claims(const http::Head& head) const override;
  http::Handler admit(const http::Request& request) override;

  // Ends the work of every client, and keeps its files. Call it before the harness shuts down.
  void close();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace provost
