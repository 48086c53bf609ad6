#pragma once

#include "harness/services.h"

namespace provost {

class Dispatcher;

// Puts right what an earlier daemon left, before this one takes work. Nothing is run again: an
// operation that was not dispatched becomes `not_executed`, and one that was becomes `unknown`,
// with the output and the changes that can still be saved. One whose result was stored keeps it,
// with no verdict on its checks. Safe to repeat after another crash.
//
// A command in a living environment is followed instead, and is `unknown` only if it cannot be.
void recover(Services& services, Dispatcher& dispatcher);

// The same for one operation in flight that was another replica's, or whose outcome this one could
// not record.
void recover_operation(Services& services, Dispatcher& dispatcher, Operation operation);

}  // namespace provost
