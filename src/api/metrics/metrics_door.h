// `/metrics`. Besides the usual tokens, it takes one that is good for nothing else.
#pragma once

#include "api/door.h"

namespace provost {

class Administration;
class Reports;

class MetricsDoor final : public Door {
 public:
  MetricsDoor(Reports& reports, Administration& administration)
      : reports_(reports), administration_(administration) {}

  bool claims(const http::Head& head) const override;
  http::Handler admit(const http::Request& request) override;

 private:
  Reports& reports_;
  Administration& administration_;
};

}  // namespace provost
