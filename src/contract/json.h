// The JSON form of the contract's objects. Include this rather than base/codec.h: the large
// conversions are then compiled once.
#pragma once

#include "base/codec.h"
#include "contract/approval.h"
#include "contract/observation.h"
#include "contract/task.h"

namespace provost {

extern template json::value to_json(const Check&, Emit);
extern template json::value to_json(const EnvironmentSpec&, Emit);
extern template json::value to_json(const Proposal&, Emit);
extern template json::value to_json(const Task&, Emit);
extern template json::value to_json(const Decision&, Emit);
extern template json::value to_json(const ExecutionResult&, Emit);
extern template json::value to_json(const Artifact&, Emit);
extern template json::value to_json(const Evidence&, Emit);
extern template json::value to_json(const CheckResult&, Emit);
extern template json::value to_json(const Action&, Emit);
extern template json::value to_json(const Operation&, Emit);
extern template json::value to_json(const Observation&, Emit);
extern template json::value to_json(const Approval&, Emit);

extern template Check from_node(const Node&);
extern template EnvironmentSpec from_node(const Node&);
extern template Proposal from_node(const Node&);
extern template Task from_node(const Node&);
extern template Decision from_node(const Node&);
extern template ExecutionResult from_node(const Node&);
extern template Artifact from_node(const Node&);
extern template Evidence from_node(const Node&);
extern template CheckResult from_node(const Node&);
extern template Action from_node(const Node&);
extern template Operation from_node(const Node&);
extern template Observation from_node(const Node&);
extern template Approval from_node(const Node&);

}  // namespace provost
