// Comparing what two versions of a template say of themselves, without running them.
#pragma once

#include <vector>

#include "contract/template.h"
#include "insight/rollout/findings.h"
#include "insight/rollout/history.h"

namespace provost::rollout {

// Their manifests' fields, and their settings as `user`, `cwd` and `env.NAME`.
std::vector<Difference> differences_of(Services& services, const std::string& tenant,
                                       const Sides<TemplateRecord>& versions);

// Users, variables, packages, and what their builds were granted.
void compare_declarations(Services& services, const std::string& tenant,
                          const Sides<TemplateRecord>& versions, Findings& findings);

}  // namespace provost::rollout
