#pragma once

#include "base/document.h"
#include "control/capabilities/catalog.h"

namespace provost {

// Has each channel look at the requests that config.yaml has for it. Throws `invalid`, naming the
// capability's place.
void validate_channel_requests(const Node& root, const CapabilityCatalog& catalog);

}  // namespace provost
