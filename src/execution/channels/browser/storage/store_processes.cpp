#include "execution/channels/browser/storage/store_processes.h"

#include <sys/socket.h>

#include <algorithm>

namespace provost::browser {

void StoreProcesses::require_unchanged(Cdp& cdp) {
  const json::value listed = cdp.call("SystemInfo.getProcessInfo", {});
  std::set<std::int64_t> present;
  std::set<std::string> types;
  for (const json::value& process : list_in(listed, "processInfo")) {
    const std::string type = text_in(process, "type");
    if (type == "network.mojom.NetworkService" || type == "storage.mojom.StorageService") {
      present.insert(integer_in(process, "id"));
      types.insert(type);
    }
  }
  // One that has crashed may still be listed beside its successor.
  if (present.size() == types.size() && std::ranges::includes(present, known_)) {
    known_ = std::move(present);
    return;
  }
  check_call(::shutdown(cdp.descriptor(), SHUT_RDWR), "close the pipe to Chromium");
  while (!cdp.is_closed()) {
    cdp.pump();
  }
  throw Error(
      "a part of Chromium has crashed, and has lost its cookies or storage; the next step starts "
      "it again with the saved state, and no tabs");
}

}  // namespace provost::browser
