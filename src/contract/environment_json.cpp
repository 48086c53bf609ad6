#include "contract/environment_json.h"

namespace provost {

template json::value to_json(const EnvironmentRecord&, Emit);
template EnvironmentRecord from_node(const Node&);

}  // namespace provost
