// Text, and what is read from it: globs, units, times, encodings and keys.

#include "base/text.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/encoding.h"
#include "base/glob.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/numbers.h"
#include "base/signing.h"
#include "base/units.h"
#include "support/error_from.h"

namespace provost {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Text, KnowsUtf8) {
  EXPECT_TRUE(is_utf8("aé€😀\xF4\x8F\xBF\xBF"));
  for (const char* bytes :
       {"\x80", "\xC0\xAF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_FALSE(is_utf8(bytes)) << printable(bytes);
  }
  EXPECT_EQ(to_utf8("é\xFF"), "é\uFFFD");
}

TEST(Text, IsCutBetweenCharacters) {
  EXPECT_EQ(abbreviate("abcdef", 6), "abcdef");
  EXPECT_EQ(abbreviate("abcdef", 5), "ab…");
  EXPECT_TRUE(rc::check([](const std::string& bytes, std::uint8_t size) {
    const std::string text = to_utf8(bytes) + "😀";
    for (const std::string_view part : {utf8_prefix(text, size), utf8_suffix(text, size)}) {
      RC_ASSERT(is_utf8(part));
      RC_ASSERT(part.size() <= size);
      RC_ASSERT(part.size() + 3 >= std::min<std::size_t>(size, text.size()));
    }
  }));
}

TEST(Text, IsMadeSafeForTerminalsAndShells) {
  EXPECT_EQ(printable("é\x1b[2J\n\xC2\x9B\xFF"), R"(é\x1b[2J\x0a\xc2\x9b\xff)");
  EXPECT_EQ(shell_words(std::vector<std::string>{"a", "", "b c", "d'e", "$f"}),
            R"(a '' 'b c' 'd'\''e' '$f')");
  EXPECT_THAT(split("/a//b/", '/'), ElementsAre("a", "b"));
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
}

TEST(Text, NamesValuesAndCountsInMessages) {
  EXPECT_EQ(in_backticks("a\n"), R"(`a\x0a`)");
  EXPECT_TRUE(rc::check([](const std::string& bytes, std::uint8_t extra) {
    const std::size_t size = 3 + (extra % 20);
    RC_ASSERT(in_backticks(bytes, size) == "`" + abbreviate(printable(bytes), size) + "`");
  }));
  EXPECT_EQ(count_of(1, "check"), "1 check");
  EXPECT_EQ(count_of(0, "check"), "0 checks");
}

TEST(Numbers, AreReadWholeOrNotAtAll) {
  EXPECT_EQ(parse_number<std::uint16_t>("65535"), 65535);
  EXPECT_EQ(parse_number<double>("0.5"), 0.5);
  for (const char* text : {"65536", "", "-1", " 1", "1x"}) {
    EXPECT_EQ(parse_number<std::uint16_t>(text), std::nullopt) << text;
  }
}

TEST(Glob, ReadsPatternsAsGitignoreDoes) {
  struct Case {
    const char* pattern;
    const char* match;
    const char* mismatch;
  };
  for (const Case& sample : std::vector<Case>{{"src/**", "src/a/b.c", "src"},
                                              {"src/**", "src/.hidden", "lib/src/a.c"},
                                              {"*.log", "a/b/x.log", "x.logs"},
                                              {"/*.log", "x.log", "a/x.log"},
                                              {"./a", "a/b", "b/a"},
                                              {"build/", "x/build/out", "builder"},
                                              {"a/**/z", "a/z", "a/b/zz"},
                                              {"a/*/z", "a/b/z", "a/b/c/z"},
                                              {"t[0-9]?.c", "t1x.c", "tax.c"}}) {
    EXPECT_TRUE(Glob(sample.pattern).matches(sample.match)) << sample.pattern;
    EXPECT_FALSE(Glob(sample.pattern).matches(sample.mismatch)) << sample.pattern;
  }
  EXPECT_TRUE(Glob("src", Glob::PlainName::at_top).matches("src/a.c"));
  EXPECT_FALSE(Glob("src", Glob::PlainName::at_top).matches("tests/src/a.c"));
  EXPECT_TRUE(Glob(Glob::literal("a[1]*\\")).matches("a[1]*\\"));
  EXPECT_FALSE(Glob(Glob::literal("a*")).matches("ab"));
}

TEST(Glob, TellsAWalkWhatToSkip) {
  EXPECT_TRUE(Glob("a/b/*.c").may_match_below("a"));
  EXPECT_FALSE(Glob("a/b/*.c").may_match_below("x"));
  EXPECT_TRUE(Glob("a/**").matches_all_below("a"));
  EXPECT_FALSE(Glob("a/*.c").matches_all_below("a"));
}

TEST(Glob, RefusesWhatIsNoPatternAndDoesNotBacktrack) {
  EXPECT_TRUE(Glob(std::string(1024, 'a')).matches(std::string(1024, 'a')));
  for (const std::string& pattern :
       {std::string(), std::string("a/../b"), std::string(1025, 'a')}) {
    EXPECT_THAT(error_from([&] { return Glob(pattern); }), HasSubstr("is not a pattern"));
  }
  const std::string path = join(std::vector<std::string>(200, "a"), "/");
  EXPECT_FALSE(Glob(join(std::vector<std::string>(100, "**/a"), "/") + "/b").matches(path));
  EXPECT_FALSE(
      Glob(join(std::vector<std::string>(100, "*a"), "") + "b").matches(std::string(250, 'a')));
}

TEST(Units, ReadAndWriteDurations) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(parse_duration("30"), 30s);
  EXPECT_EQ(format_duration(90s), "90s");
  for (const char* text : {"", "-1s", "1x", "s", "1m30", "1e9s", "99999999999999999999d"}) {
    EXPECT_THAT(error_from([&] { parse_duration(text); }), HasSubstr("not a duration")) << text;
  }
  EXPECT_TRUE(rc::check([](std::uint32_t count) {
    RC_ASSERT(parse_duration(format_duration(Duration(count))).count() == count);
  }));
}

TEST(Units, ReadAndWriteSizes) {
  EXPECT_EQ(parse_size("512M"), 512 * mebibyte);
  EXPECT_EQ(parse_size("2GiB"), 2 * gibibyte);
  EXPECT_EQ(parse_size("1.5 kb"), 1536U);
  EXPECT_EQ(format_size(1536), "1.5 KiB");
  EXPECT_EQ(format_size(0), "0 B");
  for (const char* text : {"", "-1", "1X", "1M1", "inf", "99999999T"}) {
    EXPECT_THAT(error_from([&] { parse_size(text); }), HasSubstr("not a size")) << text;
  }
}

TEST(Time, HasAFixedWidthForm) {
  const Time time = Time(1'769'851'800s) + 250us;
  EXPECT_EQ(format_time(time), "2026-01-31T09:30:00.000250Z");
  EXPECT_EQ(parse_time("2026-01-31T09:30:00.00025Z"), time);
  EXPECT_EQ(parse_time("2026-01-31T09:30:00Z"), time - 250us);
  EXPECT_EQ(parse_time("2026-01-31T09:30:00"), std::nullopt);
}

TEST(Encoding, FollowsTheStandards) {
  EXPECT_EQ(to_base64("fo\xFB\xFF"), "Zm/7/w==");
  EXPECT_EQ(to_base64url("fo\xFB\xFF"), "Zm_7_w");
  EXPECT_EQ(from_base64("Zm/7/w=="), "fo\xFB\xFF");
  EXPECT_EQ(from_base64("Zm/7/w"), std::nullopt);
  EXPECT_EQ(from_base64url("Zm/7/w"), std::nullopt);
  EXPECT_EQ(sha256("abc"),
            "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_THAT(new_id("op"), testing::MatchesRegex("op_[0-9a-f]{28}"));
}

TEST(Signing, MatchesTheVectorsOfRfc8037) {
  const SigningKey key(from_base64url("nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A").value_or(""));
  EXPECT_EQ(to_base64url(key.public_key().raw()), "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo");
  EXPECT_EQ(key.public_key().id(), "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k");
  const std::string message = "eyJhbGciOiJFZERTQSJ9.RXhhbXBsZSBvZiBFZDI1NTE5IHNpZ25pbmc";
  const std::string signature = key.sign(message);
  EXPECT_EQ(
      to_base64url(signature),
      "hgyY0il_MGCjP0JzlnLWG1PPOt7-09PGcvMg3AIbQR6dWbhijcNR4ki4iylGjg5BhVsPt9g7sVvpAr_MuM0KAg");
  EXPECT_TRUE(key.public_key().verifies(message, signature));
  EXPECT_FALSE(key.public_key().verifies(message + "x", signature));
  EXPECT_FALSE(key.public_key().verifies(message, signature.substr(1)));
}

TEST(Signing, ReadsKeysAsJwksJwkAndPem) {
  const std::vector<PublicKey> keys = parse_public_keys(
      R"({"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"})", "key");
  const std::string pem =
      "-----BEGIN PUBLIC "
      "KEY-----\r\nMCowBQYDK2VwAyEA11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=\r\n"
      "-----END PUBLIC KEY-----\r\n";
  EXPECT_EQ(parse_public_keys(pem, "key").at(0).id(), keys.at(0).id());
  EXPECT_EQ(parse_public_keys(to_jwks(keys), "key").at(0).id(), keys.at(0).id());
  EXPECT_THAT(error_from([] { parse_public_keys(R"({"kty":"RSA"})", "key"); }),
              HasSubstr("expected an Ed25519 public key"));
}

}  // namespace
}  // namespace provost
