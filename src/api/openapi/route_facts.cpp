#include "api/openapi/route_facts.h"

#include <utility>

#include "api/openapi/loose_shapes.h"
#include "api/rest/bodies.h"
#include "base/http/message.h"
#include "contract/approval.h"
#include "contract/capability.h"
#include "contract/diagnosis.h"
#include "contract/environment_record.h"
#include "contract/environment_requests.h"
#include "contract/file_listing.h"
#include "contract/housekeeping_report.h"
#include "contract/manifest.h"
#include "contract/metrics_report.h"
#include "contract/network_report.h"
#include "contract/observation.h"
#include "contract/operator_settings.h"
#include "contract/profile.h"
#include "contract/provider_descriptor.h"
#include "contract/provider_exit.h"
#include "contract/quota.h"
#include "contract/rerun.h"
#include "contract/secret_listing.h"
#include "contract/task.h"
#include "contract/template.h"
#include "contract/template_rollout.h"
#include "contract/tenant.h"
#include "contract/token.h"
#include "contract/upload.h"
#include "contract/volume.h"
#include "control/audit/format/verification.h"
#include "harness/records.h"

namespace provost::openapi {
namespace {

using enum Callers;
using Facts = std::vector<RouteFacts>;

template <class Value>
constexpr Content one{http::json_type, shape_of<Value>};
template <class Value>
constexpr Content maybe{http::json_type, shape_of<Value>, true};
template <class Value>
constexpr Content many = one<std::vector<Value>>;

template <class... Values>
json::object shape_of_any(Schemas& schemas) {
  return either_schema(schemas, {shape_of<Values>...});
}
template <class... Values>
constexpr Content either{http::json_type, shape_of_any<Values...>};

template <class Value>
constexpr Content lines{"application/jsonl", shape_of<std::vector<Value>>};

json::object shape_of_bytes(Schemas& /*schemas*/) {
  return plain_schema("string", "binary");
}

json::object shape_of_events(Schemas& schemas,
                             std::initializer_list<std::pair<std::string_view, Shape>> events) {
  json::array choices;
  for (const auto& [name, shape] : events) {
    const json::object data{{"type", "string"},
                            {"contentMediaType", http::json_type},
                            {"contentSchema", shape(schemas)}};
    const json::object event{{"type", "string"}, {"const", name}};
    choices.emplace_back(json::object{
        {"type", "object"},
        {"required", json::array{"event", "data"}},
        {"properties", {{"event", event}, {"data", data}, {"id", plain_schema("string")}}}});
  }
  return {{"description", "Each event"}, {"oneOf", std::move(choices)}};
}

json::object shape_of_operation_events(Schemas& schemas) {
  return shape_of_events(schemas, {{"stdout", shape_of<rest::OutputChunk>},
                                   {"stderr", shape_of<rest::OutputChunk>},
                                   {"observation", shape_of<Observation>}});
}

json::object shape_of_build_events(Schemas& schemas) {
  return shape_of_events(schemas, {{"progress", shape_of<BuildProgress>},
                                   {"output", shape_of<BuildOutput>},
                                   {"template", shape_of<TemplateRecord>},
                                   {"problem", shape_of<Problem>}});
}

json::object shape_of_replay_lines(Schemas& schemas) {
  return list_schema(schemas, shape_of_any<ReplayProgress, ReplayReport>);
}

json::object shape_of_check_lines(Schemas& schemas) {
  return list_schema(schemas, shape_of_any<ReplayProgress, RolloutReport>);
}

using AnyObject = std::map<std::string, JsonText>;
constexpr Content raw_bytes{http::bytes_type, shape_of_bytes};
constexpr Content operation_events{event_stream_type, shape_of_operation_events};
constexpr Content build_events{event_stream_type, shape_of_build_events};
constexpr Content replay_lines{"application/jsonl", shape_of_replay_lines};
constexpr Content check_lines{"application/jsonl", shape_of_check_lines};
constexpr std::nullopt_t no_body = std::nullopt;

// clang-format off
Facts submission_facts() {
  return {
    {"POST", "/v1/operations", "submit_operation", proposers,
     "Take a proposal through the whole chain. A denial is an observation too", one<Proposal>, {one<Observation>}, 200, one<Observation>},
    {"POST", "/v1/tickets", "issue_ticket", proposers,
     "Decide on a proposal, and sign a ticket for it", one<Proposal>, {one<rest::IssuedTicket>}},
    {"POST", "/v1/tickets/revoke", "revoke_ticket", proposers,
     "Revoke a ticket, and cancel what runs under it", one<rest::RevocationRequest>, {one<rest::RevokedTicket>}},
    {"POST", "/v1/executions", "execute_ticket", proposers,
     "Carry out a proposal under its ticket", one<rest::ExecutionRequest>, {one<Observation>}, 200, one<Observation>},
    {"POST", "/v1/runs", "run_task", proposers,
     "Run the steps of a task in one environment", one<Task>, {one<RunReport>}},
    {"GET", "/v1/runs/{id}", "get_run", any_role,
     "The report of a Run", no_body, {one<RunReport>}},
    {"POST", "/v1/policy/decisions", "preview_decision", any_role,
     "What policy would say of a proposal", one<Proposal>, {one<Decision>}},
    {"POST", "/v1/policy/destinations", "preview_destination", any_role,
     "What the gateway would do with a connection", one<DestinationQuestion>, {one<DestinationAnswer>}},
    {"GET", "/v1/policy/suggestions/{id}", "suggest_rules", any_role,
     "The network rules that a Run or an operation needed", no_body, {one<NetworkSuggestion>}},
    {"GET", "/v1/policy/versions", "list_policy_versions", owner,
     "The latest versions of the policy", no_body, {many<PolicyChange>}},
    {"GET", "/v1/presets/{id}", "get_preset", any_role,
     "The flags of a preset", no_body, {one<Preset>}},
  };
}

Facts operation_facts() {
  return {
    {"GET", "/v1/operations", "list_operations", any_role,
     "Summaries of operations, newest first", no_body, {many<OperationSummary>}},
    {"GET", "/v1/operations/{id}", "get_operation", any_role,
     "The full record of an operation", no_body, {one<OperationRecord>}},
    {"GET", "/v1/operations/{id}/observation", "get_observation", any_role,
     "What a model reads of an operation", no_body, {one<Observation>}},
    {"GET", "/v1/operations/{id}/events", "follow_events", any_role,
     "Its output and then its observation, as server-sent events", no_body, {operation_events}},
    {"GET", "/v1/operations/{id}/logs/stdout", "get_stdout", any_role,
     "Its standard output", no_body, {raw_bytes}},
    {"GET", "/v1/operations/{id}/logs/stderr", "get_stderr", any_role,
     "Its standard error", no_body, {raw_bytes}},
    {"GET", "/v1/operations/{id}/explanation", "explain_operation", any_role,
     "How each of its stages went", no_body, {one<Explanation>}},
    {"GET", "/v1/operations/{id}/receipt", "get_receipt", any_role,
     "Its receipt: an in-toto statement in a DSSE envelope", no_body, {one<Receipt>}},
    {"GET", "/v1/operations/{id}/manifest", "get_manifest", any_role,
     "What its environment was made of", no_body, {one<Manifest>}},
    {"GET", "/v1/operations/{id}/packages", "list_packages", any_role,
     "The packages of its system, or those that it fetched, as CycloneDX", no_body, {one<BillOfMaterials>}},
    {"GET", "/v1/templates/{id}/packages", "list_template_packages", any_role,
     "The packages that it holds, as CycloneDX", no_body, {one<BillOfMaterials>}},
    {"POST", "/v1/operations/{id}/attach", "attach_operation", proposers,
     "Join a command's streams, with `Upgrade: provost-stream/1`", no_body, {}, 101},
    {"POST", "/v1/operations/{id}/input", "send_input", proposers,
     "Write to a running command's input", Content{http::bytes_type, shape_of_bytes, true}, {one<rest::Acknowledgement>}},
    {"POST", "/v1/operations/{id}/signal", "send_signal", proposers,
     "Signal a running command", one<rest::SignalRequest>, {one<rest::Acknowledgement>}},
    {"POST", "/v1/operations/{id}/resize", "resize_terminal", proposers,
     "Resize a running command's terminal", one<TerminalSize>, {one<rest::Acknowledgement>}},
    {"POST", "/v1/operations/{id}/cancel", "cancel_operation", proposers,
     "Cancel it, and answer once its processes are gone", no_body, {one<Observation>}},
    {"POST", "/v1/operations/{id}/retry", "retry_operation", proposers,
     "Make a new attempt, if that can repeat no outside effect", no_body, {one<Observation>}, 200, one<Observation>},
    {"POST", "/v1/cancellations", "cancel_operations", proposers,
     "Cancel the live operations of a Run, or with some labels", one<Cancellation>, {many<Observation>}},
    {"POST", "/v1/replays", "replay", proposers,
     "Run recorded operations again, and compare", one<ReplayRequest>, {one<ReplayReport>, replay_lines}},
  };
}

Facts call_facts() {
  return {
    {"GET", "/v1/capabilities", "list_capabilities", any_role,
     "The capabilities of the caller's tenant", no_body, {many<CapabilityOutline>}},
    {"GET", "/v1/capabilities/{id}", "get_capability", any_role,
     "A capability, with the schema of its arguments", no_body, {one<CapabilityOutline>}},
    {"POST", "/v1/operations/{id}/reconcile", "reconcile_operation", any_role,
     "Ask the target whether a call has happened, and make the ledger follow it", no_body, {one<Observation>}},
    {"POST", "/v1/operations/{id}/resolve", "resolve_operation", approvers,
     "Record a person's finding on an outcome that is in doubt", one<ResolutionRequest>, {one<Observation>}},
    {"POST", "/v1/operations/{id}/compensate", "compensate_operation", proposers,
     "Undo a confirmed effect by a new call", no_body, {one<Observation>}, 200, one<Observation>},
    {"GET", "/v1/approvals", "list_approvals", any_role,
     "Approvals, newest first. An agent gets only its own", no_body, {many<Approval>}},
    {"GET", "/v1/approvals/{id}", "get_approval", any_role,
     "An approval, with the exact action and target", no_body, {one<Approval>}},
    {"POST", "/v1/approvals/{id}/approve", "approve", approvers,
     "Approve. With the last vote that it needs, policy decides again", maybe<VoteRequest>, {one<Approval>}},
    {"POST", "/v1/approvals/{id}/deny", "deny", approvers,
     "Deny, which is final", maybe<VoteRequest>, {one<Approval>}},
    {"POST", "/v1/approvals/{id}/withdraw", "withdraw_approval", proposers,
     "Take back a request whose approval has not been used", no_body, {one<Approval>}},
  };
}

Facts record_facts() {
  return {
    {"GET", "/v1/artifacts", "list_artifacts", any_role,
     "The artifacts of an operation, of a Run, or of the latest operations", no_body, {many<Artifact>}},
    {"GET", "/v1/artifacts/{id}", "get_artifact", any_role,
     "The record of an artifact", no_body, {one<Artifact>}},
    {"GET", "/v1/artifacts/{id}/content", "get_artifact_content", any_role,
     "The bytes of an artifact", no_body, {raw_bytes}},
    {"POST", "/v1/artifacts/{id}/release", "release_artifact", admins,
     "Let a withheld artifact be read", no_body, {one<Artifact>}},
    {"GET", "/v1/evidence/{id}", "get_evidence", any_role,
     "What a check or an execution observed", no_body, {one<Evidence>}},
    {"GET", "/v1/workspaces/{id}", "get_workspace", any_role,
     "A workspace, with its links to other objects", no_body, {one<WorkspaceRecord>}},
    {"GET", "/v1/audit", "export_audit", admins,
     "The audit log, and then its signed head", no_body, {lines<AnyObject>}},
    {"GET", "/v1/audit/records", "list_audit_records", admins,
     "The latest audit records, at most 1,000, oldest first", no_body, {lines<AnyObject>}},
    {"GET", "/v1/audit/verification", "verify_audit", admins,
     "Whether the audit log is intact", no_body, {one<AuditReport>}},
    {"POST", "/v1/audit/timestamps", "timestamp_audit", admins,
     "Have the RFC 3161 authority time-stamp the audit log's head", no_body, {one<AuditTimestamp>}, 201},
    {"GET", "/v1/keys", "get_keys", anybody,
     "The public keys, as a JWK Set", no_body, {one<JsonWebKeySet>}},
  };
}

Facts environment_facts() {
  return {
    {"POST", "/v1/environments", "create_environment", proposers,
     "Make a living environment", maybe<EnvironmentRequest>, {one<EnvironmentRecord>}},
    {"GET", "/v1/environments", "list_environments", any_role,
     "Environments, newest first", no_body, {many<EnvironmentRecord>}},
    {"GET", "/v1/environments/{id}", "get_environment", any_role,
     "An environment, by its id or name", no_body, {one<EnvironmentRecord>}},
    {"PATCH", "/v1/environments/{id}", "update_environment", proposers,
     "Change its grants, ports or lifetimes", one<EnvironmentUpdate>, {one<EnvironmentRecord>}},
    {"DELETE", "/v1/environments/{id}", "destroy_environment", proposers,
     "Save its changes, and destroy it", no_body, {one<EnvironmentRecord>}},
    {"POST", "/v1/environments/{id}/pause", "pause_environment", proposers,
     "Freeze its processes", no_body, {one<EnvironmentRecord>}},
    {"POST", "/v1/environments/{id}/resume", "resume_environment", proposers,
     "Go on after a pause or a stop", maybe<ResumeRequest>, {one<EnvironmentRecord>}},
    {"POST", "/v1/environments/{id}/heartbeat", "keep_environment", proposers,
     "Start its idle lifetime again", no_body, {one<EnvironmentRecord>}},
    {"POST", "/v1/environments/{id}/fork", "fork_environment", proposers,
     "Make another with a copy of its files", maybe<ForkRequest>, {one<EnvironmentRecord>}},
    {"POST", "/v1/environments/{id}/snapshot", "take_snapshot", proposers,
     "Keep its files as they are now", maybe<SnapshotRequest>, {one<SnapshotRecord>}},
    {"GET", "/v1/environments/{id}/cdp", "connect_to_browser", proposers,
     "Attach a CDP client to its browser, with `Upgrade: websocket`", no_body, {}, 101},
    {"GET", "/v1/environments/{id}/cdp/json/version/", "get_cdp_url", any_role,
     "The URL of that WebSocket, where Playwright looks for it", no_body, {one<rest::CdpVersion>}},
    {"GET", "/v1/environments/{id}/view", "view_screen", admins,
     "Watch its browser or desktop, or take it over, with `Upgrade: websocket`", no_body, {}, 101},
    {"GET", "/v1/environments/{id}/files", "read_file", proposers,
     "Read a file in it", no_body, {raw_bytes}},
    {"PUT", "/v1/environments/{id}/files", "write_file", proposers,
     "Write a file in it", Content{http::bytes_type, shape_of_bytes, true}, {one<Observation>}},
    {"POST", "/v1/environments/{id}/files", "act_on_files", proposers,
     "Any file action. Answers with what it prints, or else with the observation", one<FileAction>,
     {either<Observation, std::vector<FileEntry>, std::vector<DetailedEntry>, DetailedEntry>, raw_bytes,
      {"application/x-ndjson", shape_of_any<std::vector<FileEvent>, std::vector<DetailedEvent>>}}},
    {"GET", "/v1/snapshots", "list_snapshots", any_role,
     "Snapshots, newest first", no_body, {many<SnapshotRecord>}},
    {"GET", "/v1/snapshots/{id}", "get_snapshot", any_role,
     "A snapshot", no_body, {one<SnapshotRecord>}},
    {"DELETE", "/v1/snapshots/{id}", "remove_snapshot", proposers,
     "Remove a snapshot", no_body, {one<SnapshotRecord>}},
  };
}

Facts storage_facts() {
  return {
    {"POST", "/v1/uploads", "upload_workspace", proposers,
     "Send a workspace as a tar archive, plain or with gzip or zstd", Content{"application/x-tar", shape_of_bytes}, {one<Upload>}, 201},
    {"GET", "/v1/uploads", "list_uploads", any_role,
     "The caller's own uploads", no_body, {many<Upload>}},
    {"GET", "/v1/uploads/{id}", "get_upload", proposers,
     "An upload, by the SHA-256 of its plain archive", no_body, {one<Upload>}},
    {"DELETE", "/v1/uploads/{id}", "remove_upload", proposers,
     "Forget an upload", no_body, {one<Upload>}},
    {"POST", "/v1/templates", "import_template", admins,
     "Give an image a name", one<TemplateImport>, {one<TemplateRecord>, build_events}, 201},
    {"POST", "/v1/template-builds", "build_template", admins,
     "Build a template from steps", one<TemplateBuild>, {one<TemplateRecord>, build_events}, 201},
    {"GET", "/v1/templates", "list_templates", any_role,
     "Every version of every template", no_body, {many<TemplateRecord>}},
    {"GET", "/v1/templates/{id}", "get_template", any_role,
     "A template, by NAME, NAME:VERSION or digest", no_body, {one<TemplateRecord>}},
    {"DELETE", "/v1/templates/{id}", "remove_template", admins,
     "Take the name from one version, or from all", no_body, {many<TemplateRecord>}},
    {"POST", "/v1/template-rollouts", "start_template_rollout", admins,
     "Give a share of a template's new Runs a candidate version", one<RolloutStart>, {one<TemplateRollout>}, 201},
    {"GET", "/v1/template-rollouts", "list_template_rollouts", admins,
     "Every roll-out of every template", no_body, {many<TemplateRollout>}},
    {"GET", "/v1/template-rollouts/{id}", "get_template_rollout", admins,
     "A template's latest roll-out, by its name", no_body, {one<TemplateRollout>}},
    {"PATCH", "/v1/template-rollouts/{id}", "set_template_rollout_share", admins,
     "Change the candidate's share", one<RolloutShare>, {one<TemplateRollout>}},
    {"POST", "/v1/template-rollouts/{id}/check", "check_template_rollout", admins,
     "Replay past Runs on both versions, compare, and roll a failure back", maybe<RolloutCheck>, {one<RolloutReport>, check_lines}},
    {"POST", "/v1/template-rollouts/{id}/promote", "promote_template_rollout", admins,
     "Give every new Run the candidate", maybe<RolloutPromotion>, {one<TemplateRollout>}},
    {"POST", "/v1/template-rollouts/{id}/rollback", "roll_back_template_rollout", admins,
     "Give every new Run the baseline", maybe<RolloutRollback>, {one<TemplateRollout>}},
    {"GET", "/v1/volumes", "list_volumes", any_role,
     "Volumes and lasting homes", no_body, {many<Volume>}},
    {"DELETE", "/v1/volumes/{id}", "remove_volume", proposers,
     "Remove a volume or a home. An agent may remove only its own home", no_body, {one<Volume>}},
    {"GET", "/v1/quota", "get_quota", any_role,
     "The quotas that apply to the caller, and how much of them is used", no_body, {many<QuotaReport>}},
    {"POST", "/v1/gc", "collect_garbage", owner,
     "Remove what retention no longer keeps", no_body, {one<HousekeepingReport>}},
  };
}

Facts identity_facts() {
  return {
    {"GET", "/v1/identity", "get_identity", any_role,
     "Who the caller is", no_body, {one<CallerReport>}},
    {"POST", "/v1/tokens", "create_token", admins,
     "Make a token. Its text is shown only now", one<TokenRequest>, {one<IssuedToken>}, 201},
    {"POST", "/v1/tokens/delegate", "delegate_token", any_role,
     "Make a token for an agent that acts for the caller", one<DelegationRequest>, {one<IssuedToken>}, 201},
    {"GET", "/v1/tokens", "list_tokens", admins,
     "Tokens, without their text", no_body, {many<TokenRecord>}},
    {"DELETE", "/v1/tokens/{id}", "revoke_token", any_role,
     "Revoke a token: an admin any of the tenant, and others those that stem from their own", no_body, {one<TokenRecord>}},
    {"GET", "/v1/tenants", "list_tenants", admins,
     "The tenants that the caller manages", no_body, {many<TenantRecord>}},
    {"POST", "/v1/tenants/{id}/stop", "stop_tenant", admins,
     "Refuse a tenant's agents, and end their work", maybe<StopRequest>, {one<StoppedTenant>}},
    {"POST", "/v1/tenants/{id}/resume", "resume_tenant", admins,
     "Let a tenant's agents act again", no_body, {one<TenantRecord>}},
    {"POST", "/v1/login", "start_login", anybody,
     "Begin a sign-in at the identity provider", no_body, {one<PendingLogin>}, 201},
    {"POST", "/v1/login/{id}", "finish_login", anybody,
     "Collect the token of a sign-in, once the person has confirmed it", no_body, {one<IssuedToken>}, 201, one<rest::UnconfirmedLogin>},
    {"GET", "/.well-known/openid-configuration", "get_issuer", anybody,
     "The issuer of workload tokens, as OpenID Connect Discovery has it", no_body, {one<IssuerMetadata>}},
  };
}

Facts report_facts() {
  return {
    {"GET", "/v1/report", "get_report", approvers,
     "Correctness, reliability and cost in a window of time", no_body, {one<MetricsReport>}},
    {"POST", "/v1/incidents", "open_incident", approvers,
     "Record that a guard has failed", one<IncidentRequest>, {one<Incident>}, 201},
    {"GET", "/v1/incidents", "list_incidents", approvers,
     "Incidents, the last opened first", no_body, {many<Incident>}},
    {"POST", "/v1/incidents/{id}/close", "close_incident", approvers,
     "Record the end of an incident's exposure", maybe<IncidentClosure>, {one<Incident>}},
  };
}

Facts provider_facts() {
  return {
    {"GET", "/v1/providers", "list_providers", any_role,
     "What each provider can do, and what its guests share with their host", no_body, {many<ProviderDescriptor>}},
    {"GET", "/v1/providers/{id}", "get_provider", owner,
     "A provider, with its environments and its residue by a fresh look", no_body, {one<ProviderDescriptor>}},
    {"POST", "/v1/providers/{id}/drain", "drain_provider", owner,
     "Start nothing new on a provider", no_body, {one<ProviderDescriptor>}},
    {"POST", "/v1/providers/{id}/activate", "activate_provider", owner,
     "Use a provider again", no_body, {one<ProviderDescriptor>}},
    {"POST", "/v1/providers/{id}/leave", "leave_provider", owner,
     "Drain a provider, export, replay elsewhere, and sign what was deleted", one<ExitRequest>, {one<ExitReport>}},
  };
}

Facts profile_facts() {
  return {
    {"POST", "/v1/profiles", "create_profile", any_role,
     "Make an empty browser profile of the caller's user", one<ProfileRequest>, {one<ProfileRecord>}, 201},
    {"GET", "/v1/profiles", "list_profiles", any_role,
     "Profiles without their contents. Only admins get those of other users", no_body, {many<ProfileRecord>}},
    {"POST", "/v1/profiles/import", "import_profile", approvers,
     "Take in a profile that the same user has exported", one<ProfileImportRequest>, {one<ProfileRecord>}, 201},
    {"GET", "/v1/profiles/{id}", "get_profile", any_role,
     "A profile by its name or id, without its contents", no_body, {one<ProfileRecord>}},
    {"DELETE", "/v1/profiles/{id}", "revoke_profile", any_role,
     "Erase a profile, and stop the environments that have it", no_body, {one<ProfileRecord>}},
    {"POST", "/v1/profiles/{id}/export", "export_profile", approvers,
     "Seal one of the caller's profiles under a passphrase", one<ProfileExportRequest>, {one<ProfileExport>}},
  };
}

Facts administration_facts() {
  return {
    {"POST", "/v1/secrets", "set_secret", admins,
     "Set a secret", one<SecretRequest>, {one<SecretRecord>}, 201},
    {"GET", "/v1/secrets", "list_secrets", any_role,
     "Secrets without their values. Only admins get more than names and hosts", no_body,
     {either<std::vector<ListedSecret>, std::vector<SecretOutline>>}},
    {"DELETE", "/v1/secrets/{id}", "remove_secret", admins,
     "Remove a secret", no_body, {one<ListedSecret>}},
    {"GET", "/v1/doctor", "diagnose", admins,
     "Try each feature of the host that sandboxes rely on", no_body, {many<Finding>}},
    {"GET", "/v1/daemon", "get_daemon", any_role,
     "The daemon's process, version and address", no_body, {one<DaemonState>}},
    {"POST", "/v1/daemon/stop", "stop_daemon", owner,
     "Stop the daemon", no_body, {one<DaemonState>}, 202},
    {"DELETE", "/v1/replicas/{id}", "forget_replica", owner,
     "Give up the environments and volumes of a replica that is away", no_body, {one<Replica>}},
    {"GET", "/healthz", "get_health", anybody,
     "Whether the daemon answers", no_body, {one<rest::Health>}},
    {"GET", "/openapi.json", "get_openapi", anybody,
     "This document, as OpenAPI 3.1", no_body, {one<AnyObject>}},
  };
}
// clang-format on

}  // namespace

Facts route_facts() {
  Facts all;
  const auto add = [&](std::string_view tag, Facts group) {
    for (RouteFacts& facts : group) {
      facts.tag = tag;
      all.push_back(std::move(facts));
    }
  };
  add("proposals", submission_facts());
  add("operations", operation_facts());
  add("calls", call_facts());
  add("records", record_facts());
  add("environments", environment_facts());
  add("storage", storage_facts());
  add("identity", identity_facts());
  add("profiles", profile_facts());
  add("providers", provider_facts());
  add("reports", report_facts());
  add("administration", administration_facts());
  return all;
}

std::vector<Link> route_links() {
  return {{"submit_operation", "operation_id", "/v1/operations/{id}"},
          {"run_task", "run_id", "/v1/runs/{id}"},
          {"create_environment", "environment_id", "/v1/environments/{id}"},
          {"fork_environment", "environment_id", "/v1/environments/{id}"},
          {"take_snapshot", "snapshot_id", "/v1/snapshots/{id}"},
          {"upload_workspace", "digest", "/v1/uploads/{id}"},
          {"import_template", "name", "/v1/templates/{id}"},
          {"build_template", "name", "/v1/templates/{id}"},
          {"open_incident", "incident_id", "/v1/incidents/{id}"},
          {"create_token", "token_id", "/v1/tokens/{id}"},
          {"delegate_token", "token_id", "/v1/tokens/{id}"},
          {"set_secret", "name", "/v1/secrets/{id}"},
          {"create_profile", "profile_id", "/v1/profiles/{id}"},
          {"start_login", "login_id", "/v1/login/{id}"}};
}

}  // namespace provost::openapi
