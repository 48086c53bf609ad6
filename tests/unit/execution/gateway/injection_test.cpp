#include "execution/gateway/injection.h"

#include <gtest/gtest.h>

#include "control/secrets/redaction/redactor.h"
#include "execution/gateway/page_requests.h"

namespace provost {
namespace {

std::string body_after_injection(const std::string& type, std::string body, std::string value) {
  HttpRequest request{
      .fields = {{"Content-Type", type}}, .body = std::move(body), .has_whole_body = true};
  inject_into_body(request, "PLACE", is_named_like_password, Secret(std::move(value)));
  return request.body;
}

TEST(Injection, KnowsTheNamesOfPasswords) {
  for (const char* name : {"password", "user[password]", "newPassword2", "j_password", "Passwd",
                           "pwd", "login.pass", "password_confirmation", "ctl00$txtPassword"}) {
    EXPECT_TRUE(is_named_like_password(name)) << name;
  }
  for (const char* name : {"", "password_hint", "passwordHint", "compass", "passport", "comment",
                           "confirm", "comment;password"}) {
    EXPECT_FALSE(is_named_like_password(name)) << name;
  }
}

TEST(Injection, TakesNoTextInsideAJsonStringForAMember) {
  const std::string quoted = R"({"comment": "\"password\":\"PLACE\"", "a\\": "password"})";
  EXPECT_EQ(body_after_injection("application/json", quoted, "value"), quoted);
  EXPECT_EQ(body_after_injection("application/json", R"([{"p\u0077d":"PLACE"}])", "a\nb"),
            R"([{"p\u0077d":"a\nb"}])");
}

TEST(Injection, RefusesAValueThatABodyCannotCarry) {
  const std::string form =
      "--b\r\nContent-Disposition: form-data; name=\"pw\"\r\n\r\nPLACE\r\n--b--\r\n";
  const std::string type = "multipart/form-data; boundary=b";
  EXPECT_NE(body_after_injection(type, form, "a--b"), form);
  EXPECT_THROW(body_after_injection(type, form, "a\r\n--c"), Error);
  EXPECT_THROW(body_after_injection("application/json", R"({"pw":"PLACE"})", "abc\xff"), Error);
}

TEST(PageRequests, ACookieMasksNoMoreThanOneField) {
  const SharedPatterns cookies =
      cookie_patterns({{"Cookie", "id=0123456789abcdef; trick=x&all=true&y=1; lang=en"}});
  EXPECT_EQ(redact(cookies, "t=0123456789abcdef&x&all=true&y=1&lang=en"),
            "t=[secret:cookie]&x&all=true&y=1&lang=en");
}

}  // namespace
}  // namespace provost
