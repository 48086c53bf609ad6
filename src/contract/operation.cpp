#include "contract/operation.h"

#include <algorithm>

namespace provost {

const Artifact* Operation::find_artifact(ArtifactKind kind) const {
  const auto found = std::ranges::find(artifacts, kind, &Artifact::kind);
  return found == artifacts.end() ? nullptr : &*found;
}

}  // namespace provost
