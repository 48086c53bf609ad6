// Which replica has what only one can have, beside operations and environments. For a lone daemon
// all is here, at no cost. Safe to use from many threads.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/enum_names.h"
#include "control/replicas/replicas.h"
#include "store/s3/s3_blobs.h"

namespace provost {

// Volumes are on a disk, and stay with a replica that is away. The others are in its memory, and
// are then free for the next.
enum class PlacedKind : std::uint8_t {
  volumes,
  mcp_client,
  mcp_key,
  login,
  e2b_catalog,
  e2b_request,
  blob_removal,
};
constexpr auto names_of(PlacedKind) {
  return names("volumes", "mcp_client", "mcp_key", "login", "e2b_catalog", "e2b_request",
               "blob_removal");
}

struct Placed {
  PlacedKind kind = PlacedKind::volumes;
  std::string tenant;
  std::string name;
  std::optional<Duration> life;  // for which it stays placed after its last use, at the least
};

class Placements final : public RemovalWatch {
 public:
  Placements(Database& database, const Replicas& replicas)
      : database_(database), replicas_(replicas) {}

  // The other replica that has it, if there is one.
  std::optional<Replica> holder_of(const Placed& thing) const;
  // The same, but if none has it, it is this one's from now on.
  std::optional<Replica> claim(const Placed& thing);
  // If it is this one's.
  void release(const Placed& thing);

  // Those whose volumes are placed here.
  std::vector<std::string> tenants_with_volumes() const;
  void drop_volumes(const std::string& tenant);
  static bool has_volumes(Reader& reader, const std::string& replica_id);
  static void drop_ended(Transaction& transaction);
  // At a start: frees what an earlier daemon of this home had in its memory.
  void recover();

  void announce(const std::string& content_hash, const std::function<void()>& removal) override;
  bool may_have_taken(const std::string& content_hash) override;

 private:
  struct Entry {
    std::string replica_id;
    Time ends_at;
  };

  std::optional<Entry> entry_of(const Placed& thing) const;
  std::optional<Replica> other_in(const std::optional<Entry>& entry, const Placed& thing) const;

  Database& database_;
  const Replicas& replicas_;
};

}  // namespace provost
