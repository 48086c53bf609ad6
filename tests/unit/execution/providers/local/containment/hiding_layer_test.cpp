#include "execution/providers/local/containment/hiding_layer.h"

#include <filesystem>

#include <gmock/gmock.h>

#include "support/scratch_folder.h"

namespace provost {
namespace {

TEST(HidingLayer, TakesOneWhiteoutForAFolderHoweverMuchItHolds) {
  const ScratchFolder base;
  for (int number = 0; number < 100; ++number) {
    base.write("secrets/" + std::to_string(number), "");
  }
  base.write("src/deep/key.pem", "");
  base.write("src/plain.c", "");
  const ScratchFolder layer;

  make_hiding_layer(layer.path(), base.path(), {"secrets/**", "*.pem", "absent"});

  std::vector<std::string> whiteouts;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(layer.path())) {
    if (entry.is_character_file()) {
      whiteouts.push_back(entry.path().lexically_relative(layer.path()));
    }
  }
  EXPECT_THAT(whiteouts, testing::UnorderedElementsAre("secrets", "src/deep/key.pem"));
}

}  // namespace
}  // namespace provost
