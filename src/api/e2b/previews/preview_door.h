// Requests for a port of a sandbox. It must be the first door, so that nothing at a sandbox's host
// name is served by another.
#pragma once

#include "api/door.h"

namespace provost::e2b {

class Previews;

class PreviewDoor final : public Door {
 public:
  // `api` gets what is for the ports of E2B's agent and interpreter.
  PreviewDoor(Previews& previews, Door& api) : previews_(previews), api_(api) {}

  bool claims(const http::Head& head) const override;
  bool streams_body(const http::Head& head) const override;
  http::Handler admit(const http::Request& request) override;

 private:
  Previews& previews_;
  Door& api_;
};

}  // namespace provost::e2b
