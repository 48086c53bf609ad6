// The methods of MCP, the same on every transport.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "api/mcp/request.h"

namespace provost::mcp {

// A message or a batch that has arrived. From now on its requests can be cancelled.
class Delivery {
 public:
  // Acts on cancellations at once. Throws an RpcError for a batch that cannot be taken.
  Delivery(Client& client, const json::value& messages);

  // Whether it has a request of this method.
  bool asks(std::string_view method) const;

  // Blocks until each request has its reply. Nothing if there is none to send.
  std::optional<json::value> answer(Outlet& outlet, const Identify& identify);

 private:
  struct Item {
    Message message;
    std::unique_ptr<Pending> pending;
    std::optional<json::object> refusal;
  };

  void take(const json::value& value);

  Client& client_;
  bool is_batch_;
  std::vector<Item> items_;
};

// For the revisions with sessions: tells of changes to the list of tools until `pending` is
// cancelled, the client leaves or its token ends.
void announce_tool_changes(Client& client, const Pending& pending, Outlet& outlet,
                           const Identify& identify);

}  // namespace provost::mcp
