// Templates: the systems that environments start from.
#pragma once

namespace provost {

class Harness;
struct Services;

class Templates {
 public:
  Templates(Services& services, Harness& harness) : services_(services), harness_(harness) {}

 private:
  Services& services_;
  Harness& harness_;
};

}  // namespace provost
