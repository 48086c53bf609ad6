#include "cli/terminal_codes.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace provost::cli {
namespace {

TEST(DetachKeys, AreHeldBackOnlyWhileTheyMayBeTheSequence) {
  DetachKeys keys;
  EXPECT_EQ(keys.filter("a\x10"), "a");
  EXPECT_EQ(keys.filter("x\x11\x10\x10"), "\x10x\x11\x10");
  EXPECT_FALSE(keys.were_typed());
  EXPECT_EQ(keys.filter("\x11rest"), "");
  EXPECT_TRUE(keys.were_typed());
}

TEST(DetachKeys, CanBeChosenOrSwitchedOff) {
  DetachKeys chosen("Ctrl-],x,x,y");
  EXPECT_EQ(chosen.filter("\x1dxx\x1dxxy"), "\x1dxx");
  EXPECT_TRUE(chosen.were_typed());
  DetachKeys none("none");
  EXPECT_EQ(none.filter("\x10\x11"), "\x10\x11");
  EXPECT_FALSE(none.were_typed());
  for (const std::string_view bad : {"ctrl-1", "alt-a", ",", "ab"}) {
    EXPECT_THROW(DetachKeys{bad}, Error);
  }
}

TEST(ScreenModes, UndoesWhatIsLeftSetHoweverTheOutputIsCut) {
  const std::string_view output =
      "a\x1b[?1049;1000h\x1b[1m\x1b[?25l\x1b[?2004h\x1b[?1000l\x1b[?7h\x1b[>1u\x1b[?2004l";
  for (std::size_t cut = 0; cut <= output.size(); ++cut) {
    ScreenModes modes;
    modes.observe(output.substr(0, cut));
    modes.observe(output.substr(cut));
    EXPECT_EQ(modes.undo(), "\x1b[<u\x1b[?1049l\x1b[?25h");
    EXPECT_EQ(modes.undo(), "");
  }
}

TEST(WithoutQueries, KeepsAllElse) {
  EXPECT_EQ(without_queries("a\x1b[6n\x1b[>c\x1b]11;?\a\x1b]10;?\x1b\\\x1b[?2026$pz"), "az");
  const std::string drawing = "\x1b[1;31mred\x1b]0;title\a\x1b[2 q\x1b(B\x1b[";
  EXPECT_EQ(without_queries(drawing), drawing);
}

}  // namespace
}  // namespace provost::cli
