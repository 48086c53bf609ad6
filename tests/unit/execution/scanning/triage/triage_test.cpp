#include <gmock/gmock.h>

#include "execution/scanning/triage/packing.h"
#include "execution/scanning/triage/token_shapes.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::set<std::string> shapes_in(std::string_view text) {
  TokenShapeSearch search;
  search.feed(text);
  return search.found();
}

// In parts, so that this file has no token's shape itself.
TEST(TokenShapes, EachKindIsFoundWholeAndNotCutShort) {
  const auto letters = [](std::size_t count) { return std::string(count, 'Q'); };
  const std::vector<std::pair<std::string, std::string>> samples{
      {"anthropic_key", "sk-ant-api03-" + letters(32)},
      {"aws_access_key", "AKIA" + letters(16)},
      {"github_token", "ghp_" + letters(36)},
      {"gitlab_token", "glpat-" + letters(20)},
      {"google_api_key", "AIzaSy" + letters(33)},
      {"hugging_face_token", "hf_" + letters(34)},
      {"npm_token", "npm_" + letters(36)},
      {"openai_key", "sk-proj-" + letters(40)},
      {"private_key", "-----BEGIN OPENSSH PRIVATE KEY-----\n" + letters(32)},
      {"private_key", "-----BEGIN PRIVATE KEY-----\\n" + letters(32)},
      {"pypi_token", "pypi-AgEIcHlwaS5vcmc" + letters(32)},
      {"slack_token", "xoxb-1234567890-" + letters(16)},
      {"stripe_key", "sk_live_" + letters(24)},
      {"vault_token", "hvs." + letters(24)}};
  for (const auto& [name, token] : samples) {
    EXPECT_THAT(shapes_in("key = '" + token + "'"), ElementsAre(name));
    EXPECT_THAT(shapes_in("key = '" + token.substr(0, token.size() - 2) + "'"), IsEmpty()) << name;
  }
}

TEST(TokenShapes, ATokenIsFoundWhereverTheStreamIsSplit) {
  const std::string padding(300, '\xff');
  const std::string text = padding + "ghp_" + std::string(36, 'q') + padding;
  for (std::size_t block = 1; block <= text.size(); ++block) {
    TokenShapeSearch search;
    for (std::size_t at = 0; at < text.size(); at += block) {
      search.feed(std::string_view(text).substr(at, block));
    }
    EXPECT_THAT(search.found(), ElementsAre("github_token")) << block;
  }
}

TEST(Packing, TextThatStartsLikeAnArchiveIsNone) {
  EXPECT_EQ(packing_of(""), Packing::none);
  EXPECT_EQ(packing_of("BZh is how it starts"), Packing::none);
  EXPECT_EQ(packing_of("BZh91AY&SY"), Packing::compressed);
  const std::string digits = "070701" + std::string(104, '0');
  EXPECT_EQ(packing_of(digits + "\n"), Packing::none);
  EXPECT_EQ(packing_of(digits + "name" + '\0'), Packing::archive);
}

}  // namespace
}  // namespace provost
