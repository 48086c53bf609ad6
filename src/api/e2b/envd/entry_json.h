// Files and their changes, as E2B describes them.
#pragma once

#include "base/json.h"
#include "contract/file_listing.h"

namespace provost::e2b {

json::object entry_json(const DetailedEntry& details);
// The shorter form that answers an upload.
json::object written_json(const DetailedEntry& details);
json::object event_json(const DetailedEvent& event);

}  // namespace provost::e2b
