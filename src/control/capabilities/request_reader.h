// Reads the requests in a capability's definition. Every complaint names its place.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "base/document.h"
#include "contract/capability.h"

namespace provost {

// `other_keys` may stand beside the request's own.
ChannelRequest read_request(ChannelKind channel, const Node& node,
                            std::span<const std::string_view> other_keys = {});

// A request whose keys say which channel it is for: http, sql, ssh or mcp.
ChannelRequest read_query(const Node& node, std::span<const std::string_view> other_keys = {});

// Gives what `work` throws the place of the node.
void placing_errors(const Node& node, const std::function<void()>& work);

// Throws `invalid`, also for one that Provost sets itself.
void validate_header_name(std::string_view name);

}  // namespace provost
