// Takes in the workspaces that callers send. All methods block, and are safe to call from many
// threads. Another subject's upload does not exist, whatever the caller's role.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contract/identity.h"
#include "contract/upload.h"

namespace provost {

struct Services;

class Uploads {
 public:
  using Sink = std::function<void(std::string_view)>;

  // An archive waits in `spool_folder`, without a name, until all of it has come.
  Uploads(Services& services, std::string spool_folder, std::function<UploadLimits()> limits);

  // `read` hands over the archive, and is not called if the caller or `stated_size` is refused.
  Upload add(const Identity& caller, std::optional<std::uint64_t> stated_size,
             const std::function<void(const Sink&)>& read);

  std::vector<Upload> list(const Identity& caller) const;
  Upload show(const Identity& caller, const std::string& digest) const;
  // Environments and snapshots that started from it keep their files.
  Upload remove(const Identity& caller, const std::string& digest);

 private:
  void record(const Identity& caller, const Upload& upload, std::uint64_t max_total);

  Services& services_;
  std::string spool_folder_;
  std::function<UploadLimits()> limits_;
};

}  // namespace provost
