// Retention and garbage collection.
#pragma once

namespace provost {

class Harness;
struct Services;

class Housekeeping {
 public:
  Housekeeping(Services& services, Harness& harness) : services_(services), harness_(harness) {}

 private:
  Services& services_;
  Harness& harness_;
};

}  // namespace provost
