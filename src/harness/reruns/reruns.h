// Running recorded operations again: retries and replays.
#pragma once

namespace provost {

class Harness;
struct Services;

class Reruns {
 public:
  Reruns(Services& services, Harness& harness) : services_(services), harness_(harness) {}

 private:
  Services& services_;
  Harness& harness_;
};

}  // namespace provost
