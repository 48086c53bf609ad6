#include "contract/artifact.h"

#include "base/text.h"

namespace provost {

std::optional<std::string> describe_token_shapes(const Artifact& artifact) {
  const std::vector<std::string>& shapes = artifact.findings.token_shapes;
  if (shapes.empty()) {
    return std::nullopt;
  }
  return abbreviate(printable(artifact.path), 200) +
         " holds what looks like a credential: " + abbreviate(printable(join(shapes, ", ")), 400);
}

}  // namespace provost
