#include "control/packages/package_cache.h"

#include <gtest/gtest.h>

#include "base/files.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

TEST(PackageCache, StaysWithinItsCapacityAndLeavesNoDraft) {
  const ScratchFolder folder;
  PackageCache cache(folder.path());
  const auto add = [&](char letter, std::size_t size) {
    IncomingPackage incoming = cache.begin();
    incoming.write(std::string(size, letter));
    std::string hash = incoming.finish().at("sha256");
    EXPECT_EQ(read_at(cache.keep(incoming, 1000).get(), 0, size).size(), size);
    return hash;
  };
  const std::string first = add('a', 500);
  const std::string second = add('b', 500);
  EXPECT_TRUE(cache.has(first) && cache.open(second));
  const std::string too_large = add('c', 2000);
  EXPECT_FALSE(cache.has(first) || cache.has(too_large));

  cache.begin().write("never finished");
  EXPECT_TRUE(list_folder(open_folder(folder.path() + "/incoming").get()).empty());
}

}  // namespace
}  // namespace provost
