// Takes in the workspaces that callers send. All methods block, and are safe to call from many
// threads. Another subject's upload does not exist, whatever the caller's role.
//
// A subject and its sub-agents share one `max_total`, which an upload counts against until its
// files have left the disk. They send one at a time, so that what is on its way is bounded too.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "contract/identity.h"
#include "contract/upload.h"

namespace provost {

class Transaction;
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
  class Turn;
  struct Room {
    bool is_enough = true;
    std::set<std::string> spent_bases;  // whose files are to go
  };

  Room record(const Identity& caller, const Upload& upload, std::uint64_t disk_bytes,
              std::uint64_t max_total);
  void free_space(const std::set<std::string>& spent_bases);

  Services& services_;
  std::string spool_folder_;
  std::function<UploadLimits()> limits_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::set<std::pair<std::string, std::string>> sending_;  // tenants and root subjects
};

void forget_uploads_without_files(Services& services, Transaction& transaction);

}  // namespace provost
