// Lists of packages, in CycloneDX 1.5.
#pragma once

#include <vector>

#include "base/json.h"
#include "contract/package.h"

namespace provost {

struct BillTerms {
  std::string subject;      // what has fetched or holds them; may be empty
  std::string system_type;  // in place of `deb`, for those of apt: `apk`
};

// The same packages give the same document. A hash or an origin that is empty is left out.
json::value bill_of_materials(const std::vector<FetchedPackage>& packages, const BillTerms& terms);

}  // namespace provost
