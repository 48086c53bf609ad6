// Paths in an image. Its symlinks are read as text and never followed by the kernel, so that none
// can lead out of it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace provost {

// What the symlink at an absolute path without symlinks says. Nothing if no symlink is there.
using LinkReader = std::function<std::optional<std::string>(const std::string& path)>;

// The absolute path, without symlinks or dots, that a process with the image as its root would
// reach. It need not exist. Throws ELOOP beyond 40 symlinks.
std::string follow_links(std::string_view path, const LinkReader& link_at);

}  // namespace provost
