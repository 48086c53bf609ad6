#include "daemon/capability_requests.h"

#include "control/capabilities/filling.h"
#include "control/capabilities/request_reader.h"
#include "execution/channels/mcp/mcp_channel.h"
#include "execution/channels/sql/sql_channel.h"
#include "execution/channels/ssh/ssh_channel.h"
#include "verifier/verify.h"

namespace provost {
namespace {

void validate_for_channels(const Capability& capability) {
  for (const ChannelRequest* request : requests_of(capability)) {
    if (const auto* sql = std::get_if<SqlCall>(request)) {
      validate_sql_call(*sql);
    } else if (const auto* ssh = std::get_if<SshCall>(request)) {
      validate_ssh_call(*ssh);
    } else if (const auto* mcp = std::get_if<McpCall>(request)) {
      validate_mcp_call(*mcp);
    }
  }
  for (const Check& check : capability.checks) {
    validate_check_pattern(check);
    if (const auto* sql = std::get_if<SqlCheck>(&check); sql != nullptr && !sql->database.empty()) {
      validate_sql_call(sql->call());
    }
  }
}

void validate_section(const Node& parent, const Capabilities& capabilities) {
  const std::optional<Node> section = parent.find("capabilities");
  if (!section) {
    return;
  }
  for (const auto& member : section->members()) {
    placing_errors(member.second, [&] { validate_for_channels(*capabilities.at(member.first)); });
  }
}

}  // namespace

void validate_channel_requests(const Node& root, const CapabilityCatalog& catalog) {
  validate_section(root, catalog.common);
  const std::optional<Node> tenants = root.find("tenants");
  for (const auto& [tenant, own] : catalog.for_tenants) {
    if (const std::optional<Node> section = tenants ? tenants->find(tenant) : std::nullopt) {
      validate_section(*section, own);
    }
  }
}

}  // namespace provost
