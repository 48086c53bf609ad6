// The records of uploads. A caller sees only those of its own tenant and subject. One that has been
// dropped can no longer be found, and its record stays for as long as its files take room.
#pragma once

#include <cstdint>
#include <functional>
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

void save_upload(Transaction& transaction, const Identity& caller, const Upload& upload,
                 std::uint64_t disk_bytes);
void drop_upload(Transaction& transaction, const std::string& tenant, const std::string& subject,
                 const std::string& digest);

struct StoredUpload {
  std::string subject;
  std::string digest;
  std::string base_digest;
  std::uint64_t disk_bytes = 0;
};

// Those of a subject and of all its sub-agents, in the order in which they give way: the dropped
// ones, then the least recently used.
std::vector<StoredUpload> uploads_charged_to(Reader& reader, const std::string& tenant,
                                             const std::string& root_subject);
// Those of the tenant's environments, snapshots and open approvals.
std::set<std::string> bases_in_use(Reader& reader, const std::string& tenant);

// These three span all tenants. `cutoff` is a time as text.
void drop_uploads_unused_since(Transaction& transaction, const std::string& cutoff);
void forget_freed_uploads(Transaction& transaction,
                          const std::function<bool(const std::string&)>& has_base);
std::set<std::string> bases_of_uploads_used_since(Reader& reader, const std::string& cutoff);

}  // namespace provost
