// What drives a browser or a desktop from inside its environment. It has one thread, and the
// rights of a command.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/error.h"
#include "contract/screen_protocol.h"
#include "execution/channels/screen/viewing.h"

namespace provost {

// The one who asked.
class ScreenClient {
 public:
  virtual ~ScreenClient() = default;

  // Does nothing once it has left. Splits `text`, `problem` and `data` as frames need.
  virtual void send(ScreenFrame type, std::string_view payload) = 0;
  // Readable when it has left, as at a cancel.
  virtual int departure() const = 0;
};

class ScreenDriver {
 public:
  virtual ~ScreenDriver() = default;

  // Whether every step was done. If not, it has sent a `problem`, or throws one.
  virtual bool answer(const ScreenRequest& request, ScreenClient& client) = 0;

  // Between requests: when one of these is readable, attend() is called.
  virtual std::vector<int> watched() const = 0;
  virtual void attend() = 0;

  // For a person, between requests. The second returns what may be recorded of the gesture.
  virtual LiveView view() = 0;
  virtual std::string perform(const Gesture& gesture) = 0;

  // Takes the socket of a request that attaches a CDP client, unless it throws, and serves it
  // beside later requests.
  virtual void attach(Descriptor& /*socket*/, Duration /*timeout*/) {
    throw Error("only a browser takes CDP clients");
  }
  // The sockets of those that have left since the last call.
  virtual std::vector<Descriptor> take_detached() { return {}; }
};

}  // namespace provost
