// Takes an image through the steps of one build.
#pragma once

#include <string>

#include "control/templates/template_catalog.h"
#include "harness/harness.h"
#include "harness/services.h"
#include "harness/templates/layer_claims.h"
#include "harness/templates/progress.h"

namespace provost {

struct Builder {
  Services& services;
  Harness& harness;
  TemplateCatalog& catalog;
  LayerClaims& claims;

  // The layers that it makes or finds in the cache are added to `hold`.
  TemplateRecord build(const Identity& caller, const TemplateBuild& request, TemplateRecord base,
                       const Progress& progress, LayerClaims::Hold& hold) const;
};

}  // namespace provost
