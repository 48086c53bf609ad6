#include "execution/providers/local/containment/image_paths.h"

#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace provost {

std::string follow_links(std::string_view path, const LinkReader& link_at) {
  constexpr int most_links = 40;
  std::vector<std::string> pending;  // the next one last
  const auto add_pending = [&](std::string_view more) {
    const std::vector<std::string> parts = split(more, '/');
    pending.insert(pending.end(), parts.rbegin(), parts.rend());
  };
  add_pending(path);
  std::string reached;
  for (int links = 0; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (name == ".." && !reached.empty()) {
      reached.erase(reached.rfind('/'));
    }
    if (name == "." || name == "..") {
      continue;
    }
    const std::size_t parent_size = reached.size();
    reached.append("/").append(name);
    if (const std::optional<std::string> link = link_at(reached)) {
      if (++links > most_links) {
        throw SystemError(ELOOP, "follow the image's", printable(path));
      }
      reached.erase(link->starts_with('/') ? 0 : parent_size);
      add_pending(*link);
    }
  }
  return reached.empty() ? "/" : reached;
}

}  // namespace provost
