// The JSON form of an environment's record, compiled once like those of json.h.
#pragma once

#include "contract/environment_record.h"
#include "contract/json.h"

namespace provost {

extern template json::value to_json(const EnvironmentRecord&, Emit);
extern template EnvironmentRecord from_node(const Node&);

}  // namespace provost
