#include "control/packages/known_packages.h"

#include "base/hash.h"
#include "base/text.h"
#include "control/stored_record.h"

namespace provost {
namespace {

constexpr const char* known_package_query =
    "SELECT record FROM known_packages WHERE tenant = $1 AND file_key = $2";

}  // namespace

PackagePlace::PackagePlace(std::string own_tenant, const PackageSource& source,
                           const PackageFile& file)
    : tenant(std::move(own_tenant)),
      key(sha256(join(std::vector{source.url, file.name, file.version, file.file}, "\n"))) {}

std::optional<KnownPackage> find_known_package(Database& database, const PackagePlace& place) {
  return find_record<KnownPackage>(database.read(), known_package_query, {place.tenant, place.key});
}

bool note_known_package(Database& database, const PackagePlace& place, const KnownPackage& known,
                        bool may_replace) {
  Transaction transaction = database.begin(Durability::deferred);
  const auto earlier =
      find_record<KnownPackage>(transaction, known_package_query, {place.tenant, place.key});
  if (earlier && !may_replace && earlier->file.digests != known.file.digests) {
    return false;
  }
  transaction.execute(
      "INSERT INTO known_packages (tenant, file_key, record) VALUES ($1, $2, $3) "
      "ON CONFLICT (tenant, file_key) DO UPDATE SET record = $3",
      {place.tenant, place.key, to_record(known)});
  transaction.commit();
  return true;
}

}  // namespace provost
