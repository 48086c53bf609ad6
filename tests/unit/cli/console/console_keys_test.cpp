#include "cli/console/console_keys.h"

#include <gtest/gtest.h>

namespace provost::cli {
namespace {

TEST(ConsoleKeys, ACodeBuysOneKeyAndIsNone) {
  ConsoleKeys keys;
  const ConsoleKeys::Instant start;
  const std::string code = keys.make_code(start);
  EXPECT_FALSE(keys.accepts(code));
  const std::string key = keys.redeem(code, start).value_or("");
  EXPECT_TRUE(keys.accepts(key));
  EXPECT_FALSE(keys.redeem(code, start));
  EXPECT_FALSE(keys.redeem(key, start));
  EXPECT_FALSE(keys.accepts(""));
  keys.forget(key);
  EXPECT_FALSE(keys.accepts(key));
}

TEST(ConsoleKeys, ACodeExpires) {
  ConsoleKeys keys;
  const ConsoleKeys::Instant start;
  const ConsoleKeys::Instant end = start + ConsoleKeys::code_lifetime;
  EXPECT_TRUE(keys.redeem(keys.make_code(start), end - std::chrono::milliseconds(1)));
  EXPECT_FALSE(keys.redeem(keys.make_code(start), end));
}

}  // namespace
}  // namespace provost::cli
