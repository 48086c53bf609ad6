// The archives that builds copy from. Each is an upload of the subject that sent it, found by the
// hash that its client has worked out. Safe to use from many threads.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "harness/housekeeping/uploads.h"

namespace provost::e2b {

struct Parts;

class BuildFiles {
 public:
  BuildFiles(Parts& parts, Uploads& uploads) : parts_(parts), uploads_(uploads) {}

  // What a spec names it by, as its workspace. Nothing if it was never sent, or has gone since.
  std::optional<std::string> find(const Identity& caller, const std::string& files_hash) const;
  // See Uploads::add().
  void add(const Identity& caller, const std::string& files_hash,
           std::optional<std::uint64_t> stated_size,
           const std::function<void(const Uploads::Sink&)>& read);

 private:
  Parts& parts_;
  Uploads& uploads_;
  std::mutex changing_;
};

}  // namespace provost::e2b
