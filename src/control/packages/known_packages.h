// The bytes that a tenant has first got for each version of a package. They are the only way from a
// name to the cache, and they outlast it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/packages/package_judge.h"
#include "store/database.h"

namespace provost {

struct KnownPackage {
  PackageFile file;
  std::string scanned_under;  // the scanner's edition
  std::vector<std::string> signatures;

  static void describe(auto& self, auto& field) {
    field("file", self.file);
    field("scanned_under", self.scanned_under);
    field("signatures", self.signatures);
  }
};

struct PackagePlace {
  std::string tenant;
  std::string key;

  PackagePlace(std::string own_tenant, const PackageSource& source, const PackageFile& file);
};

std::optional<KnownPackage> find_known_package(Database& database, const PackagePlace& place);
// False, and nothing changes, if other bytes are known there and it `may_replace` none.
bool note_known_package(Database& database, const PackagePlace& place, const KnownPackage& known,
                        bool may_replace);

}  // namespace provost
