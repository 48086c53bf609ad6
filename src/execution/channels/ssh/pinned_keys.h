// The host keys of which a server must prove one.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace provost {

class PinnedKeys {
 public:
  // Each is "TYPE BASE64", perhaps with a comment, as in a .pub file. Throws `invalid`.
  explicit PinnedKeys(const std::vector<std::string>& lines);

  // What to offer in the key exchange, so that a server with several keys shows a pinned one.
  const std::string& algorithms() const { return algorithms_; }
  bool has(const std::string& public_blob) const { return blobs_.contains(public_blob); }

 private:
  std::set<std::string> blobs_;
  std::string algorithms_;
};

}  // namespace provost
