#include "control/policy/opa.h"

#include "base/text.h"
#include "contract/capability.h"
#include "contract/json.h"

namespace provost {
namespace {

std::string opa_input(const Identity& caller, const Proposal& proposal,
                      const Resolution& resolution, Risk risk) {
  json::object input{{"identity", to_json(caller)},
                     {"action", to_json(proposal.action, Emit::set_only)},
                     {"environment", to_json(proposal.environment, Emit::set_only)},
                     {"labels", to_json(proposal.labels)},
                     {"target", to_json(resolution.target)},
                     {"scope", to_json(resolution.scope)},
                     {"risk", name_of(risk)}};
  if (const std::shared_ptr<const Capability>& capability = resolution.capability) {
    input["capability"] = json::object{{"name", capability->name},
                                       {"arguments", to_json(resolution.arguments)},
                                       {"read_only", capability->read_only},
                                       {"sensitivity", name_of(capability->sensitivity)},
                                       {"environment", name_of(capability->environment)}};
  }
  return json::serialize(json::object{{"input", std::move(input)}});
}

void take_opa_result(const Node& result, Rule& rule) {
  if (result.value().is_bool()) {
    rule.effect = result.boolean() ? Effect::allow : Effect::deny;
  } else if (result.value().is_string()) {
    rule.effect = from_node<Effect>(result);
  } else {
    result.allow_only(names("effect", "reason", "approval"));
    rule.effect = from_node<Effect>(result.at("effect"));
    if (const std::optional<Node> reason = result.find("reason")) {
      rule.reason = abbreviate(reason->text(), 1024);
    }
    if (const std::optional<Node> approval = result.find("approval")) {
      rule.approval = read_approval_need(*approval);
    }
  }
}

}  // namespace

Rule consult_opa(const Rule& rule, const PostJson& post, const Identity& caller,
                 const Proposal& proposal, const Resolution& resolution, Risk risk) {
  Rule answered = rule;
  try {
    const Document reply =
        json_document(post(rule.opa, opa_input(caller, proposal, resolution, risk)), "OPA's reply");
    if (const std::optional<Node> result = Node(reply).find("result")) {
      take_opa_result(*result, answered);
    } else if (resolution.capability && resolution.arguments.empty()) {
      // Otherwise one more header would take a request past every rule on its arguments.
      throw Error("the request is not exactly what " + resolution.capability->name +
                  " would send, so its arguments are not known");
    }
  } catch (const std::exception& error) {
    answered.effect = Effect::deny;
    answered.reason = std::string("OPA gave no decision: ") + error.what();
  }
  return answered;
}

}  // namespace provost
