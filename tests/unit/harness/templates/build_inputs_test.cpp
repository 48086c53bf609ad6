#include "harness/templates/build_inputs.h"

#include <filesystem>
#include <set>

#include <gmock/gmock.h>

#include "base/files.h"
#include "support/error_from.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(BuildInputs, ExpandVariablesOnce) {
  const auto expand = [](std::string_view text) {
    return expand_variables(text, {{"A", "$B"}, {"B", "b"}});
  };
  EXPECT_EQ(expand("$A:${B}c:$Bc:$$B:$-$"), "$B:bc::$B:$-$");
  EXPECT_THAT(error_from([&] { expand("${A:-a}"); }), HasSubstr("`${` must be followed"));
}

TEST(BuildInputs, HashAllThatACopyKeepsAndNoTimes) {
  const ScratchFolder folder;
  const auto hash = [&] { return hash_tree(folder / "tree", [] {}); };
  make_folders(folder / "tree/sub");
  write_file(folder / "tree/a", "one");
  std::set<std::string> seen{hash()};
  const auto is_new = [&] { return seen.insert(hash()).second; };

  fs::last_write_time(folder / "tree/a", fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_FALSE(is_new());
  write_file(folder / "tree/a", "two");
  EXPECT_TRUE(is_new());
  fs::permissions(folder / "tree/a", fs::perms::owner_all);
  EXPECT_TRUE(is_new());
  fs::rename(folder / "tree/a", folder / "tree/sub/a");
  EXPECT_TRUE(is_new());
  fs::create_symlink("..", folder / "tree/link");
  EXPECT_TRUE(is_new());

  ASSERT_EQ(mkfifo((folder / "tree/pipe").c_str(), 0600), 0);
  EXPECT_THAT(error_from(hash), HasSubstr("a pipe"));
}

}  // namespace
}  // namespace provost
