#pragma once

namespace provost {

// Brings up the loopback interface, the only one in a new network namespace.
void bring_up_loopback();

}  // namespace provost
