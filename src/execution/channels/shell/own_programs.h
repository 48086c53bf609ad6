// Provost's own work inside an environment. The daemon never opens a workspace's files itself.
// Each function throws, with the program's own words, if it fails.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "contract/provider.h"
#include "control/secrets/secret_store.h"
#include "execution/channels/shell/artifact_intake.h"
#include "store/blobs.h"

namespace provost {

struct CollectedBlob {
  CollectedItem item;
  Blob blob;
};

struct Collection {
  std::vector<CollectedBlob> blobs;  // durable
  std::vector<Change> changes;
  bool has_masked_changes = false;  // the path of one held a secret
  CollectSummary summary;
  IntakeTimes times;  // if there are blobs
};

// Fills in the request's layers, and scans each item. One that holds a secret of the tenant is
// sealed, and secrets are masked in warnings and in paths that the request does not name. With
// `suspected` secrets, every item is sealed.
Collection collect_from(Environment& environment, CollectRequest request, BlobStore& blobs,
                        SecretStore& secrets, Scanner* scanner, const std::string& tenant,
                        const std::set<std::string>& suspected = {});

void apply_patch_in(Environment& environment, int patch_file);
void put_files_in(Environment& environment, const std::vector<CheckFile>& files);

}  // namespace provost
