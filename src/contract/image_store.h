// The unpacked layers of templates, as a provider keeps them. A layer never changes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/environment_spec.h"

namespace provost {

enum class TmpFolder : std::uint8_t { left_out, kept };

// A key is `sha256:HEX`. Safe to use from many threads.
class ImageStore {
 public:
  virtual ~ImageStore() = default;

  virtual bool has_layer(const std::string& key) = 0;

  // Unpacks an OCI layer, plain or compressed, in a sandbox. `diff_id` is the hash of the plain
  // archive and becomes the key. Throws `invalid`, and keeps nothing, if the hash is another or an
  // entry is unsafe. Returns the bytes that it holds.
  virtual std::uint64_t unpack_layer(const std::string& diff_id, int archive) = 0;

  // Makes a layer of all that a stopped environment has changed in its system's files. The
  // environment can only be destroyed afterwards. Returns the bytes that it holds.
  virtual std::uint64_t keep_layer(const std::string& key, const std::string& environment_id,
                                   TmpFolder tmp) = 0;

  // A regular file as the layers show it together, with symlinks followed inside them. Nothing if
  // there is none, or if it is longer than `longest`.
  virtual std::optional<std::string> read_file(const std::vector<std::string>& layers,
                                               const std::string& path, std::size_t longest) = 0;
  // What a folder holds, likewise, and sorted. Empty if there is none.
  virtual std::vector<std::string> list_names(const std::vector<std::string>& layers,
                                              const std::string& path) = 0;

  // Of USER or USER:GROUP. Nothing if the layers do not list the user, or lack that folder.
  virtual std::optional<std::string> find_home(const std::vector<std::string>& layers,
                                               const std::string& user) = 0;

  virtual std::vector<std::string> layers() = 0;
  // False if an environment still uses it.
  virtual bool remove_layer(const std::string& key) = 0;
};

}  // namespace provost
