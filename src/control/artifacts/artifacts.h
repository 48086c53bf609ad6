// Turns stored bytes into an Artifact that says what they are and where they came from.
#pragma once

#include <string>
#include <string_view>

#include "contract/operation.h"
#include "store/blobs.h"

namespace provost {

struct ContentType {
  std::string_view mime_type;
  // patch, log, data, image, report, notebook, build, archive or other
  std::string_view classification;
};

// A guess from the name and the first bytes. Nothing is parsed, so nothing is vouched for.
ContentType classify(ArtifactKind kind, std::string_view path, std::string_view first_bytes);

// With a new id, the operation's provenance and the outcome of the blob's scan. `partial` and
// `restricted` are left to the caller.
// It is recorded once it is in Operation::artifacts and the ledger advances.
Artifact make_artifact(const Blob& blob, const Operation& operation, std::string environment_id,
                       ArtifactKind kind, std::string path);

}  // namespace provost
