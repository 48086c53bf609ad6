// The E2B API: that of its cloud, and that of the agent inside its sandboxes.
#pragma once

#include <vector>

#include "api/door.h"
#include "api/e2b/route.h"

namespace provost::e2b {

class E2bDoor final : public Door {
 public:
  explicit E2bDoor(Backend backend);

  // By the first segment of the path.
  bool claims(const http::Head& head) const override;
  bool streams_body(const http::Head& head) const override;
  http::Handler admit(const http::Request& request) override;

 private:
  Backend backend_;
  std::vector<Route> routes_;
};

}  // namespace provost::e2b
