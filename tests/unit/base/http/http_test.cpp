#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <thread>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/http/client.h"
#include "base/http/server.h"
#include "base/http/socket.h"
#include "base/unix_socket.h"
#include "support/scratch_folder.h"

namespace provost::http {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

constexpr std::string_view last_request = "GET /echo HTTP/1.1\r\nConnection: close\r\n\r\n";

void echo_after_upgrade(Exchange& exchange) {
  const Exchange::Upgraded tunnel = exchange.upgrade("echo");
  send_all(tunnel.socket, tunnel.unsent + tunnel.received);
}

void respond(Exchange& exchange) {
  const Request& request = exchange.request();
  const std::string& target = request.head.target;
  if (target == "/echo") {
    exchange.reply(200, bytes_type, "<" + request.body + ">");
  } else if (target == "/streamed") {
    std::string body;
    exchange.read_body([&](std::string_view bytes) { body += bytes; });
    exchange.reply(200, bytes_type, "[" + body + "]");
  } else if (target == "/uid") {
    exchange.reply(200, bytes_type, request.peer_uid ? std::to_string(*request.peer_uid) : "none");
  } else if (target == "/upgrade") {
    echo_after_upgrade(exchange);
  } else if (target == "/missing") {
    throw Error(ErrorKind::not_found, "no such \xff thing");
  } else {
    exchange.begin_body(bytes_type);
    exchange.write("one ");
    exchange.write("");
    exchange.write("two");
    if (target == "/broken") {
      throw Error(ErrorKind::conflict, "too late to say");
    }
    while (target == "/endless") {
      exchange.write(std::string(mebibyte, 'x'));
    }
  }
}

Handler route(const Request& request) {
  if (request.head.target == "/private") {
    throw Problem(401, "who are you?").with_field("WWW-Authenticate", "Bearer");
  }
  return respond;
}

class RunningServer {
 public:
  explicit RunningServer(ServerLimits limits = {}) : server_(route, std::move(limits)) {
    TcpListener tcp = listen_on_host({"127.0.0.1", 0});
    address_ = tcp.address;
    server_.add_listener(std::move(tcp.socket));
    server_.add_listener(listen_on_path(folder_ / "socket"));
    thread_ = std::thread([this] { server_.run(); });
  }
  RunningServer(const RunningServer&) = delete;
  RunningServer& operator=(const RunningServer&) = delete;
  ~RunningServer() {
    server_.stop();
    thread_.join();
  }

  Descriptor by_tcp() const { return connect_to_host(address_); }
  Descriptor by_path() const { return connect_to_path(folder_ / "socket"); }
  Server& server() { return server_; }

 private:
  ScratchFolder folder_;
  HostPort address_;
  Server server_;
  std::thread thread_;
};

// All that the server sends until it closes.
std::string converse(const Descriptor& connection, std::string_view bytes) {
  send_all(connection.get(), bytes);
  return read_to_end(connection.get(), 64 * mebibyte, "the reply");
}

std::string read_once(const Descriptor& connection) {
  std::array<char, 4096> buffer{};
  return {buffer.data(), read_some(connection.get(), buffer)};
}

std::string head_of_size(std::size_t size) {
  const std::string start = "GET /echo HTTP/1.1\r\nConnection: close\r\nX: ";
  return start + std::string(size - start.size() - 4, 'x') + "\r\n\r\n";
}

TEST(HttpServer, AnswersOnBothKindsOfSocketAndKnowsThePeerOnOne) {
  const RunningServer running;
  EXPECT_EQ(Call(running.by_tcp(), {"GET", "/uid"}).body(), "none");
  EXPECT_EQ(Call(running.by_path(), {"GET", "/uid"}).body(), std::to_string(geteuid()));
}

TEST(HttpServer, ServesPipelinedAndChunkedRequestsInOrder) {
  const RunningServer running;
  const std::string replies = converse(running.by_tcp(),
                                       "POST /echo HTTP/1.1\r\nContent-Length: 1\r\n\r\na"
                                       "GET /missing HTTP/1.1\r\n\r\n"
                                       "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                                       "1\r\nb\r\n2\r\ncd\r\n0\r\n\r\n" +
                                           std::string(last_request));
  EXPECT_THAT(replies, testing::MatchesRegex(".*<a>.*404 Not Found.*<bcd>.*<>"));
}

TEST(HttpServer, AsksForTheBodyOnlyAfterAdmission) {
  const RunningServer running;
  const std::string rest = " HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n";
  const Descriptor admitted = running.by_tcp();
  send_all(admitted.get(), "POST /echo" + rest);
  EXPECT_EQ(read_once(admitted), "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_THAT(converse(admitted, "hi" + std::string(last_request)), HasSubstr("<hi>"));
  EXPECT_THAT(converse(running.by_tcp(), "POST /private" + rest),
              AllOf(StartsWith("HTTP/1.1 401"), HasSubstr("WWW-Authenticate: Bearer")));
}

TEST(HttpServer, TakesABodyUpToTheLimitAndTellsAClientThatSendsMore) {
  const RunningServer running;
  std::string body(largest_request_body, 'x');
  EXPECT_EQ(Call(running.by_tcp(), {"POST", "/echo", {}, body}).body().size(), body.size() + 2);
  body += 'x';
  for (const Descriptor& connection : {running.by_tcp(), running.by_path()}) {
    const std::string head = "POST /echo HTTP/1.1\r\nContent-Length: 16777217\r\n\r\n";
    EXPECT_THAT(converse(connection, head + body),
                AllOf(StartsWith("HTTP/1.1 413"), HasSubstr("limit of 16 MiB")));
  }
  const std::string chunked =
      "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1000001\r\n";
  EXPECT_THAT(converse(running.by_tcp(), chunked + body), StartsWith("HTTP/1.1 413"));
}

TEST(HttpServer, TakesAHeadUpToTheLimit) {
  const RunningServer running;
  EXPECT_THAT(converse(running.by_tcp(), head_of_size(largest_head)), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(converse(running.by_tcp(), head_of_size(largest_head + 1)),
              AllOf(StartsWith("HTTP/1.1 431"), HasSubstr("limit of 16 KiB")));
}

TEST(HttpServer, RefusesMessagesWhoseEndIsInDoubt) {
  const RunningServer running;
  for (const std::string fields :
       {"Content-Length: 1\r\nContent-Length: 2", "Content-Length: -1", "Transfer-Encoding: gzip",
        "Content-Length: 1\r\nTransfer-Encoding: chunked", "no colon"}) {
    EXPECT_THAT(converse(running.by_tcp(), "POST /echo HTTP/1.1\r\n" + fields + "\r\n\r\nab"),
                AllOf(StartsWith("HTTP/1.1 400"), HasSubstr(problem_type)))
        << fields;
  }
  const std::string endless_extension =
      "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;" + std::string(mebibyte, 'x');
  EXPECT_THAT(converse(running.by_tcp(), endless_extension), StartsWith("HTTP/1.1 431"));
}

TEST(HttpServer, StreamsAndShowsWhenAStreamWasCutShort) {
  const RunningServer running;
  EXPECT_EQ(Call(running.by_tcp(), {"GET", "/stream"}).body(), "one two");
  EXPECT_THROW(Call(running.by_tcp(), {"GET", "/broken"}).body(), ConnectionLost);
  EXPECT_THAT(converse(running.by_tcp(), "GET /stream HTTP/1.0\r\n\r\n"),
              EndsWith("\r\n\r\none two"));
  EXPECT_THAT(converse(running.by_tcp(), "HEAD /endless HTTP/1.1\r\n\r\n"), EndsWith("\r\n\r\n"));
}

TEST(HttpServer, HandsOverTheConnectionWithWhatCameEarly) {
  const RunningServer running;
  EXPECT_THAT(converse(running.by_path(), "GET /upgrade HTTP/1.1\r\n\r\nearly"),
              AllOf(StartsWith("HTTP/1.1 101"), EndsWith("Upgrade: echo\r\n\r\nearly")));
}

TEST(HttpServer, GivesUpOnSlowClients) {
  const RunningServer running({.read_patience = 100ms, .write_patience = 50ms});
  EXPECT_EQ(converse(running.by_tcp(), ""), "");
  EXPECT_THAT(converse(running.by_tcp(), "GET /echo HT"), StartsWith("HTTP/1.1 408"));
  EXPECT_THAT(converse(running.by_tcp(), "POST /echo HTTP/1.1\r\nContent-Length: 2\r\n\r\na"),
              StartsWith("HTTP/1.1 408"));
  const Descriptor never_reads = running.by_path();
  send_all(never_reads.get(), "GET /endless HTTP/1.1\r\n\r\n");
  EXPECT_THROW(send_all(never_reads.get(), std::string(8 * mebibyte, 'x')), ConnectionLost);
}

TEST(HttpServer, CapsEachListenerAndHoldsNoThreadForIdleClients) {
  const RunningServer running({.connections = 50});
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto threads_before = threads();
  std::vector<Descriptor> idle(50);
  for (Descriptor& connection : idle) {
    connection = running.by_tcp();
    send_all(connection.get(), "GET /ec");
  }
  EXPECT_THAT(converse(running.by_tcp(), last_request), StartsWith("HTTP/1.1 503"));
  EXPECT_LE(threads(), threads_before);
  EXPECT_THAT(converse(running.by_path(), last_request), StartsWith("HTTP/1.1 200"));
}

TEST(HttpServer, OutlastsAShortageOfDescriptors) {
  const RunningServer running;
  ASSERT_THAT(converse(running.by_path(), last_request), StartsWith("HTTP/1.1 200"));
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit tight{64, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &tight);
  std::vector<Descriptor> hoard;
  while (Descriptor spare{dup(STDERR_FILENO)}) {
    hoard.push_back(std::move(spare));
  }
  hoard.pop_back();
  const Descriptor waiting = running.by_path();
  send_all(waiting.get(), last_request);
  wait_readable(waiting.get(), 100ms);
  hoard.clear();
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_THAT(converse(waiting, ""), StartsWith("HTTP/1.1 200"));
}

TEST(HttpServer, StopsWhileClientsAreIdleOrNotReading) {
  Descriptor idle;
  Descriptor not_reading;
  {
    RunningServer running({.stop_patience = 10ms});
    idle = running.by_path();
    not_reading = running.by_path();
    send_all(not_reading.get(), "GET /endless HTTP/1.1\r\n\r\n");
    ASSERT_THAT(read_once(not_reading), StartsWith("HTTP/1.1 200"));
    running.server().stop_accepting();
    while (running.by_path()) {
      std::this_thread::sleep_for(1ms);
    }
    EXPECT_THAT(converse(idle, last_request), StartsWith("HTTP/1.1 200"));
  }
  EXPECT_THAT(converse(not_reading, ""), Not(EndsWith("0\r\n\r\n")));
}

TEST(HttpParser, ReadsTheSameHoweverTheBytesAreSplit) {
  const std::string message =
      "POST /a?b HTTP/1.1\r\nUpgrade: h2c\r\nupgrade: Echo\r\nTransfer-Encoding: chunked\r\n\r\n"
      "3\r\nabc\r\n2;x=y\r\nde\r\n0\r\nTrailer: z\r\n\r\nnext";
  EXPECT_TRUE(rc::check([&] {
    const std::unique_ptr<Parser> parser = Parser::for_request(5);
    for (std::string_view rest = message; !rest.empty();) {
      const std::string_view part = rest.substr(0, *rc::gen::inRange(1, 40));
      parser->feed(part);
      rest.remove_prefix(part.size());
    }
    RC_ASSERT(parser->is_complete());
    RC_ASSERT(parser->head().value().lists("UPGRADE", "echo"));
    RC_ASSERT(parser->take_body() == "abcde");
    RC_ASSERT(parser->take_surplus() == "next");
  }));
}

TEST(HttpProblem, CarriesKindAndMembersAcrossTheWire) {
  const std::string text = Problem::from(Error(ErrorKind::conflict, "bad \xff byte"))
                               .with_member("rule_id", "r")
                               .json_text();
  const Problem read = Problem::parse(500, text);
  EXPECT_EQ(read.kind(), ErrorKind::conflict);
  EXPECT_EQ(read.json_text(), text);
  EXPECT_STREQ(Problem::parse(502, "<html>").what(), "the server answered 502 Bad Gateway: <html>");
}

TEST(HttpUrl, AnyBytesSurviveAsASegmentAndInAQuery) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const Target target = parse_target(with_query("/v1/x" + percent_encode(bytes), {{"k", bytes}}));
    RC_ASSERT(target.segments == (std::vector<std::string>{"v1", "x" + bytes}));
    RC_ASSERT(target.query.at(0).value == bytes);
  }));
  EXPECT_EQ(parse_target("/?k=a+b%2B").query.at(0).value, "a b+");
  EXPECT_THROW(parse_target("/a%zz"), Error);
  EXPECT_THROW(format_head("GET / HTTP/1.1", {{"A", "b\r\nC: d"}}), Error);
}

TEST(HttpServer, LetsAHandlerReadABodyBeyondTheLimit) {
  const RunningServer running(
      {.body = 3, .streams_body = [](const Head& head) { return head.target != "/echo"; }});
  const auto post = [](const std::string& target) {
    return "POST " + target + " HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n";
  };
  const Descriptor connection = running.by_tcp();
  send_all(connection.get(), post("/streamed"));
  EXPECT_THAT(read_once(connection), StartsWith("HTTP/1.1 100"));
  EXPECT_THAT(converse(connection, "12345" + std::string(last_request)),
              AllOf(HasSubstr("[12345]"), EndsWith("<>")));
  EXPECT_THAT(converse(running.by_tcp(), post("/echo")), StartsWith("HTTP/1.1 413"));
  // The unread body must not be taken for the next request.
  EXPECT_THAT(converse(running.by_tcp(), post("/missing")),
              AllOf(StartsWith("HTTP/1.1 404"), HasSubstr("Connection: close")));
}

TEST(HttpServer, DoesNotKnowThePeerOfAnAdoptedUnixSocket) {
  RunningServer running;
  auto [near, far] = make_socket_pair(SOCK_STREAM);
  running.server().adopt(std::move(far));
  EXPECT_EQ(Call(std::move(near), {"GET", "/uid"}).body(), "none");
}

TEST(HttpUrl, ReadsAddresses) {
  EXPECT_EQ(parse_host_port("[::1]:0").host, "::1");
  EXPECT_EQ(parse_host_port("[::1]:7420").text(), "[::1]:7420");
  const ServerUrl url = parse_server_url("http://localhost/provost/");
  EXPECT_EQ(url.address.text() + url.path_prefix, "localhost:80/provost");
  for (const char* bad : {"localhost", ":80", "host:65536", "host:", "user@host:1"}) {
    EXPECT_THROW(parse_host_port(bad), Error) << bad;
  }
  EXPECT_FALSE(url.is_https);
  EXPECT_TRUE(parse_server_url("https://localhost").is_https);
  EXPECT_EQ(parse_server_url("https://localhost").address.port, 443);
  EXPECT_THROW(parse_server_url("localhost:7420"), Error);
}

TEST(HttpSocket, NamesAnAddressThatIsTaken) {
  const TcpListener first = listen_on_host({"localhost", 0});
  EXPECT_THAT([&] { listen_on_host(first.address); },
              ThrowsMessage<Error>(HasSubstr("cannot listen on " + first.address.text())));
}

}  // namespace
}  // namespace provost::http
