// Provost's own work inside an environment. The daemon never opens a workspace's files itself.
// Each function throws, with the program's own words, if it fails.
#pragma once

#include <vector>

#include "contract/provider.h"
#include "store/blobs.h"

namespace provost {

struct CollectedBlob {
  CollectedItem item;
  Blob blob;
};

struct Collection {
  std::vector<CollectedBlob> blobs;  // durable
  std::vector<Change> changes;
  CollectSummary summary;
};

// Fills in the request's layers.
Collection collect_from(Environment& environment, CollectRequest request, BlobStore& blobs);

void apply_patch_in(Environment& environment, int patch_file);
void put_files_in(Environment& environment, const std::vector<CheckFile>& files);

}  // namespace provost
