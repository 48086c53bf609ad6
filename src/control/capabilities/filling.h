// A capability's requests and checks with their placeholders filled in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/http/url.h"
#include "contract/capability.h"
#include "contract/proposal.h"
#include "control/capabilities/placeholders.h"

namespace provost {

// All throw what Variables does.
ChannelRequest filled(const ChannelRequest& request, const Variables& variables);
ChannelRequest filled(const CapabilityRoute& route, const Variables& variables);
Check filled(const Check& check, const Variables& variables);
JsonConditions filled(const JsonConditions& conditions, const Variables& variables);

// What every placeholder of a call may use from the start.
Variables variables_of_call(const Identity& caller, const Proposal& proposal,
                            const JsonText& arguments);

// In one line, for an approver.
std::string describe_request(const ChannelRequest& request);

// Where it goes. The request may still hold placeholders.
std::optional<http::HostPort> server_of(const ChannelRequest& request);

std::vector<std::string> secrets_of(const ChannelRequest& request);

// Those of its routes and of all its queries.
std::vector<const ChannelRequest*> requests_of(const Capability& capability);

}  // namespace provost
