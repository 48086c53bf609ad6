// The files that microVMs start from. Each is made once, and named for what it holds.
#pragma once

#include <mutex>
#include <string>

#include "execution/providers/remote/settings.h"
#include "execution/providers/remote/system_archive.h"

namespace provost {

// Safe to use from many threads. Each method returns a path that any user may read.
class BootFiles {
 public:
  // Removes those that have not been used for a month.
  BootFiles(const MicroVmSettings& settings, LocalHost& host, const std::string& folder);

  struct Kernel {
    std::string image;
    std::string initramfs;  // with the guest and the modules
  };
  Kernel kernel();
  std::string system_disk(const SystemImage& system);

  // With `remove`, none is left.
  std::vector<std::string> system_disks(bool remove) const;

 private:
  std::string make_once(const std::string& name,
                        const std::function<void(const std::string& path)>& make);

  const MicroVmSettings& settings_;
  std::string guest_program_;
  std::string folder_;
  SystemArchives archives_;
  std::mutex mutex_;
};

}  // namespace provost
