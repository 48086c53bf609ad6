// The routes of the code interpreter.

#include "api/e2b/previews/port_address.h"
#include "api/e2b/route.h"
#include "harness/e2b/interpreter/interpreter.h"
#include "harness/e2b/parts.h"

namespace provost::e2b {
namespace {

struct ExecuteBody {
  std::string code;
  std::optional<std::string> context_id;
  std::optional<std::string> language;
  std::optional<std::map<std::string, std::string>> env;

  static void describe(auto& self, auto& field) {
    field("code", self.code, required);
    field("context_id", self.context_id);
    field("language", self.language);
    field("env_vars", self.env);
  }
};

struct ContextBody {
  std::optional<std::string> language;
  std::optional<std::string> cwd;

  static void describe(auto& self, auto& field) {
    field("language", self.language);
    field("cwd", self.cwd);
  }
};

// The clients send no `X-Access-Token` with their requests for contexts.
Caller by_either_token(const Arrival& arrival) {
  const std::optional<std::string> pass = arrival.head.field("E2B-Traffic-Access-Token");
  if (!pass || arrival.head.field("X-Access-Token")) {
    return by_access_token(arrival);
  }
  const std::string sandbox_id = sandbox_id_of(arrival.head);
  return {arrival.backend.parts.passes.redeem(*pass, traffic_object(sandbox_id)), sandbox_id};
}

// The clients tell their timeouts only by closing the connection.
Asker asker_of(const Call& call) {
  call.exchange.expect_open_connection();
  const auto wait = [&exchange = call.exchange](int descriptor) {
    exchange.wait_for(descriptor, std::chrono::hours(1));
  };
  return {{call.backend.parts, call.backend.sandboxes, call.caller, call.sandbox_id, ""}, wait};
}

void execute(Call& call) {
  auto body = call.body<ExecuteBody>();
  const Cell cell{std::move(body.code), body.context_id.value_or(""), body.language.value_or(""),
                  body.env.value_or(std::map<std::string, std::string>())};
  const auto begin = [&](const std::string& operation_id) {
    call.exchange.begin_body("application/x-ndjson", {}, {{"Provost-Operation-Id", operation_id}});
  };
  call.backend.interpreter.run(
      asker_of(call), cell, {begin, [&](std::string_view events) { call.exchange.write(events); }});
}

void create_context(Call& call) {
  const auto body = call.body<ContextBody>();
  call.reply(to_json(call.backend.interpreter.create_context(
      asker_of(call), body.language.value_or(""), body.cwd.value_or(""))));
}

void list_contexts(Call& call) {
  call.reply(to_json(call.backend.interpreter.list_contexts(asker_of(call))));
}

void restart_context(Call& call) {
  call.backend.interpreter.restart_context(asker_of(call), call.ids[0]);
  call.reply_without_content();
}

void remove_context(Call& call) {
  call.backend.interpreter.remove_context(asker_of(call), call.ids[0]);
  call.reply_without_content();
}

}  // namespace

std::vector<Route> interpreter_routes() {
  return {
      {"POST", "/execute", execute, by_access_token},
      {"POST", "/contexts", create_context, by_either_token},
      {"GET", "/contexts", list_contexts, by_either_token},
      {"POST", "/contexts/{}/restart", restart_context, by_either_token},
      {"DELETE", "/contexts/{}", remove_context, by_either_token},
  };
}

}  // namespace provost::e2b
