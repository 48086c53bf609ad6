#include "base/version.h"

namespace provost {

std::string_view version() {
  return PROVOST_VERSION;
}

}  // namespace provost
