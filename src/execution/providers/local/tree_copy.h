// Copies what has changed in some trees since an earlier copy, as a layer that goes on top of that
// one. An unchanged entry costs one stat.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "execution/providers/local/layer_writer.h"
#include "execution/providers/local/tree_index.h"

namespace provost {

enum class TreeKind : std::uint8_t {
  // A user's folder, which may be edited meanwhile. Content is hashed and devices are left out.
  // What cannot be read becomes an empty file or folder that cannot be read either.
  host_folder,
  // An overlay's layer, with whiteouts and opaque folders. Every entry must be readable and still.
  layer,
};

struct TreeSource {
  std::string name;  // in the layer
  std::string path;
  // Gets paths relative to `path`.
  std::function<bool(std::string_view path, bool is_folder)> leaves_out;
};

// Returns the index of the sources as they are now. `earlier` may be empty.
TreeIndex copy_trees(std::vector<TreeSource> sources, TreeKind kind, const TreeIndex& earlier,
                     LayerWriter& writer);

}  // namespace provost
