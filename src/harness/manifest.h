// Making an operation's manifest. It only reads files, and starts no process.
#pragma once

#include <memory>

#include "contract/decision.h"
#include "contract/manifest.h"
#include "contract/proposal.h"

namespace provost {

struct Services;

// Remembers what it has read of each system and base. Safe to use from many threads.
class ManifestMaker {
 public:
  explicit ManifestMaker(Services& services);
  ManifestMaker(const ManifestMaker&) = delete;
  ManifestMaker& operator=(const ManifestMaker&) = delete;
  ~ManifestMaker();

  // For an operation that was allowed, and outside any transaction. What cannot be read is left
  // empty. Secrets are masked.
  Manifest make_manifest(const std::string& tenant, const Proposal& proposal,
                         const Resolution& resolution, const Decision& decision);

 private:
  class Memory;

  Services& services_;
  std::unique_ptr<Memory> memory_;
};

}  // namespace provost
