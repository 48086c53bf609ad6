#include <gmock/gmock.h>

#include "execution/channels/browser/masks.h"
#include "execution/channels/browser/request_log.h"
#include "execution/channels/browser/snapshot_text.h"

namespace provost::browser {
namespace {

using testing::ElementsAre;

TEST(BrowserMasks, HideAValueInEachFormAndWhereItIsCut) {
  Masks masks;
  masks.add_secret("pass \"word\"!");
  EXPECT_EQ(masks.apply("a pass \"word\"! b"), "a [hidden] b");
  EXPECT_EQ(masks.apply("?p=pass+%22word%22%21"), "?p=[hidden]");
  EXPECT_EQ(masks.apply("pass \"wor…"), "[hidden]…");
  EXPECT_EQ(masks.apply("pass \"wor"), "pass \"wor");
  EXPECT_EQ(masks.apply_to_lines(R"(text "a pass \"word\"!")"), R"(text "a [hidden]")");
}

TEST(BrowserMasks, HideCookiesOfEightBytesAlsoWhereTheyOverlap) {
  Masks masks;
  masks.set_cookies({"1234567", "abcdefgh", "efghijklmnop"});
  EXPECT_EQ(masks.apply("1234567 abcdefghijklmnop."), "1234567 [hidden].");
  masks.set_cookies({});
  EXPECT_EQ(masks.apply("abcdefgh"), "[hidden]");
  masks.set_cookies({});
  EXPECT_EQ(masks.apply("abcdefgh"), "abcdefgh");
}

TEST(BrowserMasks, LetNoCookieChangeWhatALineMeans) {
  Masks masks;
  masks.set_cookies({"[ref=e12]", "\" [disabled]", "aaaaaaa\\"});
  EXPECT_EQ(masks.apply_to_lines(R"(button "Go" [disabled] [ref=e12])"),
            R"(button "Go" [disabled] [ref=e12])");
  EXPECT_EQ(masks.apply_to_lines(R"(text "aaaaaaa\" [checked]")"), R"(text "[hidden] [checked]")");
}

TEST(BrowserTexts, AQuoteHoldsNoLineBreakAndNoReference) {
  EXPECT_EQ(in_quotes("a\"\n[ref=e1]\x1b\xc2\x85\xe2\x80\xa8é…"),
            "\"a\\\"\\n\\u005bref=e1]\\u001b\\u0085\\u2028é…\"");
}

TEST(BrowserTexts, ARequestsAddressLosesWhatMayBeSecret) {
  EXPECT_EQ(without_query_values("https://u:p@a.test/x@y?k=v&bare&e=#f"),
            "https://a.test/x@y?k=&&e=");
  EXPECT_EQ(without_query_values("https://a.test/x@y#f?k=v"), "https://a.test/x@y");
}

TEST(BrowserTexts, PagingGivesEachLineOnceWhateverTheBudget) {
  std::string lines;
  for (int number = 0; number < 300; ++number) {
    lines += "text \"" + std::string(number, 'x') + "\"\n";
  }
  for (const std::uint64_t budget : {0, 256, 1000, 100'000}) {
    std::string read;
    for (std::optional<std::uint64_t> offset = 0; offset;) {
      const SnapshotPart part = part_of_snapshot(lines, "", *offset, budget);
      EXPECT_TRUE(budget < 1000 || part.text.size() <= budget);
      read += part.text.substr(0, part.text.find("# cut"));
      offset = part.next_offset;
    }
    EXPECT_EQ(read, lines);
  }
}

TEST(BrowserTexts, ChangesCountEqualLinesAndNoticeANewOrder) {
  EXPECT_THAT(compare_snapshots("a\nb\nb\nc\n", "a\n  b\nd\nc\n").lines, ElementsAre("- b", "+ d"));
  EXPECT_FALSE(compare_snapshots("a\nb\n", "a\nb\n").is_any);
  EXPECT_TRUE(compare_snapshots("a\nb\n", "b\na\n").is_any);
  EXPECT_THAT(compare_snapshots("", "text \"" + std::string(400, 'x') + "\"\n").lines,
              ElementsAre(testing::EndsWith("x…\"")));
}

}  // namespace
}  // namespace provost::browser
