#include "execution/channels/desktop/display.h"

#include <array>

#include "base/error.h"
#include "contract/desktop_limits.h"
#include "execution/channels/desktop/resolution.h"
#include "execution/channels/desktop/windows.h"

namespace provost::desktop {
namespace {

// The first of them that is installed.
std::string require_program(std::initializer_list<const char*> names, std::string_view what) {
  for (const char* name : names) {
    if (const std::optional<std::string> path = find_on_path(name)) {
      return *path;
    }
  }
  throw Error(ErrorKind::unsupported,
              "a desktop needs " + std::string(what) +
                  ". On this machine, or in the environment's template: apt-get install xvfb "
                  "openbox");
}

[[noreturn]] void throw_not_started(const std::string& path,
                                    std::optional<DisplayProgram>& program) {
  const std::string how = program->has_ended() ? " ended as it started" : " did not start in time";
  const std::string words = program->last_words();
  program.reset();
  throw Error(path + how + (words.empty() ? "" : ": " + words));
}

}  // namespace

Display::Display()
    : server_path_(require_program({"Xvfb"}, "Xvfb")),
      window_manager_path_(require_program({"openbox", "xfwm4", "icewm", "jwm"},
                                           "a window manager: openbox, xfwm4, icewm or jwm")) {}

void Display::disconnect() {
  watch_.reset();
  connection_.reset();
}

void Display::forget_what_has_ended() {
  if (server_ && server_->has_ended()) {
    disconnect();
    window_manager_.reset();
    server_.reset();
    lent_keys_.clear();
    ++generation_;
  }
  if (window_manager_ && window_manager_->has_ended()) {
    window_manager_.reset();
  }
}

void Display::start_server(const TimeAllowance& time) {
  // Xvfb can make its screen smaller than it began, but not larger.
  const std::string screen = size_text({0, 0, widest_desktop, highest_desktop}) + "x24";
  Pipe ready = make_pipe();
  // Without -r, a key would repeat if its release came late. `-s 0` is for no screen saver.
  server_.emplace(
      std::vector<std::string>{server_path_, ":0", "-displayfd", "3", "-screen", "0", screen,
                               "-dpi", "96", "-nolisten", "tcp", "-noreset", "-r", "-s", "0"},
      ready.write_end.get());
  ready.write_end.close();
  has_size_ = false;
  // It writes its number and then a line break, and ends if it cannot.
  std::array<char, 1> letter{};
  while (letter[0] != '\n') {
    time.pause_until(time.last_wait_end(), ready.read_end.get());
    if (!wait_readable(ready.read_end.get(), Duration(0)) ||
        read_some(ready.read_end.get(), letter) == 0) {
      time.wait_for(time.after(Duration(500)), [&] { return server_->has_ended(); });
      throw_not_started(server_path_, server_);
    }
  }
}

void Display::start_window_manager(const TimeAllowance& time) {
  window_manager_.emplace(std::vector{window_manager_path_});
  bool answers = false;
  time.wait_for(time.last_wait_end(), [&] {
    answers = window_manager_answers(*connection_);
    return answers || window_manager_->has_ended();
  });
  if (!answers) {
    throw_not_started(window_manager_path_, window_manager_);
  }
}

void Display::bring_up(const TimeAllowance& time) {
  forget_what_has_ended();
  if (!server_) {
    start_server(time);
  }
  if (!watch_ || connection_->is_broken()) {
    disconnect();
    connection_.emplace(time.end());
    release_everything(*connection_);
    watch_.emplace(*connection_);
  }
  connection_->set_deadline(time.end());
  if (!has_size_) {
    resize(width_, height_);
    has_size_ = true;
  }
  // A command may have put another in its place.
  if (!window_manager_ && !has_window_manager(*connection_)) {
    start_window_manager(time);
  }
}

Scene Display::scene() {
  Scene read = read_scene(*connection_);
  read.generation = generation_;
  return read;
}

void Display::resize(int width, int height) {
  set_resolution(*connection_, width, height);
  width_ = width;
  height_ = height;
}

std::vector<int> Display::watched() const {
  std::vector<int> all = server_ ? server_->watched() : std::vector<int>();
  if (window_manager_) {
    const std::vector<int> more = window_manager_->watched();
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

void Display::attend() {
  bool has_one_ended = false;
  for (std::optional<DisplayProgram>* program : {&server_, &window_manager_}) {
    if (*program) {
      (*program)->last_words();
      has_one_ended = has_one_ended || (*program)->has_ended();
    }
  }
  if (!has_one_ended) {
    return;
  }
  // A window manager ends with its server, and may be the first that is seen to.
  const TimeAllowance time(std::chrono::seconds(30));
  time.wait_for(time.after(Duration(200)), [&] { return !server_ || server_->has_ended(); });
  forget_what_has_ended();
  if (revived_at_ && instant() - *revived_at_ < std::chrono::seconds(2)) {
    return;
  }
  try {
    bring_up(time);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next request tries again.
  }
  revived_at_ = instant();
}

}  // namespace provost::desktop
