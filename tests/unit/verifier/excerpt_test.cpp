#include "verifier/excerpt.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/descriptor.h"
#include "base/text.h"
#include "verifier/error_lines.h"

namespace provost {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

OutputExcerpt excerpt_of(std::string_view output, std::size_t budget) {
  const Descriptor file(memfd_create("output", MFD_CLOEXEC));
  write_all(file.get(), output);
  return excerpt_output(file.get(), output.size(), budget);
}

std::string repeated(std::string_view part, std::size_t count) {
  std::string text;
  for (std::size_t index = 0; index < count; ++index) {
    text += part;
  }
  return text;
}

// Walks the output along the excerpt: what is shown must stand where the markers say it does.
bool is_faithful(const OutputExcerpt& excerpt, std::string_view output) {
  constexpr std::string_view marker_end = " bytes omitted ...]\n";
  std::string_view text = excerpt.text;
  std::uint64_t omitted = text.empty() ? output.size() : 0;
  std::size_t at = omitted;
  while (!text.empty() && at <= output.size()) {
    if (text.starts_with("\n[... ")) {
      const std::uint64_t count = std::stoull(std::string(text.substr(6, 20)));
      omitted += count;
      at += count;
      text.remove_prefix(text.find(marker_end) + marker_end.size());
    } else if (text.starts_with("\uFFFD") && output.substr(at).starts_with('\xFF')) {
      text.remove_prefix(3);
      ++at;
    } else if (output.substr(at).starts_with(text.front())) {
      text.remove_prefix(1);
      ++at;
    } else {
      return false;
    }
  }
  return at == output.size() && omitted == excerpt.omitted_bytes && excerpt.bytes == output.size();
}

TEST(Excerpt, IsTheExactTextWhenItFits) {
  const std::string output = "a\n\nb\r\nc é";
  EXPECT_EQ(excerpt_of(output, output.size()).text, output);
  EXPECT_EQ(excerpt_of(output, output.size()).omitted_bytes, 0U);
  EXPECT_GT(excerpt_of(output, output.size() - 1).omitted_bytes, 0U);
  EXPECT_EQ(excerpt_of("", 100).text, "");
  EXPECT_EQ(excerpt_of("a\xFFz", 100).text, "a\uFFFDz");
}

TEST(Excerpt, KeepsHeadErrorLinesAndTailAlsoWhenShrunk) {
  const std::string noise = repeated("compiling one more file\n", 60'000);
  const std::string output = "first\n" + noise + "not ok 7 - token expired\nTypeError: x\n" +
                             noise + "the link failed\n" + noise + "FAILED\n";
  const OutputExcerpt excerpt = excerpt_of(output, 6 * kibibyte);
  for (const OutputExcerpt& shown : {excerpt, shrink_excerpt(excerpt, 600)}) {
    EXPECT_THAT(shown.text, StartsWith("first\n"));
    EXPECT_THAT(shown.text, HasSubstr("...]\nnot ok 7 - token expired\nTypeError: x\n[..."));
    EXPECT_THAT(shown.text, HasSubstr("\nthe link failed\n"));
    EXPECT_THAT(shown.text, EndsWith("FAILED\n"));
    EXPECT_TRUE(is_faithful(shown, output));
  }
}

TEST(Excerpt, PrefersAFailureToLinesThatOnlyMentionErrors) {
  const std::string noise = repeated("passed: handles an error\n", 20'000);
  EXPECT_THAT(excerpt_of(noise + "FAILED test_login\n" + noise, 2000).text,
              HasSubstr("FAILED test_login"));
}

TEST(Excerpt, ScansOnlyBothEndsOfAHugeOutput) {
  const Descriptor file(memfd_create("output", MFD_CLOEXEC));
  const auto put = [&](std::uint64_t offset, std::string_view line) {
    lseek(file.get(), static_cast<off_t>(offset), SEEK_SET);
    write_all(file.get(), line);
  };
  put(excerpt_scan_window / 2, "\nFAILED early\n");
  put(gibibyte / 2, "\nFAILED midway\n");
  put(gibibyte - (excerpt_scan_window / 2), "\nFAILED late\n");
  put(gibibyte - 4, "end\n");
  const OutputExcerpt excerpt = excerpt_output(file.get(), gibibyte, 2000);
  EXPECT_THAT(excerpt.text, HasSubstr("FAILED early"));
  EXPECT_THAT(excerpt.text, Not(HasSubstr("FAILED midway")));
  EXPECT_THAT(excerpt.text, HasSubstr("FAILED late"));
  EXPECT_THAT(excerpt.text, EndsWith("end\n"));
  EXPECT_GE(excerpt.omitted_bytes, gibibyte - 2000);
}

TEST(Excerpt, FitsAnyBudgetAndNeverCutsACharacter) {
  const std::vector<std::string> words = {"\n",
                                          "x",
                                          "é",
                                          "😀",
                                          "\xFF",
                                          "FAILED",
                                          " error ",
                                          repeated("日本", 70),
                                          repeated("ok\n", 90)};
  EXPECT_TRUE(rc::check([&] {
    const std::string output = join(
        *rc::gen::scale(2, rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(words))),
        "");
    OutputExcerpt excerpt = excerpt_of(output, *rc::gen::inRange<std::size_t>(0, 4000));
    RC_ASSERT(is_faithful(excerpt, output));
    while (!excerpt.text.empty()) {
      const std::size_t budget = excerpt.text.size() * 3 / 4;
      RC_ASSERT(excerpt_of(output, budget).text.size() <= budget);
      excerpt = shrink_excerpt(excerpt, budget);
      RC_ASSERT(excerpt.text.size() <= budget);
      RC_ASSERT(is_utf8(excerpt.text));
      RC_ASSERT(is_faithful(excerpt, output));
    }
  }));
}

TEST(Excerpt, IsNotMisledByAMarkerThatTheCommandPrinted) {
  const std::string output =
      "start\n[... 999999999999 bytes omitted ...]\n" + std::string(50'000, 'x') + "end";
  const OutputExcerpt shrunk = shrink_excerpt(excerpt_of(output, 2000), 300);
  EXPECT_THAT(shrunk.text, StartsWith("start"));
  EXPECT_THAT(shrunk.text, EndsWith("end"));
  EXPECT_TRUE(is_faithful(shrunk, output));
}

std::string key_lines_of(std::string output, std::string errors = "") {
  return key_lines({.standard_output = {std::move(output)}, .standard_error = {std::move(errors)}});
}

TEST(KeyLines, AreTheFailuresOrElseTheLastLines) {
  EXPECT_EQ(key_lines_of("..F\n",
                         "FAIL: test_leap\nTraceback (most recent call last):\n  File x\n"
                         "AssertionError: 28 != 29\n\nRan 3 tests\n"),
            "FAIL: test_leap; AssertionError: 28 != 29");
  EXPECT_EQ(key_lines_of("\x1b[31mauth.test.js: token expired\x1b[0m\r\n"),
            "auth.test.js: token expired");
  EXPECT_EQ(key_lines_of("a\nb: not found\nc\nd\n"), "b: not found");
  EXPECT_EQ(key_lines_of("a\nb\nc\nd\a\n"), "b; c; d\\x07");
  EXPECT_EQ(key_lines_of(""), "");
}

}  // namespace
}  // namespace provost
