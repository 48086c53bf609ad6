#include "store/schema.h"

#include <array>

namespace provost {
namespace {

// A `record` column holds a whole object as versioned JSON; the columns before it are for look-up.
// Times are RFC 3339 text of fixed width, so they sort.
constexpr std::string_view first_tables = R"sql(
CREATE TABLE lease (epoch BIGINT NOT NULL);
INSERT INTO lease VALUES (0);

CREATE TABLE operations (
  tenant TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  run_id TEXT NOT NULL,
  subject TEXT NOT NULL,
  request_hash TEXT NOT NULL,
  ticket_nonce TEXT,
  state TEXT NOT NULL,
  epoch BIGINT NOT NULL,
  created_at TEXT NOT NULL,
  summary TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, operation_id)
);
CREATE UNIQUE INDEX operations_by_nonce ON operations (ticket_nonce);
CREATE INDEX operations_by_age ON operations (tenant, created_at, operation_id);
CREATE INDEX operations_by_run ON operations (tenant, run_id, created_at, operation_id);
CREATE INDEX operations_in_flight ON operations (epoch)
  WHERE state IN ('authorized', 'running', 'cancelling');

CREATE TABLE operation_labels (
  tenant TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (tenant, operation_id, name)
);

CREATE TABLE artifacts (
  tenant TEXT NOT NULL,
  artifact_id TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  ordinal BIGINT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, artifact_id)
);
CREATE INDEX artifacts_by_operation ON artifacts (tenant, operation_id, ordinal);

CREATE TABLE evidence (
  tenant TEXT NOT NULL,
  evidence_id TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, evidence_id)
);

CREATE TABLE receipts (
  tenant TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  receipt TEXT NOT NULL,
  PRIMARY KEY (tenant, operation_id)
);

CREATE TABLE runs (
  tenant TEXT NOT NULL,
  run_id TEXT NOT NULL,
  state TEXT NOT NULL,
  epoch BIGINT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, run_id)
);
CREATE INDEX runs_running ON runs (epoch) WHERE state = 'running';

CREATE TABLE environments (
  tenant TEXT NOT NULL,
  environment_id TEXT NOT NULL,
  workspace_id TEXT NOT NULL,
  subject TEXT NOT NULL,
  state TEXT NOT NULL,
  epoch BIGINT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, environment_id)
);
CREATE INDEX environments_by_workspace ON environments (tenant, workspace_id);
CREATE INDEX environments_not_destroyed ON environments (epoch) WHERE state <> 'destroyed';

CREATE TABLE audit_records (
  tenant TEXT NOT NULL,
  sequence BIGINT NOT NULL,
  version BIGINT NOT NULL,
  time TEXT NOT NULL,
  event TEXT NOT NULL,
  payload_hash TEXT NOT NULL,
  previous_hash TEXT NOT NULL,
  hash TEXT NOT NULL,
  salt TEXT,
  payload TEXT,
  PRIMARY KEY (tenant, sequence)
);

CREATE TABLE audit_heads (
  tenant TEXT NOT NULL PRIMARY KEY,
  sequence BIGINT NOT NULL,
  version BIGINT NOT NULL,
  hash TEXT NOT NULL,
  time TEXT NOT NULL,
  key_id TEXT NOT NULL,
  signature TEXT NOT NULL
);

CREATE TABLE revoked_tickets (
  tenant TEXT NOT NULL,
  nonce TEXT NOT NULL,
  revoked_at TEXT NOT NULL,
  PRIMARY KEY (tenant, nonce)
);

CREATE TABLE tokens (
  tenant TEXT NOT NULL,
  token_id TEXT NOT NULL PRIMARY KEY,
  token_hash TEXT NOT NULL UNIQUE,
  record TEXT NOT NULL
);
)sql";

constexpr std::string_view gateway_tables = R"sql(
CREATE TABLE secrets (
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  sealed_value TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, name)
);

CREATE TABLE released_artifacts (
  tenant TEXT NOT NULL,
  artifact_id TEXT NOT NULL,
  released_at TEXT NOT NULL,
  PRIMARY KEY (tenant, artifact_id)
);

CREATE TABLE policy_versions (
  sequence BIGINT NOT NULL PRIMARY KEY,
  statements TEXT NOT NULL,
  record TEXT NOT NULL
);
)sql";

constexpr std::string_view living_tables = R"sql(
ALTER TABLE environments ADD COLUMN name TEXT;
ALTER TABLE environments ADD COLUMN purpose TEXT;
CREATE INDEX environments_by_name ON environments (tenant, name) WHERE name IS NOT NULL;
CREATE UNIQUE INDEX environments_by_living_name ON environments (tenant, name)
  WHERE name IS NOT NULL AND state NOT IN ('destroyed', 'failed');

ALTER TABLE operations ADD COLUMN environment_id TEXT;
CREATE INDEX operations_by_environment ON operations (tenant, environment_id, created_at)
  WHERE environment_id IS NOT NULL;

CREATE TABLE snapshots (
  tenant TEXT NOT NULL,
  snapshot_id TEXT NOT NULL,
  environment_id TEXT NOT NULL,
  subject TEXT NOT NULL,
  created_at TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, snapshot_id)
);

CREATE TABLE templates (
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  version BIGINT NOT NULL,
  digest TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, name, version)
);
CREATE INDEX templates_by_digest ON templates (tenant, digest);

CREATE TABLE images (
  tenant TEXT NOT NULL,
  digest TEXT NOT NULL,
  used_at TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, digest)
);

CREATE TABLE image_references (
  tenant TEXT NOT NULL,
  reference TEXT NOT NULL,
  digest TEXT NOT NULL,
  PRIMARY KEY (tenant, reference)
);

CREATE TABLE image_layers (
  tenant TEXT NOT NULL,
  layer_key TEXT NOT NULL,
  step_key TEXT,
  size BIGINT NOT NULL,
  used_at TEXT NOT NULL,
  PRIMARY KEY (tenant, layer_key)
);
CREATE INDEX image_layers_by_step ON image_layers (tenant, step_key) WHERE step_key IS NOT NULL;

CREATE TABLE kept_proposals (
  tenant TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  sealed_proposal TEXT NOT NULL,
  PRIMARY KEY (tenant, operation_id)
);

CREATE TABLE kept_files (
  tenant TEXT NOT NULL,
  content_hash TEXT NOT NULL,
  sealed_content TEXT NOT NULL,
  PRIMARY KEY (tenant, content_hash)
);

CREATE TABLE kept_file_uses (
  tenant TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  content_hash TEXT NOT NULL,
  PRIMARY KEY (tenant, operation_id, content_hash)
);
CREATE INDEX kept_file_uses_by_file ON kept_file_uses (tenant, content_hash);

CREATE TABLE package_lists (
  tenant TEXT NOT NULL,
  content_hash TEXT NOT NULL,
  used_at TEXT NOT NULL,
  packages TEXT NOT NULL,
  PRIMARY KEY (tenant, content_hash)
);
)sql";

constexpr std::string_view team_tables = R"sql(
CREATE TABLE uploads (
  tenant TEXT NOT NULL,
  digest TEXT NOT NULL,
  subject TEXT NOT NULL,
  used_at TEXT NOT NULL,
  disk_bytes BIGINT NOT NULL,
  is_dropped BIGINT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, digest, subject)
);

ALTER TABLE tokens ADD COLUMN subject TEXT;
ALTER TABLE tokens ADD COLUMN root_id TEXT;
ALTER TABLE tokens ADD COLUMN ends_at TEXT;
CREATE INDEX tokens_by_subject ON tokens (tenant, subject, token_id);
CREATE INDEX tokens_by_end ON tokens (ends_at);
CREATE INDEX tokens_by_root ON tokens (root_id, ends_at);

CREATE TABLE tenants (
  tenant TEXT NOT NULL PRIMARY KEY,
  record TEXT NOT NULL
);

CREATE TABLE withdrawals (
  tenant TEXT NOT NULL,
  token_id TEXT NOT NULL,
  PRIMARY KEY (tenant, token_id)
);

CREATE TABLE approvals (
  tenant TEXT NOT NULL,
  approval_id TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  subject TEXT NOT NULL,
  binding TEXT NOT NULL,
  state TEXT NOT NULL,
  is_open BIGINT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, approval_id)
);
CREATE INDEX approvals_by_operation ON approvals (tenant, operation_id);
CREATE INDEX approvals_by_state ON approvals (tenant, state, approval_id);
CREATE INDEX approvals_open ON approvals (tenant, subject, binding) WHERE is_open = 1;

CREATE TABLE announcements (
  tenant TEXT NOT NULL,
  event_id TEXT NOT NULL PRIMARY KEY,
  due_at TEXT NOT NULL,
  attempts BIGINT NOT NULL,
  body TEXT NOT NULL
);
CREATE INDEX announcements_by_time ON announcements (due_at);

CREATE TABLE business_keys (
  tenant TEXT NOT NULL,
  key_hash TEXT NOT NULL,
  call_hash TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  PRIMARY KEY (tenant, key_hash)
);

CREATE TABLE call_references (
  reference TEXT PRIMARY KEY
);

CREATE TABLE route_records (
  tenant TEXT NOT NULL,
  capability TEXT NOT NULL,
  route TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, capability, route)
);

CREATE INDEX operations_unknown ON operations (epoch) WHERE state = 'unknown';
)sql";

constexpr std::string_view e2b_tables = R"sql(
CREATE TABLE e2b_objects (
  kind TEXT NOT NULL,
  tenant TEXT NOT NULL,
  object_id TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (kind, tenant, object_id)
);
)sql";

// `ends_at` is null once a profile has ended. Its row stays, so that no import brings it back.
constexpr std::string_view profile_tables = R"sql(
CREATE TABLE profiles (
  tenant TEXT NOT NULL,
  profile_id TEXT NOT NULL,
  user_name TEXT NOT NULL,
  name TEXT NOT NULL,
  added_at TEXT NOT NULL,
  ends_at TEXT,
  binding TEXT NOT NULL,
  mark TEXT NOT NULL,
  record TEXT NOT NULL,
  sealed_state TEXT NOT NULL,
  PRIMARY KEY (tenant, profile_id)
);
CREATE INDEX profiles_by_name ON profiles (tenant, user_name, name);
CREATE INDEX profiles_by_end ON profiles (ends_at) WHERE ends_at IS NOT NULL;

CREATE TABLE profile_leases (
  tenant TEXT NOT NULL,
  environment_id TEXT NOT NULL,
  lease_id TEXT NOT NULL,
  profile_id TEXT NOT NULL,
  writes BIGINT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, environment_id)
);
CREATE UNIQUE INDEX profile_writers ON profile_leases (tenant, profile_id) WHERE writes = 1;
)sql";

// It has its one row once S3 has been asked to hold the blobs.
constexpr std::string_view bucket_tables = R"sql(
CREATE TABLE bucket_claim (owner TEXT NOT NULL, is_used BIGINT NOT NULL);
)sql";

// Under a lone daemon they are all empty. A row of `lease_holders` also stands for the epochs after
// it that have none. `news` counts the changes of secrets.
constexpr std::string_view replica_tables = R"sql(
CREATE TABLE replicas (
  replica_id TEXT NOT NULL PRIMARY KEY,
  epoch BIGINT NOT NULL,
  beats BIGINT NOT NULL,
  is_present BIGINT NOT NULL,
  lease_ms BIGINT NOT NULL,
  address TEXT NOT NULL,
  certificate TEXT NOT NULL
);

CREATE TABLE lease_holders (
  epoch BIGINT NOT NULL PRIMARY KEY,
  replica_id TEXT NOT NULL
);

CREATE TABLE assignments (
  assignment_id TEXT NOT NULL PRIMARY KEY,
  replica_id TEXT NOT NULL,
  awaited_by TEXT,
  request TEXT NOT NULL,
  answer TEXT
);
CREATE INDEX assignments_by_replica ON assignments (replica_id, assignment_id);

CREATE TABLE placements (
  kind TEXT NOT NULL,
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  replica_id TEXT NOT NULL,
  ends_at TEXT,
  PRIMARY KEY (kind, tenant, name)
);

CREATE TABLE shared_notes (
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  replica_id TEXT NOT NULL,
  sealed_note TEXT NOT NULL,
  PRIMARY KEY (kind, name)
);

CREATE TABLE shelf_items (
  kind TEXT NOT NULL,
  item_id TEXT NOT NULL,
  shelved_at TEXT NOT NULL,
  sealed_record TEXT NOT NULL,
  PRIMARY KEY (kind, item_id)
);

CREATE TABLE shelf_parts (
  kind TEXT NOT NULL,
  item_id TEXT NOT NULL,
  part TEXT NOT NULL,
  content_hash TEXT NOT NULL,
  sealed_hash TEXT NOT NULL,
  PRIMARY KEY (kind, item_id, part)
);
CREATE INDEX shelf_parts_by_name ON shelf_parts (part);

ALTER TABLE lease ADD COLUMN news BIGINT NOT NULL DEFAULT 0;
CREATE INDEX operations_for_people ON operations (epoch)
  WHERE state IN ('awaiting_approval', 'needs_human');
CREATE INDEX e2b_objects_by_id ON e2b_objects (kind, object_id);
)sql";

// The bytes that a tenant has first got for each version of a package.
constexpr std::string_view package_tables = R"sql(
CREATE TABLE known_packages (
  tenant TEXT NOT NULL,
  file_key TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, file_key)
);
)sql";

// The tallies are made from the audit log, as far as each tenant's cursor. An entry is what one
// source has added to them. A `span` is in minutes, and 0 for all time.
constexpr std::string_view metrics_tables = R"sql(
CREATE TABLE tally_cursors (
  tenant TEXT NOT NULL PRIMARY KEY,
  sequence BIGINT NOT NULL,
  hash TEXT NOT NULL,
  damaged BIGINT NOT NULL
);

CREATE TABLE tally_entries (
  tenant TEXT NOT NULL,
  source TEXT NOT NULL,
  counted_at TEXT NOT NULL,
  task_set TEXT NOT NULL,
  risk TEXT NOT NULL,
  figures TEXT NOT NULL,
  PRIMARY KEY (tenant, source, counted_at)
);
CREATE INDEX tally_entries_by_time ON tally_entries (tenant, counted_at);

CREATE TABLE tallies (
  tenant TEXT NOT NULL,
  span BIGINT NOT NULL,
  task_set TEXT NOT NULL,
  starts_at TEXT NOT NULL,
  risk TEXT NOT NULL,
  figures TEXT NOT NULL,
  PRIMARY KEY (tenant, span, task_set, starts_at, risk)
);

CREATE TABLE incidents (
  tenant TEXT NOT NULL,
  incident_id TEXT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (tenant, incident_id)
);
)sql";

// So that no list has to pass over the rows that it leaves out. Those of `completed` operations and
// `destroyed` environments are nearly all, and need none.
constexpr std::string_view list_indexes = R"sql(
CREATE INDEX operations_by_state ON operations (tenant, state, created_at, operation_id)
  WHERE state <> 'completed';
DROP INDEX operations_by_environment;
CREATE INDEX operations_by_environment
  ON operations (tenant, environment_id, created_at, operation_id) WHERE environment_id IS NOT NULL;
CREATE INDEX operations_by_subject ON operations (tenant, subject, created_at, operation_id);

ALTER TABLE operation_labels ADD COLUMN created_at TEXT;
UPDATE operation_labels SET created_at = (
  SELECT created_at FROM operations WHERE operations.tenant = operation_labels.tenant
  AND operations.operation_id = operation_labels.operation_id);
CREATE INDEX operation_labels_by_value
  ON operation_labels (tenant, name, substr(value, 1, 200), created_at, operation_id);

DROP INDEX environments_by_name;
CREATE INDEX environments_by_name ON environments (tenant, name, environment_id)
  WHERE name IS NOT NULL;
CREATE INDEX environments_present ON environments (tenant, environment_id)
  WHERE state <> 'destroyed';
CREATE INDEX environments_living ON environments (tenant, environment_id) WHERE purpose = 'living';
CREATE INDEX environments_by_subject ON environments (tenant, subject, environment_id);
)sql";

// `build_reach` is null for a version from before this. `rollout_runs` has the Runs of each name's
// latest roll-out.
constexpr std::string_view rollout_tables = R"sql(
ALTER TABLE templates ADD COLUMN is_held BIGINT NOT NULL DEFAULT 0;
ALTER TABLE templates ADD COLUMN build_reach TEXT;

CREATE TABLE template_rollouts (
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  number BIGINT NOT NULL,
  state TEXT NOT NULL,
  baseline BIGINT NOT NULL,
  candidate BIGINT NOT NULL,
  record TEXT NOT NULL,
  report TEXT,
  PRIMARY KEY (tenant, name, number)
);
CREATE UNIQUE INDEX template_rollouts_active ON template_rollouts (tenant, name)
  WHERE state = 'active';

CREATE TABLE rollout_runs (
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  run_key TEXT NOT NULL,
  is_run_id BIGINT NOT NULL,
  digest TEXT NOT NULL,
  dealt_at TEXT NOT NULL,
  PRIMARY KEY (tenant, name, run_key, is_run_id)
);
CREATE INDEX rollout_runs_by_age ON rollout_runs (tenant, name, digest, dealt_at);
)sql";

constexpr std::array migrations{first_tables,   gateway_tables, living_tables, team_tables,
                                e2b_tables,     profile_tables, bucket_tables, replica_tables,
                                package_tables, metrics_tables, list_indexes,  rollout_tables};

}  // namespace

std::span<const std::string_view> schema_migrations() {
  return migrations;
}

}  // namespace provost
