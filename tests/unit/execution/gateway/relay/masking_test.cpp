#include <random>

#include <gmock/gmock.h>

#include "base/units.h"
#include "execution/gateway/relay/compression.h"
#include "execution/gateway/relay/reply_mask.h"
#include "execution/gateway/relay/scripted_guard.h"
#include "execution/gateway/relay/websocket_mask.h"

namespace provost {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const std::vector<std::string> codings{"gzip", "x-gzip", "deflate", "raw", "br", "zstd"};

std::string noise(std::size_t size) {
  std::string bytes(size, '\0');
  std::ranges::generate(bytes, [engine = std::mt19937(1)]() mutable { return engine() & 0x7F; });
  return bytes;
}

auto is_unreadable(const std::string& reason) {
  return ThrowsMessage<UnreadableReply>(HasSubstr(reason));
}

struct Body {
  explicit Body(const std::string& coding)
      : mask(canary_patterns(), 200, {{"Content-Encoding", coding == "raw" ? "deflate" : coding}},
             budget) {}

  void feed(std::string_view bytes) {
    budget.renew(bytes.size());
    mask.feed(bytes, sink);
  }
  std::string finish() {
    mask.finish(sink);
    return output;
  }

  DecodingBudget budget;
  ReplyMask mask;
  std::string output;
  ByteSink sink = [this](std::string_view bytes) { output += bytes; };
};

TEST(ReplyMask, MasksInsideEveryCodingHoweverItIsSplit) {
  for (const std::string& coding : codings) {
    const std::string packed = compressed(coding, "<" + canary + canary + ">canary");
    for (std::size_t at = 0; at <= packed.size(); ++at) {
      Body body(coding);
      body.feed(packed.substr(0, at));
      body.feed(packed.substr(at));
      ASSERT_EQ(fully_masked(decompressed(coding, body.finish())), "<" + stars + stars + ">canary")
          << coding << " at " << at;
      EXPECT_EQ(body.output.starts_with('\x78'), coding == "deflate");
    }
  }
}

TEST(ReplyMask, KeepsLongAndEmptyBodiesWhole) {
  const std::string padding = noise(100'000) + std::string(162'112, 'a');
  for (const std::string& coding : codings) {
    Body full(coding);
    full.feed(compressed(coding, padding + canary));
    EXPECT_TRUE(decompressed(coding, full.finish()) == padding + stars) << coding;

    Body empty(coding);
    empty.feed(compressed(coding, ""));
    EXPECT_EQ(decompressed(coding, empty.finish()), "") << coding;
    EXPECT_EQ(Body(coding).finish(), "") << coding;
  }
}

TEST(ReplyMask, FlushesEachPieceSoThatEventsStream) {
  for (const std::string& coding : codings) {
    const std::unique_ptr<Decoder> format = make_decoder(coding == "raw" ? "deflate" : coding);
    format->feed(compressed(coding, ""), {});
    const std::unique_ptr<Encoder> server = format->make_encoder();
    Body body(coding);
    std::string events;
    for (const std::string& event : {std::string("1\n\n"), std::string(200'000, '2') + "\n\n"}) {
      server->feed(event, Flush::now, [&](std::string_view bytes) { body.feed(bytes); });
      events += event;
      EXPECT_TRUE(decompressed(coding, body.output) == events + "...") << coding;
    }
  }
}

TEST(ReplyMask, MasksInsideStackedCodingsAndAcrossMembers) {
  Body stacked("GZIP, identity, br,zstd");
  stacked.feed(compressed("zstd", compressed("br", compressed("gzip", canary))));
  EXPECT_EQ(decompressed("gzip", decompressed("br", decompressed("zstd", stacked.finish()))),
            stars);

  for (const std::string coding : {"gzip", "zstd"}) {
    Body members(coding);
    members.feed(compressed(coding, canary.substr(0, 9)) + compressed(coding, canary.substr(9)));
    EXPECT_EQ(decompressed(coding, members.finish()), stars);
  }
}

TEST(ReplyMask, PassesOnNothingThatFollowsTheEndOfTheStream) {
  for (const std::string coding : {"gzip", "deflate", "br"}) {
    Body plain(coding);
    plain.feed(compressed(coding, "a"));
    Body followed(coding);
    followed.feed(compressed(coding, "a") + canary);
    EXPECT_EQ(followed.finish(), plain.finish());
  }
}

TEST(ReplyMask, RejectsATruncatedStream) {
  for (const std::string& coding : codings) {
    Body body(coding);
    const std::string packed = compressed(coding, "some text");
    body.feed(packed.substr(0, packed.size() - 1));
    EXPECT_THAT([&] { body.finish(); }, is_unreadable("ends too early")) << coding;
  }
}

TEST(ReplyMask, StopsABombButNotAVeryRegularBody) {
  const std::string mebibyte_of_zeros = compressed("zstd", std::string(mebibyte, '\0'));
  std::string bomb;
  for (int count = 0; count < 1024; ++count) {
    bomb += mebibyte_of_zeros;
  }
  Body regular("zstd");
  regular.feed(bomb.substr(0, 4 * mebibyte_of_zeros.size()));
  EXPECT_EQ(decompressed("zstd", regular.finish()).size(), 4 * mebibyte);
  EXPECT_THAT([&] { Body("zstd, gzip").feed(compressed("gzip", bomb)); },
              is_unreadable("expands too far"));
}

TEST(ReplyMask, TakesZstdWindowsOfUpTo8MiB) {
  // An empty frame, whose sixth byte gives the window as a power of two.
  const auto frame = [](int bits) {
    return std::string("\x28\xB5\x2F\xFD\0", 5) + static_cast<char>((bits - 10) << 3) +
           std::string("\x01\0\0", 3);
  };
  EXPECT_EQ(decompressed("zstd", frame(23)), "");
  EXPECT_THAT([&] { decompressed("zstd", frame(24)); }, is_unreadable("too much memory"));
}

TEST(DecodingBudget, BoundsTheOutputOfAPieceAndTheWindowsOfAConnection) {
  DecodingBudget budget;
  budget.renew(1);
  budget.spend_on_encoded(16 * mebibyte);
  EXPECT_THAT([&] { budget.spend_on_encoded(1); }, is_unreadable("expands too far"));
  budget.hold_window(128 * mebibyte);
  budget.release_window(1);
  budget.hold_window(1);
  EXPECT_THAT([&] { budget.hold_window(1); }, is_unreadable("to decode"));
}

std::string frame(int first_byte, const std::string& payload) {
  return std::string{static_cast<char>(first_byte), static_cast<char>(payload.size())} + payload;
}

// For frames of under 126 bytes: the messages in the order of completion, each after its opcode.
std::string messages_in(std::string_view frames) {
  std::string complete;
  std::string fragments;
  while (!frames.empty()) {
    const int opcode = frames.at(0) & 0x0F;
    std::string& target = opcode >= 8 ? complete : fragments;
    target += (opcode == 0 ? "" : "|" + std::to_string(opcode) + ":");
    target += frames.substr(2, frames.at(1));
    if (opcode < 8 && (frames.at(0) & 0x80) != 0) {
      complete += std::exchange(fragments, {});
    }
    frames = frames.substr(2 + frames.at(1));
  }
  return complete;
}

TEST(WebSocketMask, MasksAcrossFragmentsWhileControlFramesPass) {
  const std::string first_half =
      frame(0x01, canary.substr(0, 10)) + frame(0x00, "") + frame(0x89, canary);
  const std::string frames = first_half + frame(0x00, canary.substr(10) + ">canary") +
                             frame(0x80, "") + frame(0x82, "canary-") + frame(0x88, "");
  for (std::size_t at = 0; at <= frames.size(); ++at) {
    std::string outbox;
    WebSocketMask mask(canary_patterns(), outbox);
    mask.feed(frames.substr(0, at));
    if (at == first_half.size()) {
      EXPECT_EQ(messages_in(outbox), "|9:" + stars);
      EXPECT_FALSE(mask.is_between_messages());
    }
    mask.feed(frames.substr(at));
    ASSERT_EQ(fully_masked(messages_in(outbox)),
              "|9:" + stars + "|1:" + stars + ">canary|2:canary-|8:");
    EXPECT_TRUE(mask.is_between_messages());
  }
}

TEST(WebSocketMask, LeavesHarmlessFramesOfEverySizeAsTheyAre) {
  const std::string frames =
      frame(0x81, "") + frame(0x02, std::string(125, 'a')) + std::string("\x00\x7E\x00\x7E", 4) +
      std::string(126, 'a') + std::string("\x00\x7E\xFF\xFF", 4) + std::string(65'535, 'a') +
      std::string("\x80\x7F\0\0\0\0\0\x01\0\0", 10) + std::string(65'536, 'a');
  std::string outbox;
  WebSocketMask(canary_patterns(), outbox).feed(frames);
  EXPECT_TRUE(outbox == frames);
}

TEST(WebSocketMask, RejectsFramesThatCouldHideASecret) {
  for (const std::string& frames :
       {frame(0xC1, "deflated"), std::string("\x81\x81key!a"), frame(0x80, "no start"),
        frame(0x01, "a") + frame(0x81, "b"), frame(0x09, "split ping")}) {
    std::string outbox;
    EXPECT_THAT([&] { WebSocketMask(canary_patterns(), outbox).feed(frames); },
                is_unreadable("WebSocket frame"));
  }
}

TEST(OpaqueRelay, MasksOnlyWhatTheServerSendsAndPassesOnEachEnd) {
  const std::string sent = "<" + canary + ">canary";
  for (std::size_t at = 0; at <= sent.size(); ++at) {
    const std::unique_ptr<Relay> relay = make_opaque_relay(canary_patterns);
    relay->from_client(sent);
    relay->client_ended();
    relay->from_server(sent.substr(0, at));
    relay->from_server(sent.substr(at));
    EXPECT_TRUE(relay->is_done_with_server && !relay->is_done_with_client);
    relay->server_ended();
    EXPECT_TRUE(relay->is_done_with_client);
    EXPECT_EQ(relay->to_server, sent);
    EXPECT_EQ(fully_masked(relay->to_client), "<" + stars + ">canary");
  }
}

}  // namespace
}  // namespace provost
