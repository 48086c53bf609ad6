#include "execution/providers/local/containment/accounts.h"

#include <gmock/gmock.h>

#include "support/error_from.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Account find(std::string_view user) {
  return find_account(user,
                      "\xef\xbb\xbfroot:x:0:0:root:/root:/bin/sh\r\n# web:x:1:1::/:\n\nbroken\n"
                      "web::1234:1235::/home/web\r\nlarge:x:70000:5::/:/bin/sh",
                      "root:x:0:\nstaff:x:50:other,web\r\nwebs:x:51:webs\nlarge:x:70000:web\n");
}

TEST(Accounts, FindsAUserByNameOrNumberWithItsGroups) {
  EXPECT_THAT(find(""), FieldsAre(0, 0, IsEmpty(), "root", "/root"));
  EXPECT_THAT(find("web"), FieldsAre(1234, 1235, ElementsAre(50), "web", "/home/web"));
  EXPECT_THAT(find("1234"), FieldsAre(1234, 1235, ElementsAre(50), "web", "/home/web"));
}

TEST(Accounts, ANamedGroupIsTheOnlyOne) {
  EXPECT_THAT(find("web:webs"), FieldsAre(1234, 51, IsEmpty(), "web", "/home/web"));
  EXPECT_THAT(find("web:9"), FieldsAre(1234, 9, IsEmpty(), "web", "/home/web"));
}

TEST(Accounts, NumbersAndRootNeedNoEntry) {
  EXPECT_THAT(find("65535"), FieldsAre(65535, 0, IsEmpty(), "", ""));
  EXPECT_THAT(find_account("root:root", "", ""), FieldsAre(0, 0, IsEmpty(), "root", ""));
}

TEST(Accounts, RefusesUnknownNamesAndIdsBeyondTheRange) {
  EXPECT_THAT(error_from([] { find("absent"); }), HasSubstr("no user `absent`"));
  EXPECT_THAT(error_from([] { find("-1"); }), HasSubstr("no user `-1`"));
  EXPECT_THAT(error_from([] { find("web:absent"); }), HasSubstr("no group `absent`"));
  for (const char* user : {"65536", "large", "web:large"}) {
    EXPECT_THAT(error_from([&] { find(user); }), HasSubstr("above 65535")) << user;
  }
}

}  // namespace
}  // namespace provost
