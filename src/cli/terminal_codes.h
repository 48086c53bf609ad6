// The few keys and control sequences that the CLI must understand to lend out a terminal.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace provost::cli {

// Finds the keys that detach in what is typed.
class DetachKeys {
 public:
  static constexpr std::string_view usual = "ctrl-p,ctrl-q";

  // Characters and names like ctrl-a, with commas between them; or `none`. Throws `invalid`.
  explicit DetachKeys(std::string_view text);
  DetachKeys() : DetachKeys(usual) {}

  // What to pass on. Keys that may start the sequence are held back until the next ones come.
  std::string filter(std::string_view typed);
  bool were_typed() const { return !sequence_.empty() && held_ == sequence_; }

 private:
  std::string sequence_;
  std::string held_;
};

// Follows the modes that a program sets, such as the alternate screen and mouse reports. One that
// is detached from or killed cannot undo them itself.
class ScreenModes {
 public:
  void observe(std::string_view output);
  // Returns what puts the terminal back, and forgets it.
  std::string undo();

 private:
  void note(std::string_view parameters, char command);

  std::string unfinished_;  // the start of a sequence that the last output ended with
  std::set<std::string> changed_;
  bool has_keyboard_mode_ = false;
};

// For output that is shown again: the answers to its old questions would be taken for typing.
std::string without_queries(std::string_view output);

}  // namespace provost::cli
