// Speaks HTTP/1.1 with an installer, over TLS if it wants, in a registry's place.
#pragma once

#include "execution/gateway/packages/mirror.h"

namespace provost {

// Takes the socket, and returns true, only if the destination is a registry of the session's.
bool serve_installer(Warrant& warrant, PackageMirror& mirror, const Destination& destination,
                     Descriptor& socket);

}  // namespace provost
