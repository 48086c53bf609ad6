#include <random>

#include <gmock/gmock.h>

#include "base/units.h"
#include "execution/gateway/relay/compression.h"
#include "execution/gateway/relay/http2_peer.h"
#include "execution/gateway/relay/scripted_guard.h"

namespace provost {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Lines = Http2Peer::Lines;

const Lines status_ok{":status: 200"};

Lines request_for(const std::string& path, const Lines& fields = {},
                  const std::string& method = "POST") {
  Lines lines{":method: " + method, ":scheme: https", ":authority: api.test", ":path: " + path};
  lines.insert(lines.end(), fields.begin(), fields.end());
  return lines;
}

// Bytes in which a lost, doubled or misplaced piece shows.
std::string numbered(std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    bytes += std::to_string(bytes.size()) + std::string(500, ' ');
  }
  return bytes;
}

class Http2Relay : public testing::Test {
 public:
  // Until nobody has more to say, in pieces of seeded random sizes.
  void run() {
    for (bool has_moved = true; has_moved;) {
      const std::string of_client = client.take_output();
      const std::string of_server = server.take_output();
      feed(of_client, &Relay::from_client);
      feed(of_server, &Relay::from_server);
      has_moved = !of_client.empty() || !of_server.empty() || !relay->to_client.empty() ||
                  !relay->to_server.empty();
      ASSERT_TRUE(client.receive(std::exchange(relay->to_client, {})));
      ASSERT_TRUE(server.receive(std::exchange(relay->to_server, {})));
    }
  }

  int open(const Lines& request, bool has_body = false) {
    const int id = client.request(request, has_body);
    run();
    return id;
  }

  std::string status_of(int id) { return client.streams[id].heads.at(0).at(0).substr(9); }

  ScriptedGuard guard;
  std::unique_ptr<Relay> relay = make_http2_relay(guard);
  Http2Peer client{false};
  Http2Peer server{true};

 private:
  void feed(std::string_view bytes, void (Relay::*from)(std::string_view)) {
    while (!bytes.empty()) {
      const std::string piece(bytes.substr(0, 1 + (engine_() % (bytes.size() < 500 ? 9 : 40'000))));
      ((*relay).*from)(piece);
      bytes.remove_prefix(piece.size());
    }
  }

  std::mt19937 engine_{1};
};

TEST_F(Http2Relay, KeepsOrderAndFlagsAndNeverIndexesACredential) {
  open(request_for("/a", {"b: 1", "!a: 2", "b: 3", "x-key: PLACEHOLDER", "authorization: x"}));
  EXPECT_THAT(server.streams[1].heads,
              ElementsAre(request_for(
                  "/a", {"b: 1", "!a: 2", "b: 3", "!x-key: " + canary, "!authorization: x"})));
  EXPECT_TRUE(server.streams[1].has_ended);
  ASSERT_THAT(guard.admitted, SizeIs(1));
  EXPECT_EQ(guard.admitted[0].authority, "api.test");
  EXPECT_THAT(guard.admitted[0].fields, SizeIs(5));
  EXPECT_FALSE(guard.admitted[0].has_body);

  const Lines hints{":status: 103", "link: </b>"};
  const Lines head{":status: 200", "!z: 1", "content-encoding: lzma", "content-length: 32"};
  server.reply(1, hints);
  server.reply(1, head);
  server.end(1, canary);
  run();
  EXPECT_THAT(client.streams[1].heads, ElementsAre(hints, head));
  EXPECT_EQ(client.streams[1].body, canary);
  EXPECT_TRUE(client.streams[1].has_ended);
}

TEST_F(Http2Relay, RefusesOnOneStreamOnly) {
  const int upload = client.request(request_for("/private"), true);
  client.end(upload, numbered(mebibyte));
  const int head = open(request_for("/private", {}, "HEAD"));
  const int connect = open({":method: CONNECT", ":authority: other.test:443"}, true);
  const int allowed = open(request_for("/a"));
  EXPECT_EQ(status_of(upload), "403");
  EXPECT_EQ(client.streams[upload].body, "denied");
  EXPECT_TRUE(client.streams[upload].has_ended);
  EXPECT_TRUE(client.streams[upload].unsent.empty() && !client.streams[upload].reset);
  EXPECT_TRUE(client.streams[head].has_ended && !client.streams[head].reset);
  EXPECT_EQ(status_of(connect), "405");

  ASSERT_THAT(server.streams, SizeIs(1));
  server.reply(1, status_ok, false);
  run();
  EXPECT_EQ(status_of(allowed), "200");
}

TEST_F(Http2Relay, NeverCompletesAMalformedRequest) {
  for (const Lines& request :
       {request_for("/a", {"x: a\r\nhost: other.test"}), request_for("/a HTTP/1.1"),
        request_for("/a", {"transfer-encoding: chunked"}), request_for("/a", {":path: /private"}),
        request_for("/a", {":protocol: websocket"}, "CONNECT"),
        request_for("/a", {"content-length: 1"}), request_for("/a", {"content-length: 3"})}) {
    const int id = client.request(request, true);
    client.end(id, "ab");
    run();
    EXPECT_EQ(client.streams[id].reset, NGHTTP2_PROTOCOL_ERROR) << request.back();
  }
  EXPECT_THAT(guard.admitted, SizeIs(2));
  for (const auto& [id, stream] : server.streams) {
    EXPECT_TRUE(stream.reset && !stream.has_ended);
  }
}

TEST_F(Http2Relay, TakesHeaderListsOfUpTo64KiB) {
  const auto padding = [](std::size_t size) {
    return Lines{"a: " + std::string(32'000, 'a'), "b: " + std::string(size - 32'000, 'b')};
  };
  EXPECT_EQ(status_of(open(request_for("/a", padding(65'500)))), "431");
  const int id = open(request_for("/a", padding(65'200)));
  EXPECT_EQ(server.streams.at(1).heads.at(0).size(), 6U);
  Lines head = padding(65'500);
  head.insert(head.begin(), status_ok.front());
  server.reply(1, head, false);
  run();
  EXPECT_EQ(status_of(id), "502");
}

TEST_F(Http2Relay, CarriesGrpcInBothDirectionsAtOnce) {
  guard.patterns = canary_patterns();
  open(request_for("/a", {"content-type: application/grpc", "grpc-accept-encoding: gzip"}), true);
  EXPECT_THAT(server.streams[1].heads.at(0), Contains("!grpc-accept-encoding: identity"));
  server.reply(1, {":status: 200", "grpc-encoding: identity", canary.substr(0, 6) + ": " + canary});
  for (const std::string message : {"one", "two"}) {
    client.write(1, message);
    run();
    server.write(1, std::exchange(server.streams[1].body, {}) + canary + ".");
    run();
    EXPECT_EQ(fully_masked(std::exchange(client.streams[1].body, {})), message + stars + ".");
  }
  client.end(1, "", {"host: other.test", "sum: 1"});
  server.end(1, "", {"grpc-message: " + canary});
  run();
  EXPECT_THAT(server.streams[1].heads.at(1), ElementsAre("sum: 1"));
  EXPECT_THAT(client.streams[1].heads.at(0), Contains("canary: " + stars));
  EXPECT_THAT(client.streams[1].heads.at(1), ElementsAre("grpc-message: " + stars));
  EXPECT_TRUE(client.streams[1].has_ended && server.streams[1].has_ended);
}

TEST_F(Http2Relay, PassesTrailersOnlyAndWithholdsCompressedGrpc) {
  guard.patterns = canary_patterns();
  open(request_for("/a"));
  open(request_for("/a"));
  server.reply(1, {":status: 200", "grpc-status: 5", "grpc-message: " + canary}, false);
  server.reply(3, {":status: 200", "grpc-encoding: gzip"});
  server.write(3, "hidden");
  run();
  EXPECT_THAT(client.streams[1].heads,
              ElementsAre(Lines{":status: 200", "grpc-status: 5", "grpc-message: " + stars}));
  EXPECT_TRUE(client.streams[1].has_ended);
  EXPECT_EQ(status_of(3), "502");
  EXPECT_THAT(client.streams[3].body, HasSubstr("grpc-encoding `gzip`"));
  EXPECT_EQ(server.streams[3].reset, NGHTTP2_CANCEL);
}

TEST_F(Http2Relay, MasksACompressedReplyAndResetsADamagedOne) {
  guard.patterns = canary_patterns();
  const std::string text = numbered(mebibyte);
  const std::string packed = compressed("br", text + canary);
  for (const std::string& body : {packed, packed.substr(0, packed.size() - 1)}) {
    const int id = open(request_for("/a"));
    server.reply(id, {":status: 200", "content-length: " + std::to_string(body.size()),
                      "content-encoding: br"});
    server.end(id, body);
    run();
  }
  EXPECT_THAT(client.streams[1].heads, ElementsAre(Lines{":status: 200", "content-encoding: br"}));
  EXPECT_TRUE(fully_masked(decompressed("br", client.streams[1].body)) == text + stars);
  EXPECT_EQ(client.streams[3].reset, NGHTTP2_INTERNAL_ERROR);
  EXPECT_FALSE(client.streams[3].has_ended);
}

TEST_F(Http2Relay, PassesResetsBothWays) {
  open(request_for("/a"), true);
  open(request_for("/a"), true);
  nghttp2_submit_rst_stream(client.session, 0, 1, NGHTTP2_CANCEL);
  nghttp2_submit_rst_stream(server.session, 0, 3, NGHTTP2_ENHANCE_YOUR_CALM);
  run();
  EXPECT_EQ(server.streams[1].reset, NGHTTP2_CANCEL);
  EXPECT_EQ(client.streams[3].reset, NGHTTP2_ENHANCE_YOUR_CALM);
  EXPECT_THAT(guard.failures, IsEmpty());
}

TEST_F(Http2Relay, DeliversAllOfAnEarlyReplyBeforeTheResetThatStopsTheUpload) {
  const std::string body = numbered(200'000);
  client.stalled.insert(open(request_for("/a"), true));
  server.reply(1, status_ok);
  server.end(1, body);
  run();
  nghttp2_submit_rst_stream(server.session, 0, 1, NGHTTP2_NO_ERROR);
  run();
  client.resume_reading(1);
  run();
  EXPECT_TRUE(client.streams[1].body == body && client.streams[1].has_ended);
  EXPECT_EQ(client.streams[1].reset, NGHTTP2_NO_ERROR);
}

TEST_F(Http2Relay, NeverSendsAnEarlyReplyAndItsResetTogether) {
  open(request_for("/a"), true);
  server.reply(1, {":status: 413"}, false);
  const std::string reply = server.take_output();
  nghttp2_submit_rst_stream(server.session, 0, 1, NGHTTP2_NO_ERROR);
  relay->from_server(reply + server.take_output());
  client.receive(std::exchange(relay->to_client, {}));
  EXPECT_TRUE(client.streams[1].has_ended && !client.streams[1].reset);
  run();
  EXPECT_EQ(client.streams[1].reset, NGHTTP2_NO_ERROR);
}

TEST_F(Http2Relay, AStalledDownloadStopsItsServerAndNoOtherStream) {
  const std::string body = numbered(5 * mebibyte);
  client.stalled.insert(1);
  for (const int id : {1, 3}) {
    open(request_for("/a"));
    server.reply(id, status_ok);
    server.end(id, body);
    run();
  }
  EXPECT_TRUE(client.streams[3].body == body);
  EXPECT_GT(server.streams[1].unsent.size(), mebibyte / 2);
  EXPECT_LT(server.streams[1].unsent.size(), 2 * mebibyte);
  client.resume_reading(1);
  run();
  EXPECT_TRUE(client.streams[1].body == body && client.streams[1].has_ended);
}

TEST_F(Http2Relay, AStalledUploadStopsItsClientAndNoOtherStream) {
  const std::string body = numbered(mebibyte);
  server.stalled.insert(1);
  for (const int id : {1, 3}) {
    client.request(request_for("/a"), true);
    client.end(id, body);
    run();
  }
  EXPECT_TRUE(server.streams[3].body == body);
  EXPECT_GT(client.streams[1].unsent.size(), mebibyte / 2);
  server.resume_reading(1);
  run();
  EXPECT_TRUE(server.streams[1].body == body && server.streams[1].has_ended);
}

TEST_F(Http2Relay, AllowsAHundredStreamsOrAsFewAsTheServerDoes) {
  for (int count = 0; count < 101; ++count) {
    open(request_for("/a"));
  }
  EXPECT_THAT(server.streams, SizeIs(100));
  server.reply(1, status_ok, false);
  run();
  EXPECT_THAT(server.streams, SizeIs(101));

  const nghttp2_settings_entry limit{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 7};
  nghttp2_submit_settings(server.session, 0, &limit, 1);
  run();
  EXPECT_EQ(
      nghttp2_session_get_remote_settings(client.session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS),
      7U);
  EXPECT_EQ(nghttp2_session_get_remote_settings(server.session, NGHTTP2_SETTINGS_ENABLE_PUSH), 0U);
}

TEST_F(Http2Relay, RefusesWhatAServerThatGoesAwayWillNotHandle) {
  open(request_for("/a"));
  open(request_for("/a"));
  nghttp2_submit_goaway(server.session, 0, 1, NGHTTP2_NO_ERROR,
                        reinterpret_cast<const std::uint8_t*>(canary.data()), canary.size());
  relay->from_server(server.take_output());
  EXPECT_EQ(relay->to_client.find(canary), std::string::npos);
  run();
  EXPECT_EQ(client.goaway, NGHTTP2_NO_ERROR);
  EXPECT_EQ(client.streams[3].reset, NGHTTP2_REFUSED_STREAM);
  EXPECT_FALSE(relay->is_done_with_client);

  server.reply(1, status_ok);
  server.end(1, "last");
  run();
  EXPECT_EQ(client.streams[1].body, "last");
  EXPECT_TRUE(relay->is_done_with_client && relay->is_done_with_server && !relay->is_broken);
  EXPECT_THAT(guard.failures, IsEmpty());
}

TEST_F(Http2Relay, AfterTheServerClosesOnlyCompleteRepliesEndWell) {
  const std::string body = numbered(200'000);
  client.stalled.insert(open(request_for("/a")));
  open(request_for("/a"));
  open(request_for("/a"));
  server.reply(1, status_ok);
  server.end(1, body);
  server.reply(3, status_ok);
  server.write(3, "part");
  run();
  relay->server_ended();
  run();
  EXPECT_EQ(client.streams[3].reset, NGHTTP2_INTERNAL_ERROR);
  EXPECT_EQ(status_of(5), "502");
  EXPECT_FALSE(relay->is_done_with_client);
  client.resume_reading(1);
  run();
  EXPECT_TRUE(client.streams[1].body == body && client.streams[1].has_ended);
  EXPECT_TRUE(relay->is_done_with_client);
}

TEST_F(Http2Relay, TurnsAMalformedReplyInto502) {
  for (const Lines& head : {Lines{":status: 200", "connection: close"}, Lines{":status: 051"}}) {
    const int id = open(request_for("/a"));
    server.reply(id, head);
    server.end(id, "body");
    run();
    EXPECT_EQ(status_of(id), "502");
    EXPECT_THAT(std::exchange(guard.failures, {}), ElementsAre(HasSubstr("not valid HTTP/2")));
  }
}

TEST_F(Http2Relay, SaysGoodbyeToTheServerWhenTheClientEnds) {
  open(request_for("/a"));
  relay->client_ended();
  run();
  EXPECT_EQ(server.goaway, NGHTTP2_NO_ERROR);
  EXPECT_TRUE(relay->is_done_with_client && relay->is_done_with_server);
}

TEST_F(Http2Relay, EndsAConnectionThatIsNotHttp2) {
  relay->from_client("GET /a HTTP/1.1\r\nHost: api.test\r\n\r\n");
  EXPECT_TRUE(relay->is_done_with_client && relay->is_done_with_server);
  EXPECT_THAT(guard.failures, ElementsAre(HasSubstr("HTTP/2 connection of the client")));
  EXPECT_EQ(relay->to_server.find("api.test"), std::string::npos);
}

TEST_F(Http2Relay, EndsAConnectionWhoseHeadersExpandWithoutBound) {
  open(request_for("/a"));
  Lines head(30, "a: " + std::string(2000, 'a'));
  head.insert(head.begin(), ":status: 103");
  for (int count = 0; count < 300; ++count) {
    server.reply(1, head);
  }
  relay->from_server(server.take_output());
  EXPECT_TRUE(relay->is_done_with_server);
  EXPECT_THAT(guard.failures, ElementsAre(HasSubstr("expand too far")));
}

}  // namespace
}  // namespace provost
