// The records of uploads. Each call sees only those of the caller's own tenant and subject.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "contract/identity.h"
#include "contract/upload.h"
#include "store/database.h"

namespace provost {

// Throws `not_found`.
Upload find_upload(Reader& reader, const Identity& caller, const std::string& digest);
// The same, and its retention starts again.
Upload use_upload(Database& database, const Identity& caller, const std::string& digest);
// The last used comes first.
std::vector<Upload> list_uploads(Reader& reader, const Identity& caller);

void save_upload(Transaction& transaction, const Identity& caller, const Upload& upload);
void delete_upload(Transaction& transaction, const Identity& caller, const std::string& digest);

// These two span all tenants. `cutoff` is a time as text.
void delete_uploads_unused_since(Transaction& transaction, const std::string& cutoff);
std::set<std::string> bases_of_uploads_used_since(Reader& reader, const std::string& cutoff);

}  // namespace provost
