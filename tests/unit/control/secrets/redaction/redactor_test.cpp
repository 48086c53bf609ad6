#include "control/secrets/redaction/redactor.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/encoding.h"
#include "contract/secret.h"
#include "control/secrets/redaction/spellings.h"
#include "support/seeded_property.h"

namespace provost {
namespace {

using testing::ElementsAre;
using Secrets = std::vector<NamedValue>;

const std::string token = "ghp_0123456789abcdefghijklmnopqr";

SharedPatterns patterns_of(const Secrets& secrets) {
  return std::make_shared<const SecretPatterns>(secrets);
}

void expect_masked(const std::string& value, std::initializer_list<std::string> texts) {
  const auto patterns = patterns_of({{"S", value}});
  for (const std::string& text : texts) {
    EXPECT_EQ(redact(patterns, "<" + text + ">"), "<[secret:S]>");
  }
}

struct Stream {
  explicit Stream(const Secrets& secrets, MaskStyle style = MaskStyle::label)
      : redactor(patterns_of(secrets), style) {}

  std::string feed(std::string_view bytes) {
    std::string output;
    redactor.feed(bytes, [&](std::string_view piece) {
      EXPECT_FALSE(piece.empty());
      output += piece;
    });
    return output;
  }

  std::string finish() {
    std::string output;
    redactor.finish([&](std::string_view piece) { output += piece; });
    return output;
  }

  Redactor redactor;
};

TEST(Spellings, IncludeHexAndBase64OfTheValueAlone) {
  expect_masked(R"(pass>>word???!)",
                {"706173733e3e776f72643f3f3f21", "706173733E3E776F72643F3F3F21",
                 "cGFzcz4+d29yZD8/PyE=", "cGFzcz4+d29yZD8/PyEK",
                 "cGFzcz4-d29yZD8_PyE=", "cGFzcz4-d29yZD8_PyE"});
}

TEST(Spellings, IncludeBase64AtEveryAlignment) {
  const auto patterns = patterns_of({{"S", token}});
  EXPECT_EQ(redact(patterns, to_base64("ab:" + token + "~")), "YWI6[secret:S]J+");
  EXPECT_EQ(redact(patterns, to_base64(":" + token + "!")), "Om[secret:S]IQ==");
  EXPECT_EQ(redact(patterns, to_base64url("a:" + token + "!")), "YTp[secret:S]iE");
}

TEST(Spellings, IncludeWrappedBase64) {
  const std::string value = token + "/" + token;
  const auto wrapped = [](const std::string& bytes, std::size_t column, const char* line_end) {
    return to_base64(bytes).insert(column, line_end);
  };
  expect_masked(value, {wrapped(value, 76, "\n"), wrapped(value + "\n", 76, "\n"),
                        wrapped(value, 64, "\n"), wrapped(value, 76, "\r\n")});
}

TEST(Spellings, IncludePercentEncodings) {
  expect_masked("a b/c~(é)*",
                {"a%20b/c~%28%C3%A9%29%2A", "a%20b%2Fc~%28%C3%A9%29%2A", "a+b%2Fc~%28%C3%A9%29%2A",
                 "a%20b%2Fc~(%C3%A9)*", "a+b%2Fc%7E%28%C3%A9%29*", "a%20b%2fc~%28%c3%a9%29%2a"});
}

TEST(Spellings, IncludeJsonEscapes) {
  expect_masked(
      "a\"\\/\n\x01<é😀",
      {R"(a\"\\/\n\u0001<é😀)", R"(a\"\\\/\n\u0001<é😀)", R"(a\"\\/\n\u0001<\u00e9\ud83d\ude00)",
       R"(a\"\\\/\n\u0001<\u00E9\uD83D\uDE00)", R"(a\"\\/\n\u0001\u003cé😀)"});
}

TEST(Spellings, IncludeOtherLineEndsAndDiffs) {
  for (const char* value : {"one\ntwo\nthree\n", "one\r\ntwo\r\nthree"}) {
    expect_masked(value, {"one\ntwo\nthree", "one\r\ntwo\r\nthree", "one\n+two\n+three",
                          "one\n-two\n-three", "one\r\n two\r\n three"});
  }
}

TEST(Spellings, IncludeTheTrimmedValue) {
  expect_masked(" hunter2\n", {" hunter2\n", "hunter2", to_base64("hunter2")});
}

TEST(Spellings, LeaveOutWhatWouldMaskOrdinaryText) {
  const auto patterns =
      patterns_of({{"SHORT", "abc"}, {"PADDED", "  to  "}, {"PIN", "\x85\xe9\x65\xa0"}});
  EXPECT_EQ(redact(patterns, "abc to hello"), "abc to hello");
  EXPECT_EQ(redact(patterns, "a  to  helloA=="), "a[secret:PADDED][secret:PIN]");
}

TEST(Redactor, MasksAJsonDocumentWholeAndNoOtherBraces) {
  const std::string document = "{\n  \"type\": \"service_account\",\n  \"key\": \"k3y\"\n}";
  EXPECT_EQ(redact(patterns_of({{"S", document}}), "{\n  \"type\": 1\n}" + document + "{}"),
            "{\n  \"type\": 1\n}[secret:S]{}");
}

TEST(Redactor, GivesOverlappingMatchesOneLabelAndFindsThemAll) {
  Stream stream({{"A", "abcdefgh"}, {"B", "ghijkl"}, {"INNER", "efgh"}, {"TWIN", "abcdefgh"}});
  EXPECT_EQ(stream.feed("abcdefghijklghijkl") + stream.feed(std::string(20, '.')),
            "[secret:A][secret:B]" + std::string(20, '.'));
  EXPECT_THAT(stream.redactor.found(), ElementsAre("A", "B", "INNER", "TWIN"));
}

TEST(Redactor, HoldsBackAWrongGuessAsLongAsARightOne) {
  for (const std::string& guess :
       {token.substr(0, 31), token.substr(0, 8) + std::string(23, '?')}) {
    Stream stream({{"S", token}});
    EXPECT_EQ(stream.feed("> " + guess), "> ");
    EXPECT_EQ(stream.feed("?"), guess + "?");
  }
  EXPECT_EQ(Stream({{"S", token}}).feed("ghp_012?"), "ghp_012?");
}

TEST(Redactor, PassesOnTheCallersOwnBytes) {
  const std::string text = "Nothing here begins a secret.";
  std::vector<std::string_view> pieces;
  Redactor(patterns_of({{"S", token}})).feed(text, [&](auto piece) { pieces.push_back(piece); });
  ASSERT_THAT(pieces, ElementsAre(text));
  EXPECT_EQ(pieces[0].data(), text.data());
  EXPECT_EQ(redact(nullptr, token) + redact(patterns_of({}), token), token + token);
}

TEST(Redactor, SameLengthPassesOnThreeBytesAtOnceButNotFour) {
  Stream stream({{"S", token}}, MaskStyle::same_length);
  EXPECT_EQ(stream.feed("<ghp"), "<ghp");
  EXPECT_EQ(stream.feed(token.substr(3) + "><ghp_"), std::string(29, '*') + "><");
  EXPECT_EQ(stream.feed(token.substr(4) + ">"), std::string(32, '*') + ">");
}

TEST(Redactor, AppliesNewPatternsToWhatIsHeldAndKeepsEarlierMatches) {
  Stream stream({{"S", token}, {"OLD", "-old-"}});
  EXPECT_EQ(stream.feed("ghp_0123 new1-old-ne"), "");
  stream.redactor.use(patterns_of({{"NEW", "new1"}}));
  EXPECT_EQ(stream.feed("w1 -old-"), "ghp_0123 [secret:NEW][secret:OLD][secret:NEW] -old-");
  EXPECT_EQ(stream.feed("new"), "");
  stream.redactor.use(nullptr);
  EXPECT_EQ(stream.feed("1"), "new1");
}

TEST(Redactor, StartsAfreshAfterFinishing) {
  Stream stream({{"S", token}});
  EXPECT_EQ(stream.feed(token.substr(0, 20)), "");
  EXPECT_EQ(stream.finish(), token.substr(0, 20));
  EXPECT_EQ(stream.feed(token.substr(20) + token + "\n"), token.substr(20) + "[secret:S]\n");
}

// Comparing anew from each position would take billions of steps here.
TEST(Redactor, FindsTheLongestSecretAmongNearMissesWrittenByteByByte) {
  const std::string run(longest_secret, 'a');
  Stream stream({{"S", run.substr(1) + "b"}});
  std::string output = stream.feed(run);
  for (const char byte : run + "b") {
    output += stream.feed({&byte, 1});
  }
  EXPECT_TRUE(output + stream.finish() == run + "a[secret:S]");
}

// The rules, with no thought for speed.
class Model {
 public:
  Model(const Secrets& secrets, std::string_view text) : text_(text), hidden_(text.size()) {
    for (const NamedValue& secret : secrets) {
      for (std::string& spelling : spellings_of(secret.value)) {
        for (auto at = text.find(spelling); at != std::string::npos;
             at = text.find(spelling, at + 1)) {
          add_match(at, at + spelling.size(), secret.name);
        }
        spellings.push_back(std::move(spelling));
      }
    }
  }

  std::size_t held_from(std::size_t size) const {
    std::size_t first = size;
    for (const std::string_view spelling : spellings) {
      const auto head = spelling.substr(0, std::clamp<std::size_t>(spelling.size() / 4, 4, 32));
      for (std::size_t at = size - std::min(size, spelling.size() - 1); at < first; ++at) {
        if (head.starts_with(text_.substr(at, std::min(head.size(), size - at)))) {
          first = at;
        }
      }
    }
    return first;
  }

  std::string labelled(std::size_t size) const {
    std::string output;
    std::size_t masked_until = 0;
    for (std::size_t at = 0; at < size; ++at) {
      const auto match = longest_.find(at);
      if (at >= masked_until) {
        output += match == longest_.end() ? std::string(1, text_[at])
                                          : "[secret:" + match->second.name + "]";
      }
      masked_until = std::max(masked_until, match == longest_.end() ? 0 : match->second.end);
    }
    return output;
  }

  // Whether the byte is part of a match that begins before `position`.
  bool is_hidden(std::size_t at, std::size_t position) const {
    return hidden_[at] && *hidden_[at] < position;
  }

  std::vector<std::string> spellings;
  std::set<std::string> found;

 private:
  struct Match {
    std::size_t end = 0;
    std::string name;
  };

  void add_match(std::size_t begin, std::size_t end, const std::string& name) {
    found.insert(name);
    if (end > longest_[begin].end) {
      longest_[begin] = {end, name};
    }
    for (std::size_t at = begin; at < end; ++at) {
      hidden_[at] = std::min(hidden_[at].value_or(begin), begin);
    }
  }

  std::string_view text_;
  std::map<std::size_t, Match> longest_;
  std::vector<std::optional<std::size_t>> hidden_;
};

std::size_t any_below(std::size_t limit) {
  return *rc::gen::noShrink(rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, limit)));
}

std::string any_text(std::size_t size, std::string_view alphabet) {
  std::string text;
  while (text.size() < size) {
    text += alphabet[any_below(alphabet.size())];
  }
  return text;
}

// Few letters and shared beginnings make overlaps and near misses common.
struct Example {
  Example() {
    const std::string_view alphabet = std::array{"ab", "aaaaaaab", "abcdefg /\n"}[any_below(3)];
    const std::string stem = any_text(40, alphabet);
    for (std::size_t count = 1 + any_below(3); count > 0; --count) {
      const std::size_t size = 4 + any_below(std::array{4, 16, 100}[any_below(3)]);
      const std::string value = stem.substr(0, any_below(40)) + any_text(size, alphabet);
      secrets.push_back({std::to_string(secrets.size()), value.substr(0, size)});
    }
    const auto spellings = Model(secrets, "").spellings;
    for (std::size_t count = any_below(7); count > 0; --count) {
      const std::string& spelling = any_below(2) == 0 ? secrets[any_below(secrets.size())].value
                                                      : spellings[any_below(spellings.size())];
      text += spelling.substr(0, any_below(2 * spelling.size()));
      text +=
          any_below(3) == 0 ? std::string(any_below(150), '.') : any_text(any_below(4), alphabet);
    }
    for (std::size_t at = 0; at < text.size(); at += pieces.back().size()) {
      pieces.push_back(text.substr(at, any_below(std::array{3, 40, 600}[any_below(3)])));
    }
  }

  Secrets secrets;
  std::string text;
  std::vector<std::string> pieces;
};

TEST(Redactor, LabelsAndHoldsBackAsTheModelDoesHoweverTheTextIsSplit) {
  expect_for_seeded_cases([] {
    const Example example;
    const Model model(example.secrets, example.text);
    Stream stream(example.secrets);
    std::string output;
    std::size_t size = 0;
    for (const std::string& piece : example.pieces) {
      if (any_below(20) == 0) {
        stream.redactor.use(patterns_of(example.secrets));
      }
      output += stream.feed(piece);
      size += piece.size();
      RC_ASSERT(output == model.labelled(model.held_from(size)));
    }
    RC_ASSERT(output + stream.finish() == model.labelled(size));
    RC_ASSERT(stream.redactor.found() == model.found);
  });
}

TEST(Redactor, SameLengthMasksAllButWhatItHadToPassOnEarly) {
  expect_for_seeded_cases([] {
    const Example example;
    const Model model(example.secrets, example.text);
    Stream stream(example.secrets, MaskStyle::same_length);
    std::string output;
    std::string expected;
    const auto expect_until = [&](std::size_t end, std::size_t decided) {
      for (std::size_t at = expected.size(); at < end; ++at) {
        expected += model.is_hidden(at, decided) ? '*' : example.text[at];
      }
    };
    std::size_t size = 0;
    for (const std::string& piece : example.pieces) {
      output += stream.feed(piece);
      size += piece.size();
      const std::size_t decided = model.held_from(size);
      expect_until(size - decided <= 3 ? size : decided, decided);
      RC_ASSERT(output == expected);
    }
    expect_until(size, size);
    RC_ASSERT(output + stream.finish() == expected);
  });
}

}  // namespace
}  // namespace provost
