// A build that another protocol has described, in terms that a TemplateBuild does not have.
#pragma once

#include <functional>
#include <optional>

#include "execution/images/registry_source.h"

namespace provost {

class ImageBuild;

struct BuildPlan {
  bool from_is_image = false;              // even if a template has that name
  std::optional<RegistryLogin> login;      // for that image, in place of the operator's
  std::function<void(ImageBuild&)> steps;  // taken after those of the request
};

}  // namespace provost
