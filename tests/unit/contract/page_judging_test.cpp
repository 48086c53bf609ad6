#include "contract/page_judging.h"

#include <gtest/gtest.h>

namespace provost {
namespace {

TEST(PageAddress, IsMatchedWholeOrByItsPath) {
  const std::string url = "https://shop.test/orders/17?tab=items#top";
  for (const char* pattern : {"https://shop.test/orders/17", "/orders/17", "/orders/*", "*/17",
                              "/orders/17?tab=*", "/orders/17?tab=items#top", "https://*/*"}) {
    EXPECT_TRUE(matches_address(pattern, url)) << pattern;
  }
  for (const char* pattern : {"/orders/1", "/orders", "/17", "http://*", "*items", "/orders/17?",
                              "https://shop.test", "/orders/17*17"}) {
    EXPECT_FALSE(matches_address(pattern, url)) << pattern;
  }
  EXPECT_TRUE(matches_address("https://shop.test", "https://shop.test/"));
}

TEST(PageAddress, HasEncodedTextAsData) {
  EXPECT_TRUE(matches_address("/a%2Ab", "http://h/a*b"));
  EXPECT_FALSE(matches_address("/a%2Ab", "http://h/axb"));
  EXPECT_TRUE(matches_address("/é b", "http://h/%C3%A9%20b"));
  EXPECT_TRUE(matches_address("/a%2Fb", "http://h/a%2fb"));
  EXPECT_FALSE(matches_address("/a%2Fb", "http://h/a/b"));
  EXPECT_TRUE(matches_address("/100%", "http://h/100%"));
}

TEST(PageFinding, CannotCountBeyondWhatItLists) {
  const PageConditions none_disabled{
      .element = ElementCondition{.element = {.role = "link"}, .count = 0, .enabled = false}};
  PageFinding finding;
  finding.elements.resize(most_found_elements - 1);
  EXPECT_FALSE(find_unmet(none_disabled, finding));
  finding.elements.resize(most_found_elements);
  EXPECT_TRUE(find_unmet(none_disabled, finding));
}

TEST(PageFinding, HasNoResponseWhileTheRequestIsUnderWay) {
  const PageConditions saved{.response = ResponseCondition{"POST", "/orders"}};
  PageFinding finding{.requests = {{"POST", "http://h/orders?id="}}};
  EXPECT_EQ(find_unmet(saved, finding),
            "POST http://h/orders?id= has no answer yet, not 200 to 399");
  finding.requests.front().status = 303;
  EXPECT_FALSE(find_unmet(saved, finding));
  finding.requests.front().status = 400;
  EXPECT_TRUE(find_unmet(saved, finding));
}

}  // namespace
}  // namespace provost
