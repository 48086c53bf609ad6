// A template as one file, with the guest in it, for an engine to start machines from.
#pragma once

#include <cstdint>
#include <string>

#include "execution/providers/local/local_host.h"

namespace provost {

enum class SystemFormat : std::uint8_t { tar, squashfs };

class SystemArchives {
 public:
  // It works in `scratch`, and empties that first.
  SystemArchives(LocalHost& host, std::string scratch);

  // Hex digits that change with the template and with the guest.
  std::string name_of_archive(const SystemImage& system) const;

  // Made in a sandbox. `use` is given its path, which is gone afterwards.
  void make(const SystemImage& system, SystemFormat format,
            const std::function<void(const std::string& path)>& use) const;

 private:
  LocalHost& host_;
  std::string scratch_;
  std::string guest_hash_;
};

// `provostd flatten FORMAT`, the helper.
int flatten_main(std::string_view format);

}  // namespace provost
