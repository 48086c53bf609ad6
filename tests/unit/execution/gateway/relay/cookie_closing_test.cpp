#include "execution/gateway/relay/cookie_closing.h"

#include <gtest/gtest.h>

namespace provost {
namespace {

std::string closed(const std::string& name, const std::string& value) {
  http::Fields reply{{name, value}};
  close_cookies(reply);
  return reply.front().value;
}

TEST(CookieClosing, MarksACookieBeforeItsOtherAttributes) {
  EXPECT_EQ(closed("set-cookie", "a=1"), "a=1; HttpOnly=provost");
  EXPECT_EQ(closed("Set-Cookie", "a=1; Path=/"), "a=1; HttpOnly=provost; Path=/");
  EXPECT_EQ(closed("Set-Cookie", "HttpOnly"), "HttpOnly; HttpOnly=provost");
  EXPECT_EQ(closed("Set-Cookie", "a=1; Path=/HttpOnly"), "a=1; HttpOnly=provost; Path=/HttpOnly");
}

TEST(CookieClosing, LeavesAClosedCookieAndOtherFieldsAlone) {
  EXPECT_EQ(closed("Set-Cookie", "a=1; Path=/;\thttponly "), "a=1; Path=/;\thttponly ");
  EXPECT_EQ(closed("Cookie", "a=1"), "a=1");
}

}  // namespace
}  // namespace provost
