// The files of the web console. They hold no data, so anybody may have them. The page gets all else
// from the REST API with a bearer token. There is no cookie for another origin to make use of.
#pragma once

#include "api/door.h"

namespace provost {

class ConsoleDoor final : public Door {
 public:
  bool claims(const http::Head& head) const override;
  http::Handler admit(const http::Request& request) override;
};

}  // namespace provost
