// Where the unpacked layers of images lie: `images/IDS/HEX/{files,implied,size}`.
//
// Files have the host ids that stand for their owners inside, so each way of mapping ids has
// layers of its own. An environment holds a layer by a hard link to its `size`, which goes when
// the environment's folder does, also after a crash.
#pragma once

#include <string>
#include <vector>

#include "execution/providers/local/local_host.h"

namespace provost {

class ImageFolder {
 public:
  explicit ImageFolder(LocalHost& host);

  const std::string& path() const { return path_; }
  // These throw `invalid` unless the key is `sha256:HEX`.
  static std::string name_of_layer(const std::string& key);
  std::string layer(const std::string& key) const { return path_ + "/" + name_of_layer(key); }
  std::vector<std::string> layers(const std::vector<std::string>& keys) const;

  // Throws `not_found` for a missing layer. Safe to repeat.
  void hold(const std::vector<std::string>& keys, const std::string& environment_folder) const;
  // Moves a layer to `destination`. False if it is held.
  bool withdraw(const std::string& key, const std::string& destination) const;

 private:
  Descriptor lock(int kind) const;

  std::string path_;
};

}  // namespace provost
