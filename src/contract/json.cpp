#include "contract/json.h"

namespace provost {

template json::value to_json(const Check&, Emit);
template json::value to_json(const EnvironmentSpec&, Emit);
template json::value to_json(const Proposal&, Emit);
template json::value to_json(const Task&, Emit);
template json::value to_json(const Decision&, Emit);
template json::value to_json(const ExecutionResult&, Emit);
template json::value to_json(const Artifact&, Emit);
template json::value to_json(const Evidence&, Emit);
template json::value to_json(const CheckResult&, Emit);
template json::value to_json(const Action&, Emit);
template json::value to_json(const Operation&, Emit);
template json::value to_json(const Observation&, Emit);
template json::value to_json(const Approval&, Emit);

template Check from_node(const Node&);
template EnvironmentSpec from_node(const Node&);
template Proposal from_node(const Node&);
template Task from_node(const Node&);
template Decision from_node(const Node&);
template ExecutionResult from_node(const Node&);
template Artifact from_node(const Node&);
template Evidence from_node(const Node&);
template CheckResult from_node(const Node&);
template Action from_node(const Node&);
template Operation from_node(const Node&);
template Observation from_node(const Node&);
template Approval from_node(const Node&);

}  // namespace provost
