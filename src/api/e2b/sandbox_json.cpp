#include "api/e2b/sandbox_json.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "api/e2b/previews/port_address.h"
#include "base/units.h"
#include "contract/validation.h"
#include "harness/e2b/parts.h"

namespace provost::e2b {
namespace {

struct NetworkBody {
  EgressWish egress;
  Ingress ingress;

  static void describe(auto& self, auto& field) {
    EgressWish::describe(self.egress, field);
    Ingress::describe(self.ingress, field);
  }
};

struct VolumeMount {
  std::string name;
  std::string path;

  static void describe(auto& self, auto& field) {
    field("name", self.name, required);
    field("path", self.path, required);
  }
};

struct AutoResume {
  bool enabled = false;

  static void describe(auto& self, auto& field) { field("enabled", self.enabled); }
};

struct IamToken {
  std::string audience;
  std::string type;

  static void describe(auto& self, auto& field) {
    field("audience", self.audience, required);
    field("tokenType", self.type, required);
  }
};

struct Iam {
  std::map<std::string, IamToken> tokens;

  static void describe(auto& self, auto& field) { field("tokens", self.tokens); }
};

using Texts = std::map<std::string, std::string>;

struct NewSandbox {
  std::string template_id;
  std::optional<std::uint32_t> timeout;
  std::optional<double> cpu_count;
  std::optional<std::uint64_t> memory_mb;
  std::optional<bool> auto_pause;
  std::optional<bool> auto_pause_memory;
  std::optional<AutoResume> auto_resume;
  std::optional<std::uint32_t> retention;
  std::optional<bool> allow_internet_access;
  std::optional<JsonText> network;
  std::optional<Texts> metadata;
  std::optional<Texts> env;
  std::optional<JsonText> mcp;
  std::optional<JsonText> iam;
  std::optional<std::vector<VolumeMount>> volume_mounts;

  static void describe(auto& self, auto& field) {
    field("templateID", self.template_id, required);
    field("timeout", self.timeout);
    field("cpuCount", self.cpu_count);
    field("memoryMB", self.memory_mb);
    field("autoPause", self.auto_pause);
    field("autoPauseMemory", self.auto_pause_memory);
    field("autoResume", self.auto_resume);
    field("pausedRetentionSeconds", self.retention);
    field("allow_internet_access", self.allow_internet_access);
    field("network", self.network);
    field("metadata", self.metadata);
    field("envVars", self.env);
    field("mcp", self.mcp);
    field("iam", self.iam);
    field("volumeMounts", self.volume_mounts);
  }
};

Audiences audiences_of(const std::optional<JsonText>& text) {
  const auto iam = from_json_text<Iam>(text ? text->text : "{}", "`iam`", Keys::strict);
  validate_count(iam.tokens.size(), 32, "tokens in `iam`");
  Audiences audiences;
  for (const auto& [name, token] : iam.tokens) {
    validate_text(name, 128, "the name of a token");
    validate_text(token.audience, 2 * kibibyte, "the audience");
    if (token.type != "JWT-SVID") {
      throw Error(ErrorKind::unsupported, "the token type " + in_backticks(token.type) +
                                              " is not supported; there is `JWT-SVID`");
    }
    audiences[name] = token.audience;
  }
  return audiences;
}

std::int64_t whole_seconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::seconds>(duration).count();
}

double processors_of(const EnvironmentRecord& environment) {
  return environment.cpu.value_or(std::max(std::thread::hardware_concurrency(), 1U));
}

std::int64_t cpu_count_of(const EnvironmentRecord& environment) {
  return std::llround(std::ceil(processors_of(environment)));
}

std::uint64_t limit_of(const EnvironmentRecord& environment, std::string_view name) {
  const std::vector<Limit>& limits = environment.boundary.limits;
  const auto found = std::ranges::find(limits, name, &Limit::name);
  return found == limits.end() ? 0 : parse_size(found->value);
}

std::uint64_t memory_mb_of(const EnvironmentRecord& environment) {
  return environment.memory_mb.value_or(limit_of(environment, "memory") / mebibyte);
}

json::object identity_json(const Sandbox& sandbox) {
  return {{"sandboxID", sandbox.id()},
          {"templateID", sandbox.record->template_id},
          {"alias", sandbox.record->template_id},
          {"clientID", "provost"},
          {"envdVersion", envd_version},
          {"cpuCount", cpu_count_of(*sandbox.environment)},
          {"memoryMB", memory_mb_of(*sandbox.environment)}};
}

}  // namespace

Duration timeout_of(std::optional<std::uint32_t> seconds) {
  return seconds ? std::chrono::seconds(*seconds) : usual_timeout;
}

Duration retention_of(std::uint32_t seconds) {
  if (std::chrono::seconds(seconds) < std::chrono::hours(1)) {
    refuse_input("`pausedRetentionSeconds` must be at least 3600");
  }
  return std::chrono::seconds(seconds);
}

std::string idempotency_key_of(const Call& call) {
  return call.head().field("Idempotency-Key").value_or("");
}

SandboxRequest read_sandbox_request(const Call& call) {
  const auto body = call.body<NewSandbox>();
  if (body.mcp) {
    throw Error(ErrorKind::unsupported,
                "`mcp` is not supported, since it needs E2B's own gateway; declare the servers as "
                "capabilities, and connect to /mcp");
  }
  // A wish about the network that is passed over could leave it wider than was meant.
  auto network = from_json_text<NetworkBody>(body.network.value_or(JsonText{"{}"}).text,
                                             "`network`", Keys::strict);
  if (body.allow_internet_access) {
    network.egress.allow_internet_access = body.allow_internet_access;
  }
  SandboxRequest request{
      .idempotency_key = idempotency_key_of(call),
      // With a key, since the headers of `rules` could be guessed from a plain hash.
      .request_hash =
          call.backend.parts.passes.derive("request", to_json_text(body, Emit::set_only)),
      .template_id = body.template_id,
      .timeout = timeout_of(body.timeout),
      .metadata = body.metadata.value_or(Texts()),
      .env = body.env.value_or(Texts()),
      .budget = {.cpu = body.cpu_count, .memory_mb = body.memory_mb},
      .lifecycle = {.pauses = body.auto_pause.value_or(false),
                    .keeps_processes = body.auto_pause_memory.value_or(true),
                    .resumes = body.auto_resume && body.auto_resume->enabled,
                    .retention = body.retention ? retention_of(*body.retention) : Duration()},
      .egress = std::move(network.egress),
      .audiences = audiences_of(body.iam),
      .ingress = std::move(network.ingress)};
  request.budget.validate();
  for (const VolumeMount& mount : body.volume_mounts.value_or(std::vector<VolumeMount>())) {
    request.volumes.push_back({mount.name, mount.path});
  }
  return request;
}

json::object connection_json(const Call& call, const Sandbox& sandbox) {
  json::object object = identity_json(sandbox);
  object["envdAccessToken"] =
      call.backend.parts.passes.issue(token_id_of(call.caller), pass_object(sandbox.id()));
  // Also for a public one: the clients send no other token with their requests for contexts.
  object["trafficAccessToken"] =
      call.backend.parts.passes.issue(token_id_of(call.caller), traffic_object(sandbox.id()));
  object["domain"] = preview_domain(call.backend.parts.previews(), call.head());
  return object;
}

json::object summary_json(const Sandbox& sandbox) {
  const SandboxRecord& record = *sandbox.record;
  const EnvironmentRecord& environment = *sandbox.environment;
  json::object object = identity_json(sandbox);
  object["state"] = sandbox.is_paused() ? "paused" : "running";
  object["startedAt"] = to_json(record.started_at);
  object["endAt"] = to_json(record.ends_at);
  object["diskSizeMB"] = limit_of(environment, "disk") / mebibyte;
  object["metadata"] = to_json(record.metadata);
  object["pausedRetentionSeconds"] = whole_seconds(record.lifecycle.retention);
  object["expiresAt"] =
      to_json(sandbox.is_paused() ? std::optional(sandbox.expires_at()) : std::nullopt);
  std::vector<VolumeMount> mounts;
  for (const VolumeSpec& volume : environment.spec.volumes) {
    mounts.push_back({volume.name, volume.target});
  }
  object["volumeMounts"] = to_json(mounts);
  return object;
}

json::object detail_json(const Call& call, const Sandbox& sandbox) {
  const SandboxRecord& record = *sandbox.record;
  json::object object = summary_json(sandbox);
  object["domain"] = preview_domain(call.backend.parts.previews(), call.head());
  const EgressWish egress =
      show_egress(call.backend.parts, call.caller, record.egress, *sandbox.environment);
  object["allowInternetAccess"] = to_json(egress.allow_internet_access);
  object["network"] = to_json(NetworkBody{egress, record.ingress}, Emit::set_only);
  object["lifecycle"] = {{"autoResume", record.lifecycle.resumes},
                         {"onTimeout", record.lifecycle.pauses ? "pause" : "kill"}};
  return object;
}

json::object metrics_json(const Sandbox& sandbox, const ResourceSample& sample) {
  const EnvironmentRecord& environment = *sandbox.environment;
  const double share = std::min(sample.busy_processors / processors_of(environment), 1.0);
  return {{"timestamp", format_time(sample.at)},
          {"timestampUnix",
           std::chrono::floor<std::chrono::seconds>(sample.at).time_since_epoch().count()},
          {"cpuCount", cpu_count_of(environment)},
          {"cpuUsedPct", std::round(share * 10'000) / 100},
          {"memUsed", sample.memory_bytes},
          {"memCache", sample.cached_bytes},
          {"memTotal", memory_mb_of(environment) * mebibyte},
          {"diskUsed", sample.disk_bytes},
          {"diskTotal", limit_of(environment, "disk")}};
}

}  // namespace provost::e2b
