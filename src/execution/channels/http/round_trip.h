// The framing of one HTTP/1.1 exchange on a connection of its own.
#pragma once

#include <functional>

#include "execution/channels/errand.h"
#include "execution/gateway/wire.h"

namespace provost {

// False for a field that is about the connection or the framing, or that would let the server
// encode its reply, in which no secret could then be masked.
bool is_callers_to_set(const http::Field& field);

// Reads the final reply into `answer`. Calls `require_wanted` about every 50 ms, and throws if no
// whole reply came.
void read_answer(Wire& wire, Leash& leash, bool is_for_head,
                 const std::function<void()>& require_wanted, HttpAnswer& answer);

}  // namespace provost
