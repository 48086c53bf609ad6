// Display :0: Xvfb, a window manager, and the driver's connection to them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "execution/channels/desktop/display_program.h"
#include "execution/channels/desktop/keyboard.h"
#include "execution/channels/desktop/scene.h"
#include "execution/channels/desktop/screen_watch.h"

namespace provost::desktop {

class Display {
 public:
  // Throws if a program is missing.
  Display();

  // Starts whatever has ended, connects if need be, and returns once all of it answers.
  void bring_up(const TimeAllowance& time);
  // Between requests. What ends again at once is left for the next request, which can say why.
  std::vector<int> watched() const;
  void attend();

  // After bring_up().
  Scene scene();
  Sight sight() { return {watch_->picture(), scene()}; }
  void resize(int width, int height);
  XConnection& connection() { return *connection_; }
  ScreenWatch& watch() { return *watch_; }
  Keyboard keyboard() { return {*connection_, lent_keys_}; }

 private:
  void forget_what_has_ended();
  void disconnect();
  void start_server(const TimeAllowance& time);
  void start_window_manager(const TimeAllowance& time);

  std::string server_path_;
  std::string window_manager_path_;
  std::optional<DisplayProgram> server_;
  std::optional<DisplayProgram> window_manager_;
  std::optional<XConnection> connection_;
  std::optional<ScreenWatch> watch_;
  LentKeys lent_keys_;
  int width_ = 1280;
  int height_ = 800;
  bool has_size_ = false;
  int generation_ = 0;  // goes up when the server has ended
  std::optional<Instant> revived_at_;
};

}  // namespace provost::desktop
