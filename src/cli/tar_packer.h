// Writes a folder as a POSIX tar archive. The same files, modes and times give the same bytes.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace provost::cli {

struct TarSource {
  std::string folder;
  // Gets paths relative to the folder.
  std::function<bool(const std::string& path, bool is_folder)> leaves_out;
  // Told of each entry that cannot be read, or that is a device, a FIFO or a socket.
  std::function<void(const std::string& reason)> skipped;
};

// Follows no symlink below the top, and names no owner. Hands over blocks that are never empty.
void pack_tar(const TarSource& source, const std::function<void(std::string_view)>& sink);

}  // namespace provost::cli
