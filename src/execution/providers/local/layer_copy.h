// Copies what an environment wrote into a layer. Its commands chose every name, mode and depth, so
// the copying is done in a helper sandbox, by `provostd snapshot`.
#pragma once

#include <string>
#include <vector>

#include "contract/file_store.h"
#include "execution/providers/local/layer_writer.h"
#include "execution/providers/local/local_host.h"
#include "execution/providers/local/tree_index.h"

namespace provost {

// All are folders on the host.
struct LayerCopy {
  std::string files;   // the environment's
  std::string layer;   // to be made
  std::string latest;  // the layer that was last copied from these files, if any
  // Layers whose content the new one gets too, so that it can take their place. Top first.
  std::vector<std::string> merged;
};

struct CopiedLayer {
  LayerSize size;
  StoredFiles source;

  static void describe(auto& self, auto& field) {
    field("entries", self.size.entries);
    field("bytes", self.size.bytes);
    field("source_files", self.source.files);
    field("source_bytes", self.source.bytes);
    field("copied_bytes", self.source.copied_bytes);
  }
};

CopiedLayer copy_layer_in_helper(LocalHost& host, const LayerCopy& copy);
// The same in this process.
CopiedLayer copy_layer(const LayerCopy& copy);

// Empty for "".
TreeIndex read_index_of(const std::string& layer);
void write_index_of(const std::string& layer, const TreeIndex& index);

// `provostd snapshot`.
int snapshot_main();

}  // namespace provost
