// The people who watch a driver's screen, and the one who has taken it over. They are served
// between steps. Pictures are sent only when asked for, and nothing that is typed is told to the
// daemon.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "execution/channels/screen/driver.h"
#include "execution/channels/screen/host/client_socket.h"

namespace provost {

class Viewers {
 public:
  explicit Viewers(ScreenDriver& driver);

  // Takes the socket, unless it throws.
  void add(Descriptor& socket, bool takes_over);
  bool is_taken_over() const;

  // When it is readable, call attend().
  int descriptor() const { return poller_.get(); }
  // Returns the sockets of those that have left.
  std::vector<Descriptor> attend();

 private:
  struct Viewer {
    Viewer(Descriptor own, int poller, bool takes_over)
        : socket(std::move(own), poller), has_control(takes_over) {}

    ClientSocket socket;
    bool has_control;
    std::size_t last_picture = 0;  // its hash
    std::optional<GestureKind> last_noted;
  };

  void serve(Viewer& viewer);
  void obey(Viewer& viewer, const Gesture& gesture);
  void show(Viewer& viewer);

  ScreenDriver& driver_;
  Descriptor poller_;
  std::list<Viewer> viewers_;
};

}  // namespace provost
