#include "harness/calls/call_resolution.h"

#include "base/text.h"
#include "contract/validation.h"
#include "control/capabilities/filling.h"
#include "control/capabilities/input_schema.h"

namespace provost {
namespace {

constexpr std::size_t longest_target = 2 * kibibyte;

std::shared_ptr<const Capability> require_capability(const Capabilities& all,
                                                     const std::string& name) {
  if (const auto found = all.find(name); found != all.end()) {
    return found->second;
  }
  std::vector<std::string_view> known;
  for (const auto& [other, capability] : all) {
    known.push_back(other);
  }
  refuse_input("there is no capability " + in_backticks(name, 140) +
               (known.empty() ? "; config.yaml declares them under `capabilities`"
                              : "; the nearest is " + in_backticks(nearest(name, known), 140)));
}

// Rules match on it, so it must not be one path in their eyes and another in the server's.
std::string target_of_request(const CaughtRequest& request) {
  const std::string place = request.url.substr(request.url.find("://") + 3);
  const std::string path = place.substr(0, place.find('?')).substr(place.find('/'));
  const RequestPath read(path);
  const bool is_plain =
      read.readings().size() == 1 && read.can_be_named() &&
      place.find("_method") == std::string::npos &&
      std::ranges::none_of(request.headers, [](const std::string& header) {
        return lower_case(header.substr(0, header.find(':'))).find("method") != std::string::npos;
      });
  return (is_plain ? "" : "ambiguous ") + request.method + " " + place.substr(0, place.find('/')) +
         path;
}

void resolve_arguments(const Identity& caller, const Proposal& proposal, Resolution& resolution) {
  const Capability& capability = *resolution.capability;
  resolution.arguments = checked_arguments(capability.input, proposal.call()->arguments);
  Variables variables = variables_of_call(caller, proposal, resolution.arguments);
  resolution.target = capability.target.empty() ? "capability:" + capability.name
                                                : variables.fill_text(capability.target);
  validate_text(resolution.target, longest_target, "the target");
  resolution.business_key = variables.fill_text(capability.business_key);
  if (!capability.business_key.empty() && resolution.business_key.empty()) {
    refuse_input("the business key " + capability.business_key + " is empty");
  }
  // What cannot be filled in is refused now, and not after somebody has approved it.
  variables.set("operation_id", "op");
  for (const CapabilityRoute& route : capability.routes) {
    filled(route, variables);
  }
  for (const Check& check : capability.checks) {
    if (std::holds_alternative<PageCheck>(check)) {
      filled(check, variables);
    }
  }
}

}  // namespace

void resolve_call(const Identity& caller, const Proposal& proposal, Services& services,
                  Resolution& resolution) {
  const CallAction& action = *proposal.call();
  resolution.scope = {std::string(CallAction::type)};
  if (!action.capability.empty()) {
    resolution.capability = require_capability(
        services.policy.edition()->rules.capabilities.of(caller.tenant), action.capability);
    resolution.scope.push_back("capability:" + action.capability);
    for (const ChannelRequest* request : requests_of(*resolution.capability)) {
      for (const std::string& name : secrets_of(*request)) {
        if (const std::optional<SecretRecord> secret = services.secrets.find(caller.tenant, name)) {
          resolution.secret_ids[name] = secret->secret_id;
        }
      }
    }
  }
  if (action.request && !action.request->is_exact) {
    resolution.target = target_of_request(*action.request);
  } else {
    resolve_arguments(caller, proposal, resolution);
  }
  resolution.target = abbreviate(printable(resolution.target), 4 * longest_target);
}

}  // namespace provost
