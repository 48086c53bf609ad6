#include <gmock/gmock.h>

#include "insight/rollout/contents.h"
#include "insight/rollout/findings.h"
#include "insight/rollout/statistics.h"

namespace provost::rollout {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using Kind = ContentChange::Kind;

TEST(RolloutStatistics, ARiseNeedsSamplesAndSizeAndOrder) {
  const Tolerance usual{50, 250};
  const Samples quick{20, 22, 19, 25, 21, 23, 20, 24};
  const Samples slow{900, 910, 905, 920, 915, 902, 930, 908};
  EXPECT_TRUE(has_risen(quick, slow, usual));
  EXPECT_TRUE(has_risen({20, 22, 19, 25, 21, 23, 20, 5000}, slow, usual));
  EXPECT_FALSE(has_risen(slow, quick, usual));
  EXPECT_FALSE(has_risen({20, 22, 19, 25}, {900, 910, 905, 920}, usual));
  EXPECT_FALSE(has_risen(quick, {90, 91, 92, 93, 94, 95, 96, 97}, usual));
  EXPECT_FALSE(has_risen(slow, {1300, 1301, 1302, 1303, 1304, 1305}, usual));
  EXPECT_FALSE(
      has_risen({20, 21, 22, 23, 24, 950, 960, 970}, {19, 20, 21, 900, 910, 920, 930, 940}, usual));
  EXPECT_FALSE(has_risen({}, slow, usual));
}

TEST(RolloutStatistics, MoreFailuresNeedToBeUnlikelyAndMany) {
  // By chance, 1 in 3,432 and 1 in 924.
  EXPECT_TRUE(fails_more_often({{7, 0}, {7, 7}}, 20));
  EXPECT_FALSE(fails_more_often({{6, 0}, {6, 6}}, 20));
  EXPECT_FALSE(fails_more_often({{200, 0}, {4, 4}}, 20));
  EXPECT_FALSE(fails_more_often({{200, 0}, {200, 30}}, 20));
  EXPECT_TRUE(fails_more_often({{200, 0}, {200, 30}}, 10));
  EXPECT_FALSE(fails_more_often({{50, 50}, {50, 50}}, 0));
  EXPECT_FALSE(fails_more_often({}, 0));
}

ContentChange change_of(const char* first, const char* second, const char* third,
                        const char* last) {
  return compare_contents({Content::of(first), Content::of(last)},
                          {Content::of(second), Content::of(third)});
}

TEST(RolloutContents, WhatVariesOnTheBaselineIsNoDifference) {
  EXPECT_EQ(change_of("a\n", "a\n", "a\n", "a\n").kind, Kind::same);
  EXPECT_EQ(change_of("a\n1\n", "a\n2\n", "a\n2\n", "a\n3\n").kind, Kind::varies);
  EXPECT_EQ(change_of("a\n1\n", "b\n2\n", "b\n3\n", "a\n4\n").detail, "has `b` in place of `a`");
  EXPECT_EQ(change_of("a\nb\n", "b\na\n", "b\na\n", "a\nb\n").kind, Kind::differs);
  EXPECT_EQ(compare_contents({{"x"}, {"x"}}, {{"y"}, {"y"}}).kind, Kind::differs);
  EXPECT_EQ(compare_contents({{"w"}, {"x"}}, {{"y"}, {"z"}}).kind, Kind::varies);
  EXPECT_EQ(compare_contents({{"w"}, {"x"}}, {{}, {}}).detail, "is missing");
}

TEST(RolloutContents, TimesAndIdsAreMaskedAndVersionsAreNot) {
  EXPECT_EQ(without_times_and_ids("2026-01-31T09:30:00.25Z 3 passed in 0.12s (40 ms), v1.2.3 "
                                  "op_01a2cccfe7f09777a4907c5ce49d"),
            "<time> 3 passed in <duration> (<duration>), v1.2.3 <id>");
}

TEST(RolloutContents, WhatIsMissingIsNamed) {
  EXPECT_THAT(
      missing_in("/bin/sh: 1: jq: not found\r\n"
                 "bash: line 1: make: command not found\n"
                 "/usr/bin/env: ‘node’: No such file or directory\n"
                 "ModuleNotFoundError: No module named 'yaml'\n"
                 "Error: Cannot find module 'left-pad'\n"
                 "a.c:1:10: fatal error: zlib.h: No such file or directory\n"
                 "git: error while loading shared libraries: libz.so.1: cannot open shared "
                 "object file: No such file or directory\n"),
      ElementsAre(Key("header:zlib.h"), Key("library:libz.so.1"), Key("module:left-pad"),
                  Key("module:yaml"), Key("program:jq"), Key("program:make"), Key("program:node")));
  EXPECT_THAT(missing_in("the page was not found\ncat: a: No such file or directory\n"), IsEmpty());
}

TEST(RolloutFindings, AnAcceptedNameEndsAtAColon) {
  Findings findings({"host:a.test"});
  findings.fail(RolloutAspect::boundary, "host:a.test:443", "");
  EXPECT_FALSE(findings.has_failure());
  findings.fail(RolloutAspect::boundary, "host:a.test.example:443", "");
  EXPECT_TRUE(findings.has_failure());
}

}  // namespace
}  // namespace provost::rollout
