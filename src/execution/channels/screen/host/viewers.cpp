#include "execution/channels/screen/host/viewers.h"

#include <sys/epoll.h>

#include <algorithm>
#include <utility>

#include "base/codec.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::size_t most_viewers = 8;
constexpr std::size_t longest_gesture_text = 8 * kibibyte;

struct ViewerProblem {
  std::string problem;

  static void describe(auto& self, auto& field) { field("problem", self.problem); }
};

void tell_viewer(ClientSocket& socket, const auto& message) {
  socket.send(ScreenFrame::messages, to_json_text(message) + '\0');
}

Gesture read_gesture(const std::string& message) {
  using enum GestureKind;
  auto gesture = from_json_text<Gesture>(message, "the gesture", Keys::strict);
  gesture.pointer.validate();
  if (gesture.text.size() > longest_gesture_text) {
    throw Error("at most " + format_size(longest_gesture_text) + " can be typed at once");
  }
  const GestureKind kind = gesture.kind;
  if ((kind == move || kind == click || kind == drag || kind == scroll) && !gesture.pointer.at) {
    throw Error("`" + std::string(name_of(kind)) + "` needs a point, `at`");
  }
  return gesture;
}

void attempt_for_viewer(ClientSocket& socket, const auto& work) {
  try {
    work();
  } catch (const Error& error) {
    tell_viewer(socket, ViewerProblem{printable(error.what())});
  }
}

}  // namespace

Viewers::Viewers(ScreenDriver& driver)
    : driver_(driver), poller_(check_call(::epoll_create1(EPOLL_CLOEXEC), "prepare for viewers")) {}

void Viewers::add(Descriptor& socket, bool takes_over) {
  if (viewers_.size() >= most_viewers) {
    throw Error("a screen has at most " + count_of(most_viewers, "viewer"));
  }
  if (takes_over && is_taken_over()) {
    throw Error("somebody else has taken this screen over");
  }
  viewers_.emplace_back(std::move(socket), poller_.get(), takes_over)
      .socket.send(ScreenFrame::attached, {});
}

bool Viewers::is_taken_over() const {
  return std::ranges::any_of(viewers_, [](const Viewer& viewer) {
    return viewer.has_control && !viewer.socket.has_ended();
  });
}

std::vector<Descriptor> Viewers::attend() {
  std::vector<Descriptor> left;
  for (auto viewer = viewers_.begin(); viewer != viewers_.end();) {
    serve(*viewer);
    if (!viewer->socket.has_ended() || !viewer->socket.is_flushed()) {
      ++viewer;
      continue;
    }
    if (Descriptor socket = viewer->socket.release()) {
      left.push_back(std::move(socket));
    }
    viewer = viewers_.erase(viewer);
  }
  return left;
}

void Viewers::serve(Viewer& viewer) {
  // However many pictures were asked for, one is taken, so that steps get their turn.
  bool wants_picture = false;
  for (const std::string& message : viewer.socket.transfer()) {
    attempt_for_viewer(viewer.socket, [&] {
      const Gesture gesture = read_gesture(message);
      if (gesture.kind == GestureKind::look) {
        wants_picture = true;
      } else {
        obey(viewer, gesture);
      }
    });
  }
  if (wants_picture && !viewer.socket.has_ended()) {
    show(viewer);
  }
}

void Viewers::obey(Viewer& viewer, const Gesture& gesture) {
  if (!viewer.has_control) {
    throw Error("a watcher sends no input; take the screen over first");
  }
  if (!viewer.last_noted) {
    viewer.socket.send(ScreenFrame::acting, {});
  }
  // A run of keys counts once and a click has no place, since either could give a password away.
  const GestureKind kind =
      gesture.kind == GestureKind::press ? GestureKind::type_text : gesture.kind;
  const bool is_move = kind == GestureKind::move;
  const bool goes_on = viewer.last_noted == kind && kind == GestureKind::type_text;
  if (!is_move || !viewer.last_noted) {
    viewer.last_noted = kind;
  }
  const ClientCall call{std::string(name_of(kind)), driver_.perform(gesture)};
  if (!is_move && !goes_on) {
    viewer.socket.send(ScreenFrame::call, to_json_text(call, Emit::set_only));
  }
}

// It always answers, since the viewer asks again only then.
void Viewers::show(Viewer& viewer) {
  LiveView view;
  attempt_for_viewer(viewer.socket, [&] { view = driver_.view(); });
  const std::size_t hash = std::hash<std::string>()(view.picture);
  if (!view.picture.empty() && std::exchange(viewer.last_picture, hash) == hash) {
    view.picture.clear();
  }
  view.is_taken_over = is_taken_over();
  tell_viewer(viewer.socket, view);
}

}  // namespace provost
