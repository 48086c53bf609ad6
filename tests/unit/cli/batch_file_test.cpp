#include "cli/batch_file.h"

#include <gmock/gmock.h>

#include "support/error_from.h"

namespace provost::cli {
namespace {

using testing::HasSubstr;

Descriptor file_with(std::string_view text) {
  Descriptor file = make_scratch_file();
  write_all(file.get(), text);
  return file;
}

TEST(TextLines, TakesALineAtTheLimitAndRefusesALongerOne) {
  const std::string longest(100'000, 'a');
  const Descriptor file = file_with("\n" + longest + "\n" + longest + "b");
  TextLines reader(file.get(), longest.size());
  EXPECT_EQ(reader.next(), longest);
  EXPECT_THAT(error_from([&] { reader.next(); }, ErrorKind::too_large), HasSubstr("line 3"));
}

TEST(TextLines, JoinsASurrogatePairThatABlockCuts) {
  std::string text = "\xFF\xFE";
  for (int count = 0; count < 20'000; ++count) {
    text += std::string_view("\x3D\xD8\x00\xDE", 4);
  }
  const Descriptor file = file_with(text);
  TextLines reader(file.get(), 100'000);
  EXPECT_EQ(reader.next().value().size(), 80'000U);
  EXPECT_EQ(reader.next(), std::nullopt);
}

TEST(BatchFile, OneProposalIsNoBatchHoweverItIsLaidOut) {
  EXPECT_TRUE(looks_like_batch(file_with("{}\r\n\r\n{}").get()));
  EXPECT_FALSE(looks_like_batch(file_with("{}\n\n").get()));
  EXPECT_FALSE(looks_like_batch(file_with("{\n\"action\":\n{}}\n").get()));
  EXPECT_FALSE(looks_like_batch(file_with("action:\n  {type: exec}\n").get()));
}

}  // namespace
}  // namespace provost::cli
