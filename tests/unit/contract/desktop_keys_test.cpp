#include "contract/desktop_keys.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace provost {
namespace {

using testing::ElementsAre;

TEST(DesktopKeys, EachSpellingOfAChordGivesTheSameKeys) {
  for (const char* chord : {"Control+Shift+PageDown", "ctrl+shift+Next", "CTRL+SHIFT+PAGEDOWN",
                            "Control_L+ShiftLeft+Page_Down"}) {
    EXPECT_THAT(symbols_of_chord(chord), ElementsAre(0xffe3, 0xffe1, 0xff56)) << chord;
  }
}

TEST(DesktopKeys, ACapitalIsShiftedOnlyByItself) {
  EXPECT_THAT(symbols_of_chord("A"), ElementsAre('A'));
  EXPECT_THAT(symbols_of_chord("Control+A"), ElementsAre(0xffe3, 'a'));
}

TEST(DesktopKeys, PlusIsAKeyToo) {
  EXPECT_THAT(symbols_of_chord("+"), ElementsAre('+'));
  EXPECT_THAT(symbols_of_chord("Control++"), ElementsAre(0xffe3, '+'));
}

TEST(DesktopKeys, WhatIsNoKeyIsRefused) {
  EXPECT_THAT(symbols_of_chord("F24"), ElementsAre(0xffd5));
  for (const char* chord :
       {"", "Control+", "F25", "F0", "hello", "Ud800", "a+b+c+d+e+f+g", "\xff"}) {
    EXPECT_THROW(symbols_of_chord(chord), Error) << chord;
  }
}

TEST(DesktopKeys, TextHasOneSymbolForEachCharacter) {
  EXPECT_THAT(symbols_of_text("aé€😀\r\n\t"),
              ElementsAre('a', 0xe9, 0x10020ac, 0x101f600, 0xff0d, 0xff09));
}

}  // namespace
}  // namespace provost
