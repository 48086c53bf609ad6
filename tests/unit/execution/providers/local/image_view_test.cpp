#include "execution/providers/local/image_view.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <gmock/gmock.h>

#include "execution/providers/local/id_mapping.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::Optional;

class ImageViewTest : public testing::Test {
 protected:
  ImageViewTest() {
    for (const std::string layer : {"lower", "upper"}) {
      scratch_.write(layer + "/implied", "");
      make_folders(scratch_ / (layer + "/files"));
    }
  }

  ImageView view() const { return ImageView({scratch_ / "lower", scratch_ / "upper"}); }
  void link(const std::string& name, const std::string& target) const {
    ASSERT_EQ(symlink(target.c_str(), (scratch_ / name).c_str()), 0);
  }
  void make_opaque(const std::string& name) const {
    ASSERT_EQ(setxattr((scratch_ / name).c_str(), "user.overlay.opaque", "y", 1, 0), 0);
  }

  ScratchFolder scratch_;
};

TEST_F(ImageViewTest, UpperLayersCoverAndRemove) {
  for (const std::string name : {"kept", "changed", "gone", "emptied/old", "replaced/old"}) {
    scratch_.write("lower/files/etc/" + name, "lower");
  }
  for (const std::string name : {"changed", "emptied/new", "replaced"}) {
    scratch_.write("upper/files/etc/" + name, "upper");
  }
  ASSERT_EQ(mknod((scratch_ / "upper/files/etc/gone").c_str(), S_IFCHR, 0), 0);
  make_opaque("upper/files/etc/emptied");
  ImageView image = view();

  EXPECT_EQ(image.read("/etc/kept", 5), "lower");
  EXPECT_EQ(image.read("etc/changed", 5), "upper");
  EXPECT_EQ(image.read("/etc/emptied/new", 5), "upper");
  for (const char* path : {"/etc/gone", "/etc/emptied/old", "/etc/replaced/old", "/etc", "/"}) {
    EXPECT_EQ(image.read(path, 5), std::nullopt) << path;
  }
  EXPECT_EQ(image.read("/etc/kept", 4), std::nullopt);
}

TEST_F(ImageViewTest, SymlinksLeadAcrossLayersAndNeverOutside) {
  const std::string outside = scratch_.write("outside", "host");
  scratch_.write("lower/files/usr/lib/os-release", "image");
  link("lower/files/lib", "usr/lib");
  link("upper/files/release", "../../lib/./../lib/os-release");
  link("upper/files/absolute", outside);
  link("upper/files/relative", "../../outside");
  link("upper/files/loop", "/loop");
  ImageView image = view();

  EXPECT_EQ(image.read("/release", 9), "image");
  EXPECT_EQ(image.read("/absolute", 9), std::nullopt);
  EXPECT_EQ(image.resolve("/relative/more"), "/outside/more");
  EXPECT_THROW(image.resolve("/loop"), SystemError);
}

TEST_F(ImageViewTest, AnImpliedFolderHasTheModeOfTheLayerBelow) {
  for (const std::string name : {"lower/files/tmp", "lower/files/etc", "upper/files/tmp",
                                 "upper/files/etc", "upper/files/new"}) {
    make_folders(scratch_ / name);
  }
  ASSERT_EQ(chmod((scratch_ / "lower/files/tmp").c_str(), 01777), 0);
  scratch_.write("upper/implied", std::string_view("tmp\0etc\0new\0", 12));
  ImageView image = view();

  EXPECT_EQ(image.status("/tmp").value().st_mode, S_IFDIR | 01777);
  EXPECT_THAT(image.misstated_folders(), ElementsAre("/tmp"));
}

TEST_F(ImageViewTest, LeavesOutLayersThatCannotShow) {
  const std::string lower = scratch_ / "lower";
  const std::string upper = scratch_ / "upper";
  EXPECT_THAT(ImageView({lower, upper, lower}).layers(), ElementsAre(lower, upper));
  make_opaque("upper/files");
  EXPECT_THAT(view().layers(), ElementsAre(upper));
}

TEST(SubordinateRange, MustBeTheUsersOwnAndLargeEnough) {
  constexpr std::string_view file =
      "other:100000:65536\nme:200000:65535\nme:0:65536\nme:300000:65536\r\n7:400000:100000";
  EXPECT_THAT(find_subordinate_range(file, "me", 5), Optional(300'000U));
  EXPECT_THAT(find_subordinate_range(file, "", 7), Optional(400'000U));
  EXPECT_EQ(find_subordinate_range(file, "absent", 5), std::nullopt);
}

}  // namespace
}  // namespace provost
