#include "execution/channels/mcp/mcp_channel.h"

#include <algorithm>

#include <gmock/gmock.h>

#include "execution/channels/mcp/event_stream.h"
#include "execution/channels/mcp/members.h"
#include "support/error_from.h"
#include "support/loopback_errand.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

HttpAnswer answer_with(int status, std::string body, std::string type = "application/json") {
  http::Head head{.status = status, .fields = {{"Content-Type", std::move(type)}}};
  return {true, std::move(head), std::move(body)};
}

HttpAnswer stream_of(std::string events) {
  return answer_with(200, std::move(events), "text/event-stream; charset=utf-8");
}

// "ID" in an answer stands for the id of the latest request.
std::string response(const std::string& member) {
  return R"({"jsonrpc":"2.0","id":ID,)" + member + "}";
}

HttpAnswer rpc_error(int code, int status = 200) {
  return answer_with(status, response(R"("error":{"code":)" + std::to_string(code) + "}"));
}

HttpAnswer rpc_result(const std::string& result) {
  return answer_with(200, response(R"("result":)" + result));
}

std::string field_of(const HttpMessage& message, std::string_view name) {
  return http::Head{.fields = message.fields}.field(name).value_or("(none)");
}

struct McpChannel : testing::Test {
  McpChannel() {
    answers["initialize"].head->fields.push_back({"Mcp-Session-Id", "session-1"});
    errand.serve = [this](const HttpMessage& message) {
      const json::value body = parse_json(message.body.empty() ? "{}" : message.body, "the body");
      steps.push_back(message.body.empty() ? message.method : text_at(body, "method"));
      id = member_at(body, "id").is_null() ? id : json::serialize(body.at("id"));
      HttpAnswer answer = answers.at(steps.back());
      for (auto at = answer.body.find("ID"); at != std::string::npos; at = answer.body.find("ID")) {
        answer.body.replace(at, 2, id);
      }
      return answer;
    };
  }

  ChannelReply reply_to(HttpAnswer answer) {
    answers["tools/call"] = std::move(answer);
    steps.clear();
    ChannelReply reply = run_mcp(call, errand);
    EXPECT_LE(std::ranges::count(steps, "tools/call"), 1);
    return reply;
  }

  McpCall call{"https://tools.test/mcp", "order", {R"({"sku":"größe","to":{"zone":7}})"}};
  std::map<std::string, HttpAnswer> answers{
      {"server/discover", rpc_error(-32000, 400)},
      {"initialize", rpc_result(R"({"protocolVersion":"2025-06-18"})")},
      {"notifications/initialized", answer_with(202, "")},
      {"DELETE", answer_with(405, "")}};
  std::vector<std::string> steps;
  std::string id;
  LoopbackErrand errand;
};

TEST_F(McpChannel, KeepsASessionWithAnEarlierServer) {
  const ChannelReply reply = reply_to(rpc_result(
      R"({"content":[{"type":"text","text":"done"},{"type":"image","mimeType":"image/png"}]})"));
  EXPECT_EQ(reply.delivery, Delivery::succeeded);
  EXPECT_EQ(reply.output, "done\n[image image/png]");
  ASSERT_THAT(steps, ElementsAre("server/discover", "initialize", "notifications/initialized",
                                 "tools/call", "DELETE"));
  EXPECT_EQ(field_of(errand.sent[1], "MCP-Protocol-Version"), "(none)");
  EXPECT_EQ(field_of(errand.sent[3], "MCP-Protocol-Version"), "2025-06-18");
  EXPECT_EQ(field_of(errand.sent[3], "Mcp-Session-Id"), "session-1");
}

TEST_F(McpChannel, NeedsNoSessionWithAStatelessServer) {
  answers["server/discover"] = rpc_result(R"({"supportedVersions":["2026-07-28"]})");
  answers["tools/list"] = rpc_result(R"({"tools":[{"name":"order","inputSchema":{"properties":{
      "sku":{"x-mcp-header":"Sku"},"to":{"properties":{"zone":{"x-mcp-header":"Zone"}}}}}}]})");
  const ChannelReply reply = reply_to(rpc_result(R"({"content":[],"structuredContent":{"n":1}})"));
  EXPECT_EQ(parse_json(reply.output, "the output").at("n"), 1);
  ASSERT_THAT(steps, ElementsAre("server/discover", "tools/list", "tools/call"));
  EXPECT_EQ(field_of(errand.sent[2], "Mcp-Method"), "tools/call");
  EXPECT_EQ(field_of(errand.sent[2], "Mcp-Name"), "order");
  EXPECT_EQ(field_of(errand.sent[2], "Mcp-Param-Sku"), "=?base64?Z3LDtsOfZQ==?=");
  EXPECT_EQ(field_of(errand.sent[2], "Mcp-Param-Zone"), "7");
}

TEST_F(McpChannel, TroubleInTheHandshakeSendsNoCall) {
  const auto usual = answers;
  for (const auto& [step, answer] : std::vector<std::pair<std::string, HttpAnswer>>{
           {"server/discover", {.was_sent = true, .problem = "lost"}},
           {"initialize", answer_with(401, "")},
           {"initialize", answer_with(200, "<html>")},
           {"initialize", rpc_result(R"({"protocolVersion":"1999-01-01"})")},
           {"notifications/initialized", answer_with(500, "")}}) {
    answers = usual;
    answers[step] = answer;
    EXPECT_EQ(reply_to(rpc_result("{}")).delivery, Delivery::not_sent) << step;
    EXPECT_THAT(steps, testing::Not(testing::Contains("tools/call")));
  }
}

TEST_F(McpChannel, ClaimsNoMoreThanTheAnswerProves) {
  for (const auto& [answer, delivery] : std::vector<std::pair<HttpAnswer, Delivery>>{
           {{.was_sent = false, .problem = "refused"}, Delivery::not_sent},
           {rpc_error(-32602), Delivery::failed},
           {rpc_error(-32602, 400), Delivery::failed},
           {rpc_error(-32601), Delivery::refused},
           {answer_with(403, "no"), Delivery::refused},
           {rpc_error(-32603), Delivery::failed},
           {rpc_error(-32021, 400), Delivery::failed},
           {rpc_result(R"({"isError":true})"), Delivery::failed},
           {rpc_result(R"({"resultType":"input_required"})"), Delivery::failed},
           {rpc_result(R"({"resultType":"task"})"), Delivery::unknown},
           {{.was_sent = true, .problem = "lost"}, Delivery::unknown},
           {rpc_error(-32602, 502), Delivery::unknown},
           {answer_with(408, ""), Delivery::unknown},
           {answer_with(303, ""), Delivery::unknown},
           {answer_with(202, ""), Delivery::unknown},
           {answer_with(200, R"({"id":99,"result":{}})"), Delivery::unknown},
           {stream_of("data: " + response(R"("result":{})")), Delivery::unknown}}) {
    const ChannelReply reply = reply_to(answer);
    EXPECT_EQ(reply.delivery, delivery) << answer.body << ": " << reply.problem;
    EXPECT_NE(reply.problem, "");
  }
}

TEST_F(McpChannel, MasksWhatTheServerSaysBeforeCuttingIt) {
  const std::string secret = "made-up-" + std::string(400, 'x');
  errand.secrets["TOKEN"] = secret;
  for (const HttpAnswer& answer :
       {answer_with(200, response(R"("error":{"code":1,"message":")" + secret + R"("})")),
        answer_with(200, response(R"("error":{"code":")" + secret + R"("})")),
        rpc_result(R"({"resultType":")" + secret + R"("})"),
        rpc_result(R"({"isError":true,"content":[{"text":")" + secret + R"("}]})")}) {
    EXPECT_THAT(reply_to(answer).problem, HasSubstr("[secret:TOKEN]"));
  }
}

TEST_F(McpChannel, FindsItsResponseInAStream) {
  const ChannelReply reply = reply_to(stream_of(
      ": hello\r\n\r\ndata: " + response(R"("method":"ping")") + "\n\nevent: message\ndata: " +
      response("\ndata: \"result\":{\"content\":[{\"text\":\"done\"}]}") + "\r\n\r\n"));
  EXPECT_EQ(reply.delivery, Delivery::succeeded);
  EXPECT_EQ(reply.output, "done");
}

TEST_F(McpChannel, ResumesAStreamWithoutCallingAgain) {
  answers["GET"] = stream_of("data: " + response(R"("result":{})") + "\n\n");
  EXPECT_EQ(reply_to(stream_of("id: e1\nretry: 1\ndata:\n\n")).delivery, Delivery::succeeded);
  EXPECT_EQ(field_of(errand.sent.at(4), "Last-Event-Id"), "e1");
  answers["GET"] = rpc_error(-32602, 404);
  EXPECT_EQ(reply_to(stream_of("id: e1\nretry: 1\ndata:\n\n")).delivery, Delivery::unknown);
}

TEST_F(McpChannel, ACancelBeforeTheCallSendsNone) {
  errand.should_cancel = [&] { return steps.size() >= 3; };
  EXPECT_EQ(reply_to(rpc_result("{}")).delivery, Delivery::not_sent);
  EXPECT_THAT(steps, testing::Not(testing::Contains("tools/call")));
}

TEST(EventStream, LeavesOutOtherTypesAndAnUnfinishedEvent) {
  const EventStream stream =
      parse_event_stream("id: 1\rdata:a\rdata\r\revent: other\ndata: b\n\nid: 2\ndata: c\n");
  EXPECT_THAT(stream.messages, ElementsAre("a\n"));
  EXPECT_EQ(stream.last_id, "1");
}

TEST(McpCall, IsChecked) {
  const auto complaint = [](const McpCall& call) {
    return error_from([&] { validate_mcp_call(call); });
  };
  EXPECT_EQ(complaint({"https://a.test/{team}/mcp", "t", {R"("{all}")"}}), "(no error)");
  EXPECT_THAT(complaint({"stdio:server", "t"}), HasSubstr("expected a URL"));
  EXPECT_THAT(complaint({"https://u:p@a.test", "t"}), HasSubstr("no user or password"));
  EXPECT_THAT(complaint({"https://a.test", ""}), HasSubstr("name a tool"));
  EXPECT_THAT(complaint({"https://a.test", "t", {"[]"}}), HasSubstr("an object"));
  EXPECT_THAT(complaint({"https://a.test", "t", {}, {{"Mcp-Name", "x"}}}), HasSubstr("sets the"));
  EXPECT_THAT(complaint({"https://a.test", "t", {}, {{"X", "a\r\nb"}}}), HasSubstr("malformed"));
}

}  // namespace
}  // namespace provost
