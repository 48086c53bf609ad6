// What a `templateID` stands for.
#pragma once

#include <string>

#include "contract/environment_requests.h"
#include "harness/e2b/templates/template_entry.h"

namespace provost::e2b {

struct Parts;

// What a sandbox starts with before its own wishes are added: a snapshot; else a template of the
// tenant; else, for E2B's own names, this machine's programs. Throws `not_found`, or `invalid` if
// `wanted` is beyond the template's maximum.
EnvironmentRequest start_from(Parts& parts, const Identity& caller, const std::string& template_id,
                              const ResourceBudget& wanted = {});

// Counts a sandbox towards the use of its template.
void note_start_from(Parts& parts, const Identity& caller, const EnvironmentSpec& spec);

// `reference` is as a spec names a template.
EnvironmentRequest request_for(const std::string& reference, const TemplateSize& size,
                               const Launch& launch);
ResourceBudget budget_of(const TemplateSize& size);

// That of the image's user, or else the one that a sandbox gives it.
std::string home_in(Parts& parts, const SystemImage& image);

}  // namespace provost::e2b
