#include "execution/channels/desktop/picture.h"

#include <gtest/gtest.h>

#include "execution/channels/desktop/recollection.h"

namespace provost::desktop {
namespace {

// Black, with these areas in turn made white or black again.
Picture picture_with(std::initializer_list<Area> areas, int size = 200) {
  std::string pixels(size * size * 4, '\0');
  for (const Area& area : areas) {
    for (int y = area.top; y < area.bottom; ++y) {
      for (int byte = area.left * 4; byte < area.right * 4; ++byte) {
        pixels[(y * size * 4) + byte] ^= '\xff';
      }
    }
  }
  return {size, pixels, {}};
}

TEST(Picture, TheDifferenceIsTheSmallestAreaWithAllChanges) {
  const Picture changed = picture_with({{50, 10, 60, 12}, {20, 30, 21, 31}, {150, 150, 160, 160}});
  EXPECT_EQ(difference(picture_with({}), changed, {-5, -5, 100, 100}), (Area{20, 10, 60, 31}));
  EXPECT_TRUE(difference(picture_with({}), changed, {60, 0, 150, 999}).empty());
  EXPECT_TRUE(difference(picture_with({}), changed, {300, 0, 400, 100}).empty());
}

TEST(Picture, ACaretIsNoChangeButALetterAndATickAre) {
  const Picture blank = picture_with({});
  const auto differs = [&](std::initializer_list<Area> areas) {
    return looks_different(blank, picture_with(areas), blank.whole());
  };
  EXPECT_FALSE(differs({{10, 10, 12, 30}}));
  EXPECT_FALSE(differs({{10, 10, 18, 26}}));
  EXPECT_TRUE(differs({{10, 10, 18, 26}, {12, 12, 16, 24}}));
  EXPECT_TRUE(differs({{10, 10, 20, 20}}));
  EXPECT_TRUE(looks_different(blank, picture_with({}, 100), {0, 0, 10, 10}));
}

TEST(Picture, ARingAroundWhatWasClickedIsNoEffect) {
  const Picture blank = picture_with({});
  const Picture ring = picture_with({{10, 10, 110, 40}, {12, 12, 108, 38}});
  EXPECT_FALSE(shows_effect(blank, ring, blank.whole(), {50, 25}));
  EXPECT_TRUE(shows_effect(blank, ring, blank.whole(), {50, 125}));
  EXPECT_TRUE(shows_effect(blank, picture_with({{10, 10, 110, 40}}), blank.whole(), {50, 25}));
}

TEST(Recollection, TheLastScreensAreKeptAndOneThatStaysKeepsItsId) {
  Recollection recollection;
  std::vector<std::string> ids;
  for (int number = 0; number < 65; ++number) {
    const Sight sight{.picture = picture_with({{0, 0, number, 1}})};
    ids.push_back(recollection.keep(sight));
    EXPECT_EQ(recollection.keep(sight), ids.back());
  }
  EXPECT_EQ(recollection.find(ids[0]), nullptr);
  EXPECT_NE(recollection.find(ids[1]), nullptr);
}

}  // namespace
}  // namespace provost::desktop
