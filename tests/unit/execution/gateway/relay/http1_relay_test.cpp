#include <gmock/gmock.h>

#include "execution/gateway/relay/compression.h"
#include "execution/gateway/relay/scripted_guard.h"
#include "support/seeded_property.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

const std::string get = "GET /a HTTP/1.1\r\nHost: api.test\r\n\r\n";
const std::string denied_get = "GET /private HTTP/1.1\r\n\r\n";
const std::string chunked_post = "POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
const std::string ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const std::string chunked_ok = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const std::string forbidden =
    "HTTP/1.1 403 Forbidden\r\ncontent-type: text/plain; charset=utf-8\r\n"
    "content-length: 6\r\n\r\ndenied";

std::string upgrade_request(const std::string& protocol, const std::string& more = "") {
  return "GET /a HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: " + protocol + "\r\n" + more + "\r\n";
}

std::string upgrade_reply(const std::string& protocol, const std::string& more = "") {
  return "HTTP/1.1 101 Switching\r\nUpgrade: " + protocol + "\r\n" + more + "\r\n";
}

std::string reply_with(const std::string& fields, const std::string& body, int status = 200) {
  return "HTTP/1.1 " + std::to_string(status) + " OK\r\n" + fields +
         "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

struct Connection {
  explicit Connection(SharedPatterns secrets = nullptr) { guard.patterns = std::move(secrets); }

  // Each returns what the other side got because of it.
  std::string ask(std::string_view bytes) const {
    relay->from_client(bytes);
    return std::exchange(relay->to_server, {});
  }
  std::string answer(std::string_view bytes) const {
    relay->from_server(bytes);
    return std::exchange(relay->to_client, {});
  }

  ScriptedGuard guard;
  std::unique_ptr<Relay> relay = make_http1_relay(guard);
};

// In two pieces at every place, and byte by byte.
void for_each_split(std::string_view bytes,
                    const std::function<void(const std::vector<std::string_view>&)>& check) {
  std::vector<std::string_view> single_bytes;
  for (std::size_t at = 0; at < bytes.size() && !testing::Test::HasFailure(); ++at) {
    SCOPED_TRACE(at);
    check({bytes.substr(0, at), bytes.substr(at)});
    single_bytes.push_back(bytes.substr(at, 1));
  }
  check(single_bytes);
}

void expect_request(const std::string& sent, const std::string& expected) {
  for_each_split(sent, [&](const auto& pieces) {
    const Connection connection;
    std::string got;
    for (const std::string_view piece : pieces) {
      got += connection.ask(piece);
    }
    EXPECT_EQ(got, expected);
  });
}

void for_each_split_reply(const std::string& request, const std::string& reply,
                          const SharedPatterns& secrets,
                          const std::function<void(const std::string&, Relay&)>& check) {
  for_each_split(reply, [&](const auto& pieces) {
    const Connection connection(secrets);
    connection.ask(request);
    std::string got;
    for (const std::string_view piece : pieces) {
      got += connection.answer(piece);
    }
    check(got, *connection.relay);
  });
}

struct Reply {
  explicit Reply(std::string_view bytes) {
    const std::unique_ptr<http::Parser> parser = http::Parser::for_reply();
    parser->feed(bytes);
    head = parser->head().value();
    body = parser->take_body();
    is_complete = parser->is_complete();
  }

  http::Head head;
  std::string body;
  bool is_complete = false;
};

TEST(Http1Relay, ChangesTheCredentialAndNotOneByteElse) {
  const auto request = [](const std::string& key) {
    return "PUT /a/../b?c=%2f HTTP/1.1\r\nhOsT: api.test\r\nX-Two: 1\r\nx-key: " + key +
           "\r\nX-Two: \xFF, 2\r\nAccept-Encoding: lzma\r\nContent-Length: 11\r\n\r\nPLACEHOLDER";
  };
  expect_request(request("PLACEHOLDER") + get, request(canary) + get);
}

TEST(Http1Relay, KeepsTheBlanksAroundValuesExceptWhereTheyCouldMislead) {
  const auto fields = [](const std::string& value) {
    return "A: 1\r\nA:\t " + value + " \t\r\nA:2\r\nB:\r\nC:  \r\n\r\n";
  };
  const std::string first = "POST /a HTTP/1.1\r\n";
  expect_request(first + fields("PLACEHOLDER"), first + fields(canary));
  expect_request(
      first + "Host:a \r\nA:  b\r\n c \r\nB:\r\n d\r\nTransfer-Encoding:\tchunked\r\n\r\n",
      first + "Host: a\r\nA: b c\r\nB: d\r\nTransfer-Encoding: chunked\r\n\r\n");

  const Connection connection(canary_patterns());
  connection.ask(get);
  const std::string status = "HTTP/1.1 204  Odd \r\n";
  EXPECT_EQ(connection.answer(status + fields(canary)), status + fields(stars));
}

TEST(Http1Relay, KeepsChunkSizesAndTrailersButNotExtensionsOrATrailingHost) {
  expect_request(
      chunked_post + "3;x=\"y\"\r\nabc\r\n0A\r\n0123456789\r\n0;z\r\nHost: b\r\nX: 1\r\n\r\n" + get,
      chunked_post + "3\r\nabc\r\nA\r\n0123456789\r\n0\r\nX: 1\r\n\r\n" + get);
  expect_request("\r\n" + chunked_post + "0\r\n\r\n", chunked_post + "0\r\n\r\n");
}

TEST(Http1Relay, RefusesRequestsThatCouldBeReadInTwoWays) {
  for (const std::string rest : {
           "1\r\nTransfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n",
           "1\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n",
           "1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n",
           "1\r\nTransfer-Encoding: identity\r\nTransfer-Encoding: chunked\r\n\r\n",
           "1\r\nTransfer-Encoding: xchunked\r\n\r\n",
           "1\r\nTransfer-Encoding : chunked\r\n\r\n",
           "0\r\nTransfer-Encoding: chunked\r\n\r\n",
           "1\r\nContent-Length: 5\r\nContent-Length: 5\r\n\r\n",
           "1\r\nContent-Length: 5, 5\r\n\r\n",
           "1\r\nContent-Length: +5\r\n\r\n",
           "1\r\nContent-Length: 010\r\n\r\n",
           "1\r\nContent-Length: 18446744073709551615\r\n\r\n",
           "1\r\nA: b\nC: d\r\n\r\n",
           "1\r\nA: b\rC: d\r\n\r\n",
           "1\r\n A: b\r\n\r\n",
           "1\n\n",
           "2\r\n",
       }) {
    for_each_split("POST /a HTTP/1." + rest + get, [&](const auto& pieces) {
      const Connection connection;
      for (const std::string_view piece : pieces) {
        EXPECT_EQ(connection.ask(piece), "") << rest;
      }
      EXPECT_THAT(connection.relay->to_client, StartsWith("HTTP/1.1 400 ")) << rest;
      EXPECT_TRUE(connection.relay->is_done_with_client);
      EXPECT_THAT(connection.guard.failures, ElementsAre(HasSubstr("not valid HTTP")));
    });
  }
}

TEST(Http1Relay, NeverCompletesARequestWithABadChunk) {
  for (const std::string& rest : std::vector<std::string>{
           "XX\r\n0\r\n\r\n", "\r\n0x0\r\n\r\n", "\r\n0\n\n", "\r\nffffffffffffffff\r\n",
           "\r\n1;a=\"\r\n\r\n", "\r\n0\r\nContent-Length: 1\r\n\r\n",
           "\r\n0\r\nA: " + std::string(70'000, 'a') + "\r\n\r\n"}) {
    const Connection connection;
    const std::string first_chunk = chunked_post + "1\r\na";
    EXPECT_EQ(connection.ask(first_chunk + rest), first_chunk + "\r\n") << rest;
    EXPECT_THAT(connection.relay->to_client, StartsWith("HTTP/1.1 4"));
    EXPECT_TRUE(connection.relay->is_done_with_client);
  }
}

TEST(Http1Relay, TakesHeadsOfUpTo64KiB) {
  const auto request = [](std::size_t size) {
    return "GET / HTTP/1.1\r\nA: " + std::string(size - 23, 'a') + "\r\n\r\n";
  };
  const Connection connection;
  EXPECT_EQ(connection.ask(request(65'536)).size(), 65'536U);
  EXPECT_EQ(connection.ask(request(65'537)), "");
  EXPECT_THAT(connection.answer(ok), StartsWith(ok + "HTTP/1.1 431 "));
}

TEST(Http1Relay, RefusesConnectAndACredentialWithALineBreak) {
  Connection connection;
  connection.guard.credential = "a\r\nHost: other.test";
  EXPECT_EQ(connection.ask("GET / HTTP/1.1\r\nKey: PLACEHOLDER\r\n\r\n"), "");
  EXPECT_THAT(connection.answer(""), StartsWith("HTTP/1.1 400 "));
  EXPECT_EQ(connection.ask("CONNECT other.test:443 HTTP/1.1\r\n\r\n" + get), "");
  EXPECT_THAT(connection.answer(""), StartsWith("HTTP/1.1 405 "));
}

TEST(Http1Relay, AnswersARefusalInItsPlaceAndKeepsTheConnection) {
  const Connection connection;
  EXPECT_EQ(connection.ask(get + denied_get + get + "HEAD /private HTTP/1.1\r\n\r\n"), get + get);
  EXPECT_EQ(connection.relay->to_client, "");
  EXPECT_EQ(connection.answer(ok), ok + forbidden);
  EXPECT_EQ(connection.answer(ok), ok + forbidden.substr(0, forbidden.size() - 6));
  EXPECT_EQ(connection.ask(get), get);
}

TEST(Http1Relay, ClosesAfterRefusingARequestWithABodyOnceTheClientHasStopped) {
  const Connection connection;
  EXPECT_EQ(connection.ask(get + "POST /private HTTP/1.1\r\nContent-Length: 35\r\n\r\n" + get),
            get);
  EXPECT_THAT(connection.answer(ok), EndsWith("connection: close\r\n\r\ndenied"));
  EXPECT_TRUE(connection.relay->is_done_with_client);
  EXPECT_EQ(connection.ask(get), "");
  EXPECT_FALSE(connection.relay->is_done_with_server);
  connection.relay->client_ended();
  EXPECT_TRUE(connection.relay->is_done_with_server);
}

TEST(Http1Relay, BoundsPipeliningAndStillAnswersAllAfterAHalfClose) {
  const Connection connection;
  std::string requests;
  for (int count = 0; count < 40; ++count) {
    requests += get;
  }
  std::string sent = connection.ask(requests);
  EXPECT_EQ(sent.size(), 32 * get.size());
  EXPECT_FALSE(connection.relay->wants_client_bytes());
  connection.relay->client_ended();
  for (int count = 0; count < 40; ++count) {
    EXPECT_EQ(connection.relay->is_done_with_server, count >= 8);
    EXPECT_FALSE(connection.relay->is_done_with_client);
    EXPECT_EQ(connection.answer(ok), ok);
  }
  EXPECT_EQ(sent + connection.relay->to_server, requests);
  EXPECT_TRUE(connection.relay->is_done_with_client);
}

TEST(Http1Relay, SendsTheServerNothingButTheAdmittedRequests) {
  const std::vector<std::string> parts{get,
                                       denied_get,
                                       chunked_post,
                                       upgrade_request("websocket"),
                                       upgrade_request("h2c"),
                                       "POST /a HTTP/1.1\r\n",
                                       "GET /a HTTP/1.0\r\nConnection: keep-alive\r\n",
                                       "Content-Length: 25\r\n\r\n",
                                       "Transfer-Encoding: chunked\r\n",
                                       "19\r\n" + denied_get + "\r\n",
                                       "0\r\n\r\n",
                                       "0\r\n",
                                       "\r\n",
                                       "\n",
                                       " "};
  expect_for_seeded_cases([&] {
    const Connection connection;
    for (const std::string& part :
         *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(parts))) {
      const auto cut = *rc::gen::inRange<std::size_t>(0, part.size());
      connection.relay->from_client(part.substr(0, cut));
      if (connection.relay->wants_client_bytes() == (cut == 7)) {
        connection.relay->from_server(ok);
      }
      connection.relay->from_client(part.substr(cut));
    }
    RC_ASSERT(holds_only_admitted(connection.relay->to_server, connection.guard.admitted));
  });
}

TEST(Http1Relay, PassesEveryKindOfReplyUnchanged) {
  const std::string replies =
      "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + chunked_ok +
      "3\r\nabc\r\n1\r\nd\r\n0\r\nSum: 1\r\n\r\n"
      "HTTP/1.1 200 For HEAD\r\nContent-Encoding: lzma\r\nContent-Length: 9\r\n\r\n"
      "HTTP/1.1 204 \r\n\r\nHTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n" +
      reply_with("Content-Encoding: lzma\r\nDigest: x\r\n", canary);
  for_each_split_reply(get + "HEAD /a HTTP/1.1\r\n\r\n" + get + get + get, replies, nullptr,
                       [&](const std::string& got, Relay& relay) {
                         EXPECT_EQ(got, replies);
                         EXPECT_FALSE(relay.is_done_with_client);
                       });
}

TEST(Http1Relay, StreamsBothWaysAtOnce) {
  const Connection connection(canary_patterns());
  EXPECT_EQ(connection.ask(chunked_post), chunked_post);
  EXPECT_EQ(connection.answer("HTTP/1.1 100\r\n\r\n"), "HTTP/1.1 100 \r\n\r\n");
  EXPECT_EQ(connection.ask("2\r\na"), "2\r\na");
  EXPECT_EQ(connection.answer(chunked_ok + "9\r\ndata: 1\n\n"),
            chunked_ok + "9\r\ndata: 1\n\n\r\n");
  EXPECT_EQ(connection.answer("\r\n0\r\n\r\n"), "0\r\n\r\n");
  EXPECT_EQ(connection.ask("b\r\n0\r\n\r\n" + get), "b\r\n0\r\n\r\n" + get);
}

TEST(Http1Relay, FinishesAnUploadAfterAnEarlyLastReply) {
  const Connection connection;
  connection.ask(chunked_post);
  connection.answer(reply_with("Connection: close\r\n", ""));
  EXPECT_TRUE(connection.relay->is_done_with_client);
  EXPECT_FALSE(connection.relay->is_done_with_server);
  EXPECT_EQ(connection.ask("0\r\n\r\n" + get), "0\r\n\r\n");
  EXPECT_TRUE(connection.relay->is_done_with_server);
}

TEST(Http1Relay, TellsAnEndFromAReplyThatIsCutShort) {
  const std::vector<std::pair<std::string, bool>> cases{{"", false},
                                                        {ok, false},
                                                        {"HTTP/1.0 200 OK\r\n\r\nall", false},
                                                        {"HTTP/1.1 20", true},
                                                        {ok.substr(0, ok.size() - 1), true},
                                                        {chunked_ok + "1\r\na\r\n", true}};
  for (const auto& [reply, is_broken] : cases) {
    const Connection connection;
    connection.ask(get);
    connection.answer(reply);
    EXPECT_FALSE(connection.relay->is_done_with_client);
    connection.relay->server_ended();
    EXPECT_TRUE(connection.relay->is_done_with_client && connection.relay->is_done_with_server);
    EXPECT_EQ(connection.relay->is_broken, is_broken) << reply;
  }
}

TEST(Http1Relay, DropsAReplyThatNobodyAskedFor) {
  const Connection connection;
  connection.ask(get);
  EXPECT_EQ(connection.answer(ok + ok), ok);
  EXPECT_TRUE(connection.relay->is_done_with_client);
}

TEST(Http1Relay, TurnsAMalformedReplyInto502) {
  for (const std::string& reply :
       {"SSH-2.0-" + canary + "\r\n", upgrade_reply("websocket"),
        std::string("HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n"),
        std::string("HTTP/1.1 099 Low\r\n\r\n"), reply_with("Content-Length: 1\r\n", "ab")}) {
    const Connection connection;
    connection.ask(get);
    EXPECT_THAT(connection.answer(reply), StartsWith("HTTP/1.1 502 ")) << reply;
    EXPECT_THAT(connection.guard.failures, ElementsAre(Not(HasSubstr(canary))));
    EXPECT_TRUE(connection.relay->is_done_with_client);
  }
}

TEST(Http1Upgrade, NeverOffersH2cAndOffersOtherProtocolsOnlyIfAllowed) {
  Connection connection;
  EXPECT_EQ(connection.ask(upgrade_request("tcp")), "GET /a HTTP/1.1\r\n\r\n");
  connection.guard.allows_others = true;
  EXPECT_EQ(connection.ask("GET /a HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings, X\r\n"
                           "Upgrade: H2C\r\nHTTP2-Settings: AA\r\n\r\n"),
            "GET /a HTTP/1.1\r\nConnection: X\r\n\r\n");
  EXPECT_EQ(connection.ask(upgrade_request("h2c, tcp")), upgrade_request("tcp"));
  EXPECT_THAT(connection.answer(ok + ok + upgrade_reply("h2c")), HasSubstr("HTTP/1.1 502 "));
}

TEST(Http1Upgrade, HoldsWhatFollowsUntilTheReplyDecidesWhatItIs) {
  const std::string request = upgrade_request("WebSocket", "Sec-WebSocket-Extensions: x\r\n");
  for (const bool switches : {true, false}) {
    const Connection connection;
    EXPECT_EQ(connection.ask(request + denied_get), request);
    EXPECT_FALSE(connection.relay->wants_client_bytes());
    const std::string reply = switches ? upgrade_reply("websocket") + "raw" : ok;
    EXPECT_EQ(connection.answer(reply), switches ? reply : ok + forbidden);
    EXPECT_TRUE(connection.relay->wants_client_bytes());
    EXPECT_EQ(connection.ask(get), switches ? denied_get + get : get);
  }
}

TEST(Http1Upgrade, MasksAnotherProtocolAndKeepsItHalfOpen) {
  Connection connection(canary_patterns());
  connection.guard.allows_others = true;
  connection.ask(upgrade_request("tcp"));
  EXPECT_EQ(connection.answer(upgrade_reply("tcp") + canary), upgrade_reply("tcp") + stars);
  connection.relay->server_ended();
  EXPECT_TRUE(connection.relay->is_done_with_client);
  EXPECT_EQ(connection.ask("more"), "more");
  EXPECT_FALSE(connection.relay->is_done_with_server);
}

TEST(Http1Masking, MasksWebSocketMessagesAndAllowsNoExtension) {
  const std::string extension = "Sec-WebSocket-Extensions: permessage-deflate\r\n";
  const Connection plain(canary_patterns());
  EXPECT_EQ(plain.ask(upgrade_request("websocket", extension)), upgrade_request("websocket"));
  const std::string start = upgrade_reply("websocket") + "\x81\x20";
  EXPECT_EQ(plain.answer(start + canary), start + stars);

  const Connection extended(canary_patterns());
  extended.ask(upgrade_request("websocket"));
  EXPECT_THAT(extended.answer(upgrade_reply("websocket", extension)), StartsWith("HTTP/1.1 502 "));
}

TEST(Http1Masking, MasksEveryPartOfAReplyAndKeepsItsLength) {
  const auto reply = [](const std::string& secret) {
    return "HTTP/1.1 103 \r\nA: " + secret + "\r\n\r\nHTTP/1.1 200 " + secret + "\r\n" + secret +
           ": " + secret + "\r\nContent-Length: 40\r\n\r\n<" + secret + ">canary";
  };
  for_each_split_reply(get, reply(canary), canary_patterns(), [&](const std::string& got, Relay&) {
    EXPECT_EQ(fully_masked(got), reply(stars));
  });
}

TEST(Http1Masking, MasksAcrossChunksAndInTrailers) {
  const std::string reply = chunked_ok + "10\r\n" + canary.substr(0, 16) + "\r\n10;" + canary +
                            "\r\n" + canary.substr(16) + "\r\n0\r\nEcho: " + canary + "\r\n\r\n";
  for_each_split_reply(get, reply, canary_patterns(), [&](const std::string& got, Relay&) {
    EXPECT_EQ(fully_masked(Reply(got).body), stars);
    EXPECT_THAT(got, EndsWith("\r\n0\r\nEcho: " + stars + "\r\n\r\n"));
  });
}

TEST(Http1Masking, SendsACompressedReplyInChunksWithoutItsDigests) {
  const std::string reply = reply_with("Content-Encoding: gzip\r\nContent-Digest: x\r\n",
                                       compressed("gzip", "<" + canary + ">"));
  for_each_split_reply(get, reply, canary_patterns(), [&](const std::string& got, Relay& relay) {
    EXPECT_THAT(got, StartsWith("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n"
                                "Transfer-Encoding: chunked\r\n\r\n"));
    EXPECT_TRUE(Reply(got).is_complete);
    EXPECT_EQ(fully_masked(decompressed("gzip", Reply(got).body)), "<" + stars + ">");
    EXPECT_FALSE(relay.is_done_with_client);
  });

  const Connection old(canary_patterns());
  old.ask("GET /a HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  const Reply closed(old.answer(reply));
  EXPECT_EQ(closed.head.field("Connection"), "close");
  EXPECT_EQ(decompressed("gzip", closed.body), "<" + stars + ">");
  EXPECT_TRUE(old.relay->is_done_with_client && !old.relay->is_broken);
}

TEST(Http1Masking, WithholdsWhatItCannotReadAndSaysWhy) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {reply_with("Content-Encoding: " + canary + "\r\n", "a"), "`" + stars + "` is not gzip"},
      {reply_with("Content-Encoding: br, br, br, br\r\n", "a"), "more than 3 codings"},
      {reply_with("Content-Encoding: gzip\r\n", "a", 206), "without Range"},
      {reply_with("grpc-encoding: gzip\r\n", "a"), "grpc-encoding"}};
  for (const auto& [reply, reason] : cases) {
    const Connection connection(canary_patterns());
    connection.ask(get);
    const Reply got(connection.answer(reply));
    EXPECT_EQ(got.head.status, 502);
    EXPECT_THAT(got.body, HasSubstr(reason));
    EXPECT_THAT(connection.guard.failures, ElementsAre(HasSubstr(reason)));
  }
  const Connection connection(canary_patterns());
  connection.ask(get + get);
  const std::string readable = reply_with("Content-Encoding: identity\r\n", "a", 206) +
                               reply_with("Content-Encoding: lzma\r\n", "");
  EXPECT_EQ(connection.answer(readable), readable);
  EXPECT_THAT(connection.guard.failures, IsEmpty());
}

TEST(Http1Masking, BreaksOffABodyThatIsNotWhatItsCodingSays) {
  const Connection connection(canary_patterns());
  connection.ask(get);
  const Reply got(connection.answer(reply_with("Content-Encoding: gzip\r\n", canary)));
  EXPECT_EQ(got.body, "");
  EXPECT_FALSE(got.is_complete);
  EXPECT_TRUE(connection.relay->is_done_with_client && connection.relay->is_broken);
}

}  // namespace
}  // namespace provost
