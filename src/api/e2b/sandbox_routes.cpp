// The routes of a sandbox's life. Older clients use those without /v2.

#include <algorithm>

#include "api/e2b/route.h"
#include "api/e2b/sandbox_filter.h"
#include "api/e2b/sandbox_json.h"
#include "contract/validation.h"

namespace provost::e2b {
namespace {

constexpr std::uint32_t most_forks = 20;

// What the routes of one sandbox take. Each reads its own part.
struct SandboxChange {
  std::optional<std::uint32_t> timeout;
  std::optional<std::uint32_t> count;
  std::optional<bool> memory;
  std::optional<std::uint32_t> cpu_count;
  std::optional<std::uint64_t> memory_mb;
  std::optional<std::uint32_t> retention;

  Processes processes() const { return memory.value_or(true) ? Processes::keep : Processes::end; }

  static void describe(auto& self, auto& field) {
    field("timeout", self.timeout);
    field("count", self.count);
    field("memory", self.memory);
    field("cpuCount", self.cpu_count);
    field("memoryMB", self.memory_mb);
    field("pausedRetentionSeconds", self.retention);
  }
};

Sandboxes& sandboxes(const Call& call) {
  return call.backend.sandboxes;
}

void create_sandbox(Call& call) {
  call.reply(connection_json(call, sandboxes(call).create(call.caller, read_sandbox_request(call))),
             201);
}

void list_sandboxes(Call& call) {
  const SandboxFilter filter(call.query);
  const std::string order = call.query.text("order").value_or("desc");
  if (order != "asc" && order != "desc") {
    refuse_input("`order` must be asc or desc");
  }
  std::vector<Call::Listed> listed;
  for (const Sandbox& sandbox : sandboxes(call).list(call.caller)) {
    if (filter.passes(sandbox)) {
      listed.push_back(
          {format_time(sandbox.record->started_at) + sandbox.id(), summary_json(sandbox)});
    }
  }
  call.reply_with_page(std::move(listed), order == "desc");
}

void list_running_sandboxes(Call& call) {
  const SandboxFilter filter(call.query);
  json::array listed;
  for (const Sandbox& sandbox : sandboxes(call).list(call.caller)) {
    if (!sandbox.is_paused() && filter.passes(sandbox)) {
      listed.push_back(summary_json(sandbox));
    }
  }
  call.reply(listed);
}

void show_sandbox(Call& call) {
  call.reply(detail_json(call, sandboxes(call).show(call.caller, call.ids[0])));
}

void kill_sandbox(Call& call) {
  sandboxes(call).kill(call.caller, call.ids[0]);
  call.reply_without_content();
}

void connect_to_sandbox(Call& call) {
  const auto change = call.body<SandboxChange>();
  const bool was_paused = sandboxes(call).show(call.caller, call.ids[0]).is_paused();
  if (change.cpu_count || change.memory_mb) {
    throw Error(
        ErrorKind::unsupported,
        "a sandbox keeps its size; take a snapshot, and create one of another size from it");
  }
  const Sandbox sandbox = sandboxes(call).connect(call.caller, call.ids[0],
                                                  timeout_of(change.timeout), change.processes());
  call.reply(connection_json(call, sandbox), was_paused ? 201 : 200);
}

void resume_sandbox(Call& call) {
  if (!sandboxes(call).show(call.caller, call.ids[0]).is_paused()) {
    throw Error(ErrorKind::conflict, "the sandbox " + call.ids[0] + " is running already");
  }
  connect_to_sandbox(call);
}

void pause_sandbox(Call& call) {
  if (!sandboxes(call).pause(call.caller, call.ids[0], call.body<SandboxChange>().processes())) {
    // The clients read every 409 in this way.
    throw http::Problem(409, "the sandbox " + call.ids[0] + " is paused already");
  }
  call.reply_without_content();
}

void pause_or_fail(Call& call) {
  try {
    pause_sandbox(call);
  } catch (const http::Problem&) {
    throw;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::conflict) {
      throw Error(ErrorKind::unavailable, error.what());
    }
    throw;
  }
}

void set_sandbox_timeout(Call& call) {
  const auto change = call.body<SandboxChange>();
  if (!change.timeout) {
    refuse_input("`timeout` is required");
  }
  sandboxes(call).set_timeout(call.caller, call.ids[0], timeout_of(change.timeout));
  call.reply_without_content();
}

void set_paused_retention(Call& call) {
  const std::optional<std::uint32_t> seconds = call.body<SandboxChange>().retention;
  sandboxes(call).set_retention(call.caller, call.ids[0],
                                seconds ? std::optional(retention_of(*seconds)) : std::nullopt);
  call.reply_without_content();
}

void set_sandbox_network(Call& call) {
  sandboxes(call).set_egress(
      call.caller, call.ids[0],
      from_json_text<EgressWish>(call.exchange.request().body, "the request", Keys::strict));
  call.reply_without_content();
}

void fork_sandbox(Call& call) {
  const auto change = call.body<SandboxChange>();
  const std::uint32_t count = change.count.value_or(1);
  if (count < 1 || count > most_forks) {
    refuse_input("`count` must be from 1 to " + std::to_string(most_forks));
  }
  sandboxes(call).show(call.caller, call.ids[0]);
  const std::string key = idempotency_key_of(call);
  json::array results;
  for (std::uint32_t index = 0; index < count; ++index) {
    try {
      const Sandbox fork =
          sandboxes(call).fork(call.caller, call.ids[0], timeout_of(change.timeout),
                               key.empty() ? "" : key + " " + std::to_string(index));
      results.push_back(json::object{{"sandbox", connection_json(call, fork)}});
    } catch (const Error& error) {
      const json::object failure{{"code", as_api_error(error).status()},
                                 {"message", to_utf8(error.what())}};
      results.push_back(json::object{{"error", failure}});
    }
  }
  call.reply(results, 201);
}

void show_metrics(Call& call) {
  const Sandbox sandbox = sandboxes(call).show(call.caller, call.ids[0]);
  const std::uint64_t start = call.query.number("start").value_or(0);
  const std::optional<std::uint64_t> end = call.query.number("end");
  json::array listed;
  for (const ResourceSample& sample : sandboxes(call).measure(call.caller, call.ids[0])) {
    json::object metrics = metrics_json(sandbox, sample);
    const auto second = metrics.at("timestampUnix").to_number<std::uint64_t>();
    if (second >= start && second <= end.value_or(second)) {
      listed.push_back(std::move(metrics));
    }
  }
  call.reply(listed);
}

// Unlike other use, this resumes nothing.
void show_health(Call& call) {
  const std::optional<Sandbox> sandbox = sandboxes(call).book().find(call.sandbox_id);
  if (!sandbox || sandbox->is_paused()) {
    // The clients look for "was not found".
    throw Away("the sandbox " + call.sandbox_id + " was not found among those that run");
  }
  call.reply_without_content();
}

}  // namespace

std::vector<Route> sandbox_routes() {
  return {
      {"POST", "/sandboxes", create_sandbox},
      {"POST", "/v2/sandboxes", create_sandbox},
      {"GET", "/sandboxes", list_running_sandboxes},
      {"GET", "/v2/sandboxes", list_sandboxes},
      {"GET", "/sandboxes/{}", show_sandbox},
      {"DELETE", "/sandboxes/{}", kill_sandbox},
      {"POST", "/sandboxes/{}/connect", connect_to_sandbox},
      {"POST", "/v2/sandboxes/{}/connect", connect_to_sandbox},
      {"POST", "/sandboxes/{}/resume", resume_sandbox},
      {"POST", "/sandboxes/{}/pause", pause_or_fail},
      {"POST", "/sandboxes/{}/timeout", set_sandbox_timeout},
      {"PUT", "/sandboxes/{}/paused-retention", set_paused_retention},
      {"PUT", "/sandboxes/{}/network", set_sandbox_network},
      {"POST", "/sandboxes/{}/fork", fork_sandbox},
      {"GET", "/sandboxes/{}/metrics", show_metrics},
      {"GET", "/health", show_health, by_access_token},
  };
}

}  // namespace provost::e2b
