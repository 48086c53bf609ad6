#include "api/openapi/request_rules.h"

#include <string>

#include "api/rest/query_keys.h"
#include "contract/approval.h"
#include "contract/environment_record.h"
#include "contract/operation.h"
#include "contract/volume.h"

namespace provost::openapi {
namespace {

constexpr std::string_view name_form = "[A-Za-z0-9][A-Za-z0-9._:-]{0,127}";
constexpr std::string_view secret_form = "[A-Za-z_][A-Za-z0-9_]{0,127}";
constexpr std::string_view template_form = "[A-Za-z0-9][A-Za-z0-9._-]{0,127}";
constexpr std::string_view hash_form = "sha256:[0-9a-f]{64}";
constexpr std::string_view mode_form = "0?[0-7]{3}";
constexpr std::int64_t day_ms = 86'400'000;

json::object in_form(std::string_view form) {
  return {{"pattern", "^" + std::string(form) + "$"}};
}

// Empty text is as good as none.
json::object empty_or(std::string_view form) {
  return in_form("(" + std::string(form) + ")?");
}

json::object between(std::int64_t least, std::int64_t most) {
  return {{"minimum", least}, {"maximum", most}};
}

json::object up_to(std::size_t count, const json::object& each = {}) {
  return {{"maxItems", count}, {"items", each}};
}

json::object noting(std::string_view description, json::object rule = {}) {
  rule["description"] = description;
  return rule;
}

json::object for_example(std::string_view text, json::object rule = {}) {
  rule["examples"].emplace_array().push_back(parse_json(text, "an example"));
  return rule;
}

// clang-format off
json::object shared_rules() {
  const json::object secrets = up_to(128, in_form(secret_form));
  const json::object lifetime = between(100, 3650 * day_ms);
  constexpr std::int64_t most_mb = std::int64_t{1} << 30;
  return {
    {".operation_id", noting("Sent again with the same request, it gives the first outcome. Made up if absent", empty_or(name_form))},
    {".timeout_ms", between(1, 7 * day_ms)},
    {".checks", up_to(32)},
    {".artifacts", noting("Globs of files to keep", up_to(256))},
    {".labels", {{"maxProperties", 64}, {"propertyNames", in_form(name_form)}, {"additionalProperties", {{"maxLength", 1024}}}}},
    {".env", {{"maxProperties", 1024}, {"propertyNames", in_form("[^=]+")}}},
    {".cwd", noting("Absolute, or relative to the workspace")},
    {".cpu", {{"minimum", 0.01}, {"maximum", 4096}}},
    {".memory_mb", between(8, most_mb)},
    {".disk_mb", between(1, most_mb)},
    {".output_mb", between(1, most_mb)},
    {".pids", between(1, 4'000'000)},
    {".template", noting("NAME, NAME:VERSION or a digest")},
    {".image", noting("An OCI image, in place of a template")},
    {".workspace", noting("`upload:sha256:HEX`, `image:PATH`, or for the owner a host path. Absent: an empty one")},
    {".hide", up_to(256)},
    {".mounts", up_to(64)},
    {".home", empty_or(name_form)},
    {".profile", empty_or(name_form)},
    {".volumes", up_to(16)},
    {".devices", up_to(16, in_form(name_form))},
    {".tool_path", up_to(256, {{"pattern", "^/"}})},
    {".secrets", secrets},
    {".ssh_keys", secrets},
    {".unsafe_expose_secrets", secrets},
    {".idle_ttl_ms", lifetime},
    {".hard_ttl_ms", lifetime},
    {".ready", noting("Probes: tcp:PORT, http:PORT[/PATH], cdp:PORT, process:NAME, file:PATH or command:TEXT", up_to(16))},
    {".ready_timeout_ms", between(1, 7 * day_ms)},
    {".publish", noting("PORT, or HOST-PORT:PORT", up_to(32, in_form("[0-9]+(:[0-9]+)?")))},
    {".snapshot_id", empty_or(name_form)},
    {".url", {{"pattern", "^https?://"}}},
    {".settle", noting("How long to ask again while it does not hold, as in `30s`")},
    {"MountSpec.source", {{"pattern", "^/"}}},
    {"VolumeSpec.name", in_form(name_form)},
    {"VolumeSpec.target", {{"pattern", "^/"}}},
    {"NetworkPolicy.allow", noting("Rules such as `example.com` or `*.example.com:443`", up_to(1000))},
    {"NetworkPolicy.deny", noting("Addresses and CIDR ranges that are not reached under any name", up_to(1000))},
    {"NetworkPolicy.deny_except", noting("Hosts for which `deny` does not hold. They must still be allowed", up_to(1000))},
    {"AddedHeaders", noting("Headers that the gateway sets on a host's HTTPS requests")},
    {"HeaderPart", noting("Has exactly one of `text`, `sealed` and `secret`")},
    {"SecretRoute", noting("Where a secret with `hosts_by_policy` may go")},
    {"NetworkPolicy.bytes_per_second", {{"minimum", 1024}}},
    {"NetworkPolicy.max_bytes", {{"minimum", 1}}},
  };
}

json::object proposal_rules() {
  return {
    {"Proposal", for_example(R"({"action": {"type": "exec", "argv": ["echo", "hi"]}, "checks": [{"type": "output", "contains": "hi"}]})")},
    {"Proposal.run_id", empty_or(name_form)},
    {"Proposal.environment", noting("A spec for a fresh sandbox, or the id or name of a living environment")},
    {"Task", for_example(R"({"steps": [{"name": "greet", "action": {"type": "exec", "argv": ["echo", "hi"]}}]})")},
    {"Task.run_id", empty_or(name_form)},
    {"Task.steps", {{"minItems", 1}, {"maxItems", 256}}},
    {"TaskStep.name", {{"minLength", 1}, {"maxLength", 256}}},
    {"ExecAction.argv", noting("The program and its arguments. No shell reads them", {{"minItems", 1}})},
    {"FileAction", for_example(R"({"type": "file", "verb": "list", "path": "."})")},
    {"FileAction.path", noting("Absolute, or relative to the workspace or to `~`", {{"minLength", 1}})},
    {"FileAction.mode", empty_or(mode_form)},
    {"FileAction.content_hash", empty_or(hash_form)},
    {"LifecycleAction", noting("Only the daemon proposes this")},
    {"CallAction.request", noting("Only the daemon sets this")},
    {"CallAction.compensates", noting("Only the daemon sets this")},
    {"CallAction.arguments", noting("An object, as the capability's `input` describes it")},
    {"OutputCheck.content_hash", in_form(hash_form)},
    {"FileCheck.content_hash", in_form(hash_form)},
    {"CommandCheck.command", noting("Runs under `sh -c`, in a fresh environment with the base and the patch", {{"minLength", 1}})},
    {"CommandCheck.setup", up_to(32, {{"minLength", 1}})},
    {"HttpCheck.status", between(200, 599)},
    {"CaughtRequest.url", json::object()},
  };
}

json::object screen_rules() {
  const json::object address = noting("The whole address, or a path; `*` stands for any text");
  return {
    {"BrowserAction", for_example(R"({"type": "browser", "verb": "click", "ref": "e5", "snapshot": true})", noting("One step in an environment of the kind `browser`. A field that the verb does not use is refused"))},
    {"BrowserAction.url", noting("Where to go. For `wait`, a part of the address")},
    {"BrowserAction.target", noting("The step is refused unless the element acts on the resource with this id")},
    {"BrowserAction.origin", noting("The step is refused unless it is on this origin")},
    {"BrowserAction.reason", noting("Why no element would do. A step with `at` needs it")},
    {"BrowserAction.secret", noting("For `type`, in place of `text`: a secret of the environment", empty_or(secret_form))},
    {"BrowserAction.paths", noting("For `upload`: files of the environment")},
    {"BrowserAction.find", noting("The snapshot has only the lines with this text")},
    {"BrowserAction.offset", noting("Lines of the snapshot to pass over")},
    {"BrowserAction.budget", noting("The most bytes of the snapshot", between(256, 16 << 20))},
    {"BrowserAction.files", noting("For `upload`. They may have 8 MiB in all", up_to(100))},
    {"BrowserAction.values", noting("For `select`: labels or values", up_to(1000))},
    {"BrowserAction.width", between(0, 4096)},
    {"BrowserAction.height", between(0, 4096)},
    {"DesktopAction.width", between(0, 3840)},
    {"DesktopAction.height", between(0, 2160)},
    {"DesktopAction", for_example(R"({"type": "desktop", "verb": "click", "at": {"x": 310, "y": 220}, "window": "Editor"})", noting("One step in an environment of the kind `desktop`. A field that the verb does not use is refused"))},
    {"DesktopAction.window", noting("An id, or a part of a title. Input is refused unless it would go there")},
    {"DesktopAction.seen", noting("The `screen_id` of a screenshot. Input is refused if its place has changed since")},
    {"DesktopAction.again", noting("Repeat a click although it has changed nothing")},
    {".ref", noting("The reference that a snapshot gave the element", empty_or("e[0-9]{1,15}"))},
    {".selector", noting("CSS, within any one document or shadow root", {{"maxLength", 4096}})},
    {".within", noting("Text that the element's row, item, form or dialog has", {{"maxLength", 4096}})},
    {".clicks", between(1, 3)},
    {".modifiers", noting("Keys that are held meanwhile", up_to(4))},
    {".settle_ms", noting("The longest wait for things to come to rest; 0 for none")},
    {"BrowserAction.path", noting("The points that a drag goes through", up_to(256))},
    {"DesktopAction.path", noting("The points that a drag goes through", up_to(256))},
    {"BrowserAction.dx", between(-1'000'000, 1'000'000)},
    {"BrowserAction.dy", between(-1'000'000, 1'000'000)},
    {"DesktopAction.dx", between(-100'000, 100'000)},
    {"DesktopAction.dy", between(-100'000, 100'000)},
    {"Point", noting("In pixels of a screenshot")},
    {"Point.x", between(0, 16'384)},
    {"Point.y", between(0, 16'384)},
    {"PageCheck", for_example(R"({"type": "page", "text": "Saved", "response": {"method": "POST", "url": "/orders"}})", noting("All that is given must hold, and at least one condition is needed"))},
    {"PageCheck.url", address},
    {"PageCheck.visit", noting("Is loaded afresh. Absent: the action's tab as it is")},
    {"PageCheck.serve", noting("Runs under `sh -c` in a fresh environment with the base and the patch, where a new browser does the `visit`")},
    {"ElementCondition.count", noting("Of those that are shown. Absent: at least one")},
    {"ResponseCondition.url", address},
    {"ResponseCondition.status", noting("Absent: any of 200 to 399")},
  };
}

json::object other_rules() {
  return {
    {"EnvironmentRequest", for_example(R"({"idle_ttl_ms": 600000, "labels": {"purpose": "demo"}})")},
    {"EnvironmentRequest.name", empty_or(name_form)},
    {"ForkRequest.name", empty_or(name_form)},
    {"SignalRequest.signal", between(1, 64)},
    {"RevocationRequest", noting("Give one of the two", {{"minProperties", 1}})},
    {"Cancellation", noting("Give at least one of the two", {{"minProperties", 1}})},
    {"Cancellation.labels", json::object()},
    {"ReplayRequest.of", noting("A Run, an operation or a living environment", in_form(name_form))},
    {"DestinationQuestion.destination", for_example(R"("example.com:443")", noting("[METHOD ]HOST[:PORT][/PATH]"))},
    {"TokenRequest.tenant", in_form(name_form)},
    {"TokenRequest.user", in_form("[A-Za-z0-9._:@+|=~'-]{1,255}")},
    {"TokenRequest.role", noting("Any but `owner`")},
    {"TokenRequest.agent", empty_or(name_form)},
    {"TokenRequest.workload", empty_or(name_form)},
    {"DelegationRequest.agent", in_form(name_form)},
    {"DelegatedScope", noting("An absent list limits nothing, and an empty one allows nothing")},
    {".ttl_ms", {{"minimum", 1}}},
    {"SecretRequest", for_example(R"({"name": "API_KEY", "value": "not-a-real-key", "hosts": ["api.example.com"]})")},
    {"SecretRequest.name", in_form(secret_form)},
    {"ProfileRequest", for_example(R"({"name": "shop", "hosts": ["shop.example.com"]})")},
    {"ProfileRequest.name", in_form(name_form)},
    {"ProfileRequest.hosts", noting("Each is a name, `*.` and a name, or an address", {{"minItems", 1}, {"maxItems", 100}})},
    {"ProfileRequest.ttl_ms", noting("30 days by default", between(1, 3650 * day_ms))},
    {".passphrase", noting("12 to 1,024 bytes", {{"minLength", 3}, {"maxLength", 1024}})},
    {"TemplateImport.name", in_form(template_form)},
    {"TemplateImport.source", noting("An OCI image", {{"minLength", 1}})},
    {"TemplateBuild", {{"required", json::array{"name", "from"}}, {"properties", {{"name", plain_schema("string")}, {"from", plain_schema("string")}}}}},
    {"TemplateBuild.name", in_form(template_form)},
    {"TemplateBuild.from", noting("A template, or else an image", {{"minLength", 1}})},
    {"TemplateBuild.steps", up_to(200)},
    {".hold", noting("The name alone goes on standing for the version that it does now")},
    {"RolloutStart.template", noting("A name, without a version", in_form(template_form))},
    {".share_percent", between(0, 100)},
    {".max_failure_rise_percent", between(0, 100)},
    {"RolloutCheck.sample", between(1, 100)},
    {"RolloutCheck.min_runs", noting("At most `sample`", between(1, 100))},
    {"RolloutCheck.accept", noting("Names of findings, or aspects, that are intended", up_to(256))},
    {"BuildStep", noting("Has exactly one of `run`, `copy`, `env`, `user` and `workdir`")},
  };
}
// clang-format on

json::object text_query_schema(Schemas& schemas, std::string_view path, std::string_view key) {
  if (key == "kind") {
    return shape_of<VolumeKind>(schemas);
  }
  if (key == "state" && path == "/v1/approvals") {
    return shape_of<ApprovalState>(schemas);
  }
  if (key == "state") {
    return path == "/v1/operations" ? shape_of<OperationState>(schemas)
                                    : shape_of<EnvironmentState>(schemas);
  }
  json::object schema;
  if (key == "mode" || key == "content_hash") {
    schema = empty_or(key == "mode" ? mode_form : hash_form);
  } else if (key == "operation_id" && path != "/v1/artifacts") {
    schema = empty_or(name_form);
  } else if (key == "path") {
    schema["minLength"] = 1;
  }
  schema["type"] = "string";
  return schema;
}

}  // namespace

json::object request_rules() {
  json::object all;
  for (const json::object& group :
       {shared_rules(), proposal_rules(), screen_rules(), other_rules()}) {
    all.insert(group.begin(), group.end());
  }
  return all;
}

json::object query_schema(Schemas& schemas, std::string_view path, std::string_view key) {
  using enum rest::QueryKey::Type;
  const rest::QueryKey::Type type = rest::query_key(key).type;
  if (type == flag) {
    return plain_schema("boolean");
  }
  if (type == pairs) {
    return {{"type", "array"}, {"items", {{"type", "string"}, {"pattern", "="}}}};
  }
  if (type == text) {
    return text_query_schema(schemas, path, key);
  }
  json::object schema{{"type", "integer"}, {"minimum", 0}};
  if (key == "limit") {
    schema["maximum"] = path == "/v1/approvals" || path == "/v1/audit/records" ? 1000 : 10'000;
  }
  return schema;
}

}  // namespace provost::openapi
