// A layer as a compressed pax archive from which it comes back as it was: with whiteouts, opaque
// folders, owners, links, holes and times. Only sockets are left out. Both work on the current
// folder, in a helper.
#pragma once

namespace provost {

void pack_exactly(int archive);
void restore_exactly(int archive, bool keeps_owners);

}  // namespace provost
