#include "control/packages/advisories.h"

#include <gtest/gtest.h>

#include "base/files.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

TEST(Advisories, ScoreVectorsOfCvss3) {
  EXPECT_EQ(cvss_score("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"), 9.8);
  EXPECT_EQ(cvss_score("CVSS:3.0/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N"), 6.1);
  EXPECT_EQ(cvss_score("CVSS:3.1/AV:L/AC:L/PR:L/UI:N/S:U/C:N/I:N/A:N"), 0);
  EXPECT_EQ(cvss_score("CVSS:3.1/AV:N/AC:"), std::nullopt);
  EXPECT_EQ(cvss_score("AV:N/AC:L/Au:N/C:P/I:P/A:P"), std::nullopt);
}

TEST(Advisories, TakeTheSeverityOfAnAlias) {
  const ScratchFolder folder;
  const std::string affected =
      R"("affected": [{"package": {"ecosystem": "Go", "name": "some"}, "versions": ["1"]}]})";
  write_file(folder / "osv",
             R"({"id": "A", )" + affected + "\n" + R"({"id": "C", )" + affected + "\n" +
                 R"({"id": "B", "aliases": ["A"], "database_specific": {"severity": "LOW"}, )" +
                 affected);
  const std::vector<Advisory> found = Advisories(folder / "osv").of({Ecosystem::go, "some", "1"});
  ASSERT_EQ(found.size(), 3);
  EXPECT_EQ(found[0].severity, Severity::low);
  EXPECT_EQ(found[2].severity, std::nullopt);
  EXPECT_EQ(distribution_in("ID=fedora\nVERSION_ID=40\n"), "");
}

TEST(Advisories, CoverTheirRangesAndVersions) {
  const ScratchFolder folder;
  write_file(folder.path() + "/osv.json", R"([{"id": "TEST-1", "affected": [{
    "package": {"ecosystem": "npm", "name": "some"}, "versions": ["9.0.0"],
    "ranges": [{"type": "GIT", "events": [{"introduced": "0"}]}, {"type": "SEMVER", "events": [
      {"introduced": "3.0.0"}, {"last_affected": "3.1.0"}, {"introduced": "1.0.0"}, {"fixed": "1.10.0"}
    ]}]}]}])");
  const Advisories advisories(folder.path() + "/osv.json");
  for (const char* version : {"1.0.0", "1.9.0", "1.10.0-rc.1", "3.0.0", "3.1.0", "9.0.0"}) {
    EXPECT_EQ(advisories.of({Ecosystem::npm, "some", version}).size(), 1) << version;
  }
  for (const char* version : {"0.9.0", "1.10.0", "2.0.0", "3.1.1"}) {
    EXPECT_TRUE(advisories.of({Ecosystem::npm, "some", version}).empty()) << version;
  }
}

}  // namespace
}  // namespace provost
