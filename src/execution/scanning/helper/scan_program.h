// `provostd scan`, which runs in a helper sandbox and speaks scan_protocol.h.
#pragma once

namespace provost {

int scan_main();

}  // namespace provost
