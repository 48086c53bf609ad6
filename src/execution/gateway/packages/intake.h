// Brings in one file of a package. It is whole, verified, scanned and judged before an installer
// gets a byte of it.
#pragma once

#include "base/descriptor.h"
#include "execution/gateway/packages/registry.h"

namespace provost {

// Nothing of the package is handed over, and the installer is told why.
class PackageRefused : public Error {
 public:
  explicit PackageRefused(PackageObjection objection)
      : Error(ErrorKind::forbidden, objection.reason), rule(std::move(objection.rule)) {}

  std::string rule;
};

// The registry's answer was not 200.
class PackageMissing : public Error {
 public:
  explicit PackageMissing(int own_status)
      : Error("the registry answered " + std::to_string(own_status)), status(own_status) {}

  int status;
};

void require_no_objection(std::optional<PackageObjection> objection);

struct AdmittedFile {
  Descriptor bytes;
  FetchedPackage package;
};

// Throws either of the above, or what the client does.
AdmittedFile admit_package(GrantedRegistry& registry, const ListedFile& listed,
                           RegistryClient& client);

}  // namespace provost
