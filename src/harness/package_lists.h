// Which packages an operation or a Run has fetched, and which a template holds, in CycloneDX.
#pragma once

#include <string>

#include "base/json.h"
#include "contract/operation.h"
#include "contract/template.h"

namespace provost {

struct Services;

// Adds `sbom.cdx.json` if its network events have packages. Call it outside any transaction. A
// failure is a warning, since the events are the record.
void add_package_list(Services& services, Operation& operation);

// `id` is an operation's, or a Run's for all of its own. Throws `not_found`.
json::value fetched_packages(Services& services, const Identity& caller, const std::string& id);

// Those of dpkg or apk, and those that npm and pip have installed for the whole system.
json::value packages_of_template(Services& services, const TemplateRecord& record);

}  // namespace provost
