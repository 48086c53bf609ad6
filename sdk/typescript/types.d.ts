// The objects of the API. scripts/sdk_types.py writes this file from /openapi.json.

export interface TerminalSize {
  rows?: number;
  columns?: number;
}

export interface ResourceBudget {
  cpu?: number;
  memory_mb?: number;
  disk_mb?: number;
  pids?: number;
  output_mb?: number;
}

export interface ExecAction {
  type: "exec";
  argv: Array<string>;
  argv_base64?: Array<string>;
  stdin?: string;
  stdin_base64?: string;
  terminal?: TerminalSize;
  env?: Record<string, string>;
  cwd?: string;
  cwd_base64?: string;
  user?: string;
  limits?: ResourceBudget;
  install?: boolean;
}

export type FileVerb = "read" | "write" | "edit" | "list" | "move" | "remove" | "watch" | "pack" | "unpack" | "stat" | "mkdir";

export interface FileAction {
  type: "file";
  verb: FileVerb;
  path: string;
  path_base64?: string;
  content?: string;
  content_base64?: string;
  content_hash?: string;
  size?: number;
  offset?: number;
  mode?: string;
  old_text?: string;
  old_text_base64?: string;
  new_text?: string;
  new_text_base64?: string;
  all?: boolean;
  destination?: string;
  destination_base64?: string;
  recursive?: boolean;
  depth?: number;
  details?: boolean;
  attributes?: Record<string, string>;
  user?: string;
}

export interface VerifyAction {
  type: "verify";
}

export type LifecycleVerb = "create" | "update" | "resume" | "fork" | "build";

export type Persistence = "workspace" | "ephemeral" | "snapshot";

export interface LivingTerms {
  name?: string;
  idle_ttl_ms?: number;
  hard_ttl_ms?: number;
  persistence?: Persistence;
  start?: string;
  ready?: Array<string>;
  ready_timeout_ms?: number;
  publish?: Array<string>;
  targets?: Array<string>;
  artifact_scope?: Array<string>;
  snapshot_id?: string;
  labels?: Record<string, string>;
}

export interface LifecycleAction {
  type: "environment";
  verb: LifecycleVerb;
  environment_id?: string;
  terms?: LivingTerms;
  forked_from?: string;
}

export interface CaughtRequest {
  method: string;
  url: string;
  headers?: Array<string>;
  body?: string;
  body_base64?: string;
  sent_by?: string;
  exact?: boolean;
  own_id?: string;
  routes?: Array<string>;
}

export interface CallAction {
  type: "call";
  capability?: string;
  arguments?: unknown;
  request?: CaughtRequest;
  compensates?: string;
}

export type BrowserVerb = "navigate" | "back" | "forward" | "reload" | "snapshot" | "screenshot" | "click" | "hover" | "drag" | "type" | "press" | "select" | "upload" | "scroll" | "wait" | "dialog" | "tabs" | "open_tab" | "switch_tab" | "close_tab" | "viewport" | "cookies" | "clear_cookies" | "start_recording" | "stop_recording" | "connect" | "watch" | "take_over";

export interface Point {
  x: number;
  y: number;
}

export type MouseButton = "left" | "middle" | "right" | "back" | "forward";

export interface UploadedFile {
  name: string;
  content?: string;
  content_base64?: string;
}

export interface BrowserAction {
  type: "browser";
  verb: BrowserVerb;
  url?: string;
  tab?: string;
  ref?: string;
  role?: string;
  name?: string;
  selector?: string;
  within?: string;
  to_ref?: string;
  at?: Point;
  path?: Array<Point>;
  button?: MouseButton;
  clicks?: number;
  modifiers?: Array<string>;
  dx?: number;
  dy?: number;
  reason?: string;
  target?: string;
  origin?: string;
  text?: string;
  text_base64?: string;
  secret?: string;
  append?: boolean;
  submit?: boolean;
  key?: string;
  values?: Array<string>;
  files?: Array<UploadedFile>;
  paths?: Array<string>;
  gone?: boolean;
  accept?: boolean;
  width?: number;
  height?: number;
  snapshot?: boolean;
  find?: string;
  offset?: number;
  budget?: number;
  screenshot?: boolean;
  full_page?: boolean;
  settle_ms?: number;
}

export type DesktopVerb = "screenshot" | "windows" | "click" | "move" | "drag" | "scroll" | "type" | "press" | "focus" | "close" | "wait" | "resize" | "watch" | "take_over";

export interface DesktopAction {
  type: "desktop";
  verb: DesktopVerb;
  at?: Point;
  path?: Array<Point>;
  button?: MouseButton;
  clicks?: number;
  modifiers?: Array<string>;
  dx?: number;
  dy?: number;
  text?: string;
  text_base64?: string;
  key?: string;
  window?: string;
  relative?: boolean;
  seen?: string;
  again?: boolean;
  gone?: boolean;
  width?: number;
  height?: number;
  reason?: string;
  screenshot?: boolean;
  settle_ms?: number;
}

export type Action = ExecAction | FileAction | VerifyAction | LifecycleAction | CallAction | BrowserAction | DesktopAction;

export type EnvironmentKind = "code" | "browser" | "desktop";

export type Isolation = "container" | "microvm" | "vm";

export type Priority = "normal" | "low" | "high";

export interface MountSpec {
  source: string;
  target?: string;
}

export interface VolumeSpec {
  name: string;
  target: string;
}

export type NetworkLevel = "none" | "allowlist" | "open";

export interface NetworkPolicy {
  level?: NetworkLevel;
  allow?: Array<string>;
  bytes_per_second?: number;
  max_bytes?: number;
  deny?: Array<string>;
  deny_except?: Array<string>;
}

export interface HeaderPart {
  text?: string;
  text_base64?: string;
  sealed?: string;
  secret?: string;
}

export interface AddedHeaders {
  host: string;
  set?: Record<string, Array<HeaderPart>>;
}

export interface SecretRoute {
  secret: string;
  hosts: Array<string>;
  headers?: Array<string>;
}

export interface EnvironmentSpec {
  kind?: EnvironmentKind;
  template?: string;
  image?: string;
  user?: string;
  provider?: string;
  isolation?: Isolation;
  priority?: Priority;
  workspace?: string;
  write?: boolean;
  hide?: Array<string>;
  mounts?: Array<MountSpec>;
  home?: string;
  profile?: string;
  volumes?: Array<VolumeSpec>;
  devices?: Array<string>;
  tool_path?: Array<string>;
  env?: Record<string, string>;
  cwd?: string;
  cwd_base64?: string;
  cpu?: number;
  memory_mb?: number;
  disk_mb?: number;
  pids?: number;
  output_mb?: number;
  network?: NetworkPolicy;
  secrets?: Array<string>;
  ssh_keys?: Array<string>;
  unsafe_expose_secrets?: Array<string>;
  headers?: Array<AddedHeaders>;
  send_secrets?: Array<SecretRoute>;
  placeholders?: Record<string, string>;
}

export interface ExitCodeCheck {
  type: "exit_code";
  equals?: number;
}

export type Stream = "stdout" | "stderr";

export interface OutputCheck {
  type: "output";
  stream?: Stream;
  contains?: string;
  not_contains?: string;
  matches?: string;
  content_hash?: string;
}

export interface FileCheck {
  type: "file";
  path: string;
  path_base64?: string;
  exists?: boolean;
  contains?: string;
  not_contains?: string;
  matches?: string;
  content_hash?: string;
}

export interface ChangesCheck {
  type: "changes";
  only?: Array<string>;
  protect?: Array<string>;
  empty?: boolean;
}

export interface CheckFile {
  path: string;
  path_base64?: string;
  content?: string;
  content_base64?: string;
  executable?: boolean;
}

export interface CommandCheck {
  type: "command";
  command: string;
  setup?: Array<string>;
  files?: Array<CheckFile>;
  timeout_ms?: number;
  artifacts?: Array<string>;
  junit?: Array<string>;
  network?: NetworkPolicy;
  secrets?: Array<string>;
  ssh_keys?: Array<string>;
  unsafe_expose_secrets?: Array<string>;
  headers?: Array<AddedHeaders>;
  send_secrets?: Array<SecretRoute>;
  placeholders?: Record<string, string>;
}

export interface HttpCheck {
  type: "http";
  url: string;
  headers?: Record<string, string>;
  secret?: string;
  secret_header?: string;
  status?: number;
  json?: Record<string, unknown>;
  contains?: string;
  settle?: string;
}

export interface TimeRange {
  column: string;
  from: string;
  to: string;
}

export interface SqlCheck {
  type: "sql";
  database?: string;
  statement?: string;
  parameters?: Array<unknown>;
  max_rows?: number;
  secret?: string;
  certificate_authority?: string;
  equals_result?: boolean;
  time_range?: TimeRange;
  filters?: Record<string, unknown>;
  rows?: number;
  json?: Record<string, unknown>;
  settle?: string;
}

export interface MetricCheck {
  type: "metric";
  url: string;
  query: string;
  secret?: string;
  secret_header?: string;
  at_least?: number;
  at_most?: number;
  for?: string;
  settle?: string;
}

export interface ElementCondition {
  ref?: string;
  role?: string;
  name?: string;
  selector?: string;
  within?: string;
  count?: number;
  value?: string;
  value_base64?: string;
  checked?: boolean;
  enabled?: boolean;
  target?: string;
}

export interface ResponseCondition {
  method?: string;
  url: string;
  status?: number;
}

export interface PageCheck {
  type: "page";
  visit?: string;
  url?: string;
  title?: string;
  text?: string;
  text_base64?: string;
  not_text?: string;
  element?: ElementCondition;
  response?: ResponseCondition;
  serve?: string;
  setup?: Array<string>;
  timeout_ms?: number;
  network?: NetworkPolicy;
  secrets?: Array<string>;
  ssh_keys?: Array<string>;
  unsafe_expose_secrets?: Array<string>;
  headers?: Array<AddedHeaders>;
  send_secrets?: Array<SecretRoute>;
  placeholders?: Record<string, string>;
  settle?: string;
}

export type Check = ExitCodeCheck | OutputCheck | FileCheck | ChangesCheck | CommandCheck | HttpCheck | SqlCheck | MetricCheck | PageCheck;

export interface Proposal {
  operation_id?: string;
  run_id?: string;
  action: Action;
  environment?: EnvironmentSpec | string;
  timeout_ms?: number;
  checks?: Array<Check>;
  artifacts?: Array<string>;
  labels?: Record<string, string>;
}

export interface EnvironmentRequest {
  operation_id?: string;
  kind?: EnvironmentKind;
  template?: string;
  image?: string;
  user?: string;
  provider?: string;
  isolation?: Isolation;
  priority?: Priority;
  workspace?: string;
  write?: boolean;
  hide?: Array<string>;
  mounts?: Array<MountSpec>;
  home?: string;
  profile?: string;
  volumes?: Array<VolumeSpec>;
  devices?: Array<string>;
  tool_path?: Array<string>;
  env?: Record<string, string>;
  cwd?: string;
  cwd_base64?: string;
  cpu?: number;
  memory_mb?: number;
  disk_mb?: number;
  pids?: number;
  output_mb?: number;
  network?: NetworkPolicy;
  secrets?: Array<string>;
  ssh_keys?: Array<string>;
  unsafe_expose_secrets?: Array<string>;
  headers?: Array<AddedHeaders>;
  send_secrets?: Array<SecretRoute>;
  placeholders?: Record<string, string>;
  name?: string;
  idle_ttl_ms?: number;
  hard_ttl_ms?: number;
  persistence?: Persistence;
  start?: string;
  ready?: Array<string>;
  ready_timeout_ms?: number;
  publish?: Array<string>;
  targets?: Array<string>;
  artifact_scope?: Array<string>;
  snapshot_id?: string;
  labels?: Record<string, string>;
  accept_changes?: boolean;
}

export interface EnvironmentUpdate {
  network?: NetworkPolicy;
  secrets?: Array<string>;
  ssh_keys?: Array<string>;
  unsafe_expose_secrets?: Array<string>;
  headers?: Array<AddedHeaders>;
  send_secrets?: Array<SecretRoute>;
  placeholders?: Record<string, string>;
  revoke?: Array<string>;
  publish?: Array<string>;
  unpublish?: Array<number>;
  idle_ttl_ms?: number;
  hard_ttl_ms?: number;
  replace_grants?: boolean;
}

export interface ForkRequest {
  name?: string;
  idle_ttl_ms?: number;
  hard_ttl_ms?: number;
  persistence?: Persistence;
  start?: string;
  ready?: Array<string>;
  ready_timeout_ms?: number;
  publish?: Array<string>;
  targets?: Array<string>;
  artifact_scope?: Array<string>;
  snapshot_id?: string;
  labels?: Record<string, string>;
  accept_changes?: boolean;
}

export type OperationState = "denied" | "awaiting_approval" | "authorized" | "running" | "completed" | "not_executed" | "cancelling" | "cancelled" | "unknown" | "needs_human" | "compensated";

export type Verdict = "unverified" | "verified" | "failed" | "inconclusive";

export type EndReason = "exited" | "signaled" | "timeout" | "cancelled" | "memory_limit" | "disk_limit" | "pids_limit" | "output_limit";

export interface ResourceUsage {
  wall_ms: number;
  cpu_ms: number;
  peak_memory_mb: number;
}

export interface OutputExcerpt {
  text: string;
  text_base64?: string;
  bytes: number;
  omitted_bytes: number;
  artifact_id: string | null;
}

export interface ExecutionResult {
  exit_code: number | null;
  signal: number | null;
  reason: EndReason;
  usage: ResourceUsage;
  network_attempts: number;
  stdout: OutputExcerpt;
  stderr: OutputExcerpt;
  partial: boolean;
  stdin_hash: string | null;
  status: number | null;
}

export type Grounding = "structure" | "visual";

export interface PageRequest {
  method: string;
  url: string;
  status: number | null;
  failure: string;
}

export interface PageDialog {
  kind: string;
  message: string;
}

export interface PageTab {
  tab: string;
  url: string;
  title: string;
}

export interface PageReport {
  untrusted: boolean;
  tab: string;
  url: string;
  title: string;
  profile: string;
  grounding: Grounding;
  reason: string;
  refused: string | null;
  element: string;
  resources: Array<string>;
  changed: boolean;
  settled: boolean;
  changes: Array<string>;
  omitted_changes: number;
  requests: Array<PageRequest>;
  omitted_requests: number;
  dialog: PageDialog | null;
  opened: Array<PageTab>;
  downloads: Array<string>;
  next_offset: number | null;
}

export interface DesktopWindow {
  window_id: string;
  title: string;
  program: string;
  x: number;
  y: number;
  width: number;
  height: number;
  focused: boolean;
  modal: boolean;
}

export interface DesktopReport {
  untrusted: boolean;
  screen_id: string;
  width: number;
  height: number;
  refused: string | null;
  changed: boolean;
  settled: boolean;
  changes: Array<string>;
  windows: Array<DesktopWindow>;
  omitted_windows: number;
}

export interface HeldRequest {
  operation_id: string;
  approval_id: string | null;
  capability: string;
  target: string;
  state: string;
}

export type CheckStatus = "inconclusive" | "passed" | "failed" | "skipped";

export interface TestCounts {
  total: number;
  failed: number;
  skipped: number;
}

export interface CheckResult {
  type: string;
  name: string;
  status: CheckStatus;
  detail: string;
  declared_by: string;
  evidence_id: string | null;
  exit_code: number | null;
  tests: TestCounts | null;
  artifact_ids: Array<string>;
  restricted: boolean;
}

export type ChangeKind = "added" | "modified" | "deleted";

export interface Change {
  path: string;
  path_base64?: string;
  change: ChangeKind;
  conflict: boolean;
}

export type ArtifactKind = "file" | "stdout" | "stderr" | "patch" | "originals" | "bundle" | "check_log" | "check_file" | "screenshot" | "download" | "recording" | "packages";

export type ScanStatus = "unscanned" | "clean" | "redacted" | "contains_secret" | "flagged" | "unscannable" | "contains_token";

export interface ArtifactRef {
  artifact_id: string;
  kind: ArtifactKind;
  path: string;
  path_base64?: string;
  content_hash: string;
  size: number;
  scan_status: ScanStatus;
}

export interface BlockedConnection {
  host: string;
  port: number;
  method: string | null;
  path: string | null;
  path_base64?: string;
  rule: string;
  policy_version: string;
  reason: string;
  hint: string;
}

export interface Observation {
  operation_id: string;
  run_id: string;
  environment_id: string | null;
  state: OperationState;
  verdict: Verdict;
  summary: string;
  reason: string | null;
  retryable: boolean;
  rule_id: string;
  approval_id: string | null;
  applied: boolean | null;
  resource_id: string | null;
  result: ExecutionResult | null;
  page: PageReport | null;
  desktop: DesktopReport | null;
  held: Array<HeldRequest>;
  checks: Array<CheckResult>;
  changes: Array<Change>;
  omitted_changes: number;
  artifacts: Array<ArtifactRef>;
  omitted_artifacts: number;
  blocked: Array<BlockedConnection>;
  warnings: Array<string>;
  host_warnings: Array<string>;
}

export type Role = "agent" | "approver" | "admin" | "owner";

export interface RecordedDelegatedScope {
  capabilities: Array<string> | null;
  actions: Array<string> | null;
  allow: Array<string> | null;
  secrets: Array<string> | null;
  profiles: Array<string> | null;
}

export interface Identity {
  tenant: string;
  user: string;
  role: Role;
  agent: string;
  workload: string;
  groups: Array<string>;
  signed_in: boolean;
  token_ids: Array<string>;
  delegators: Array<string>;
  scope: RecordedDelegatedScope;
  issuers: Array<string>;
}

export interface RecordedTerminalSize {
  rows: number;
  columns: number;
}

export interface RecordedResourceBudget {
  cpu: number | null;
  memory_mb: number | null;
  disk_mb: number | null;
  pids: number | null;
  output_mb: number | null;
}

export interface RecordedExecAction {
  type: "exec";
  argv: Array<string>;
  argv_base64?: Array<string>;
  stdin: string | null;
  stdin_base64?: string;
  terminal: RecordedTerminalSize | null;
  env: Record<string, string>;
  cwd: string;
  cwd_base64?: string;
  user: string;
  limits: RecordedResourceBudget;
  install: boolean;
}

export interface RecordedFileAction {
  type: "file";
  verb: FileVerb;
  path: string;
  path_base64?: string;
  content: string | null;
  content_base64?: string;
  content_hash: string;
  size: number | null;
  offset: number;
  mode: string;
  old_text: string;
  old_text_base64?: string;
  new_text: string;
  new_text_base64?: string;
  all: boolean;
  destination: string;
  destination_base64?: string;
  recursive: boolean;
  depth: number;
  details: boolean;
  attributes: Record<string, string>;
  user: string;
}

export interface RecordedVerifyAction {
  type: "verify";
}

export interface RecordedLivingTerms {
  name: string;
  idle_ttl_ms: number | null;
  hard_ttl_ms: number | null;
  persistence: Persistence;
  start: string;
  ready: Array<string>;
  ready_timeout_ms: number | null;
  publish: Array<string>;
  targets: Array<string>;
  artifact_scope: Array<string>;
  snapshot_id: string;
  labels: Record<string, string>;
}

export interface RecordedLifecycleAction {
  type: "environment";
  verb: LifecycleVerb;
  environment_id: string;
  terms: RecordedLivingTerms;
  forked_from: string;
}

export interface RecordedCaughtRequest {
  method: string;
  url: string;
  headers: Array<string>;
  body: string;
  body_base64?: string;
  sent_by: string;
  exact: boolean;
  own_id: string;
  routes: Array<string>;
}

export interface RecordedCallAction {
  type: "call";
  capability: string;
  arguments: unknown;
  request: RecordedCaughtRequest | null;
  compensates: string;
}

export interface RecordedPoint {
  x: number;
  y: number;
}

export interface RecordedUploadedFile {
  name: string;
  content: string;
  content_base64?: string;
}

export interface RecordedBrowserAction {
  type: "browser";
  verb: BrowserVerb;
  url: string;
  tab: string;
  ref: string;
  role: string;
  name: string;
  selector: string;
  within: string;
  to_ref: string;
  at: RecordedPoint | null;
  path: Array<RecordedPoint>;
  button: MouseButton;
  clicks: number | null;
  modifiers: Array<string>;
  dx: number;
  dy: number;
  reason: string;
  target: string;
  origin: string;
  text: string | null;
  text_base64?: string;
  secret: string;
  append: boolean;
  submit: boolean;
  key: string;
  values: Array<string>;
  files: Array<RecordedUploadedFile>;
  paths: Array<string>;
  gone: boolean;
  accept: boolean | null;
  width: number;
  height: number;
  snapshot: boolean;
  find: string;
  offset: number;
  budget: number | null;
  screenshot: boolean;
  full_page: boolean;
  settle_ms: number | null;
}

export interface RecordedDesktopAction {
  type: "desktop";
  verb: DesktopVerb;
  at: RecordedPoint | null;
  path: Array<RecordedPoint>;
  button: MouseButton;
  clicks: number | null;
  modifiers: Array<string>;
  dx: number;
  dy: number;
  text: string | null;
  text_base64?: string;
  key: string;
  window: string;
  relative: boolean;
  seen: string;
  again: boolean;
  gone: boolean;
  width: number;
  height: number;
  reason: string;
  screenshot: boolean;
  settle_ms: number | null;
}

export type RecordedAction = RecordedExecAction | RecordedFileAction | RecordedVerifyAction | RecordedLifecycleAction | RecordedCallAction | RecordedBrowserAction | RecordedDesktopAction;

export interface RecordedMountSpec {
  source: string;
  target: string;
}

export interface RecordedVolumeSpec {
  name: string;
  target: string;
}

export interface RecordedNetworkPolicy {
  level: NetworkLevel | null;
  allow: Array<string>;
  bytes_per_second: number | null;
  max_bytes: number | null;
  deny: Array<string>;
  deny_except: Array<string>;
}

export interface RecordedHeaderPart {
  text: string;
  text_base64?: string;
  sealed: string;
  secret: string;
}

export interface RecordedAddedHeaders {
  host: string;
  set: Record<string, Array<RecordedHeaderPart>>;
}

export interface RecordedSecretRoute {
  secret: string;
  hosts: Array<string>;
  headers: Array<string>;
}

export interface RecordedEnvironmentSpec {
  kind: EnvironmentKind;
  template: string;
  image: string;
  user: string;
  provider: string;
  isolation: Isolation;
  priority: Priority;
  workspace: string;
  write: boolean;
  hide: Array<string>;
  mounts: Array<RecordedMountSpec>;
  home: string;
  profile: string;
  volumes: Array<RecordedVolumeSpec>;
  devices: Array<string>;
  tool_path: Array<string>;
  env: Record<string, string>;
  cwd: string;
  cwd_base64?: string;
  cpu: number | null;
  memory_mb: number | null;
  disk_mb: number | null;
  pids: number | null;
  output_mb: number | null;
  network: RecordedNetworkPolicy;
  secrets: Array<string>;
  ssh_keys: Array<string>;
  unsafe_expose_secrets: Array<string>;
  headers: Array<RecordedAddedHeaders>;
  send_secrets: Array<RecordedSecretRoute>;
  placeholders: Record<string, string>;
}

export interface RecordedExitCodeCheck {
  type: "exit_code";
  equals: number;
}

export interface RecordedOutputCheck {
  type: "output";
  stream: Stream;
  contains: string | null;
  not_contains: string | null;
  matches: string | null;
  content_hash: string | null;
}

export interface RecordedFileCheck {
  type: "file";
  path: string;
  path_base64?: string;
  exists: boolean | null;
  contains: string | null;
  not_contains: string | null;
  matches: string | null;
  content_hash: string | null;
}

export interface RecordedChangesCheck {
  type: "changes";
  only: Array<string>;
  protect: Array<string>;
  empty: boolean | null;
}

export interface RecordedCheckFile {
  path: string;
  path_base64?: string;
  content: string;
  content_base64?: string;
  executable: boolean;
}

export interface RecordedCommandCheck {
  type: "command";
  command: string;
  setup: Array<string>;
  files: Array<RecordedCheckFile>;
  timeout_ms: number | null;
  artifacts: Array<string>;
  junit: Array<string>;
  network: RecordedNetworkPolicy;
  secrets: Array<string>;
  ssh_keys: Array<string>;
  unsafe_expose_secrets: Array<string>;
  headers: Array<RecordedAddedHeaders>;
  send_secrets: Array<RecordedSecretRoute>;
  placeholders: Record<string, string>;
}

export interface RecordedHttpCheck {
  type: "http";
  url: string;
  headers: Record<string, string>;
  secret: string;
  secret_header: string;
  status: number | null;
  json: Record<string, unknown>;
  contains: string | null;
  settle: string;
}

export interface RecordedTimeRange {
  column: string;
  from: string;
  to: string;
}

export interface RecordedSqlCheck {
  type: "sql";
  database: string;
  statement: string;
  parameters: Array<unknown>;
  max_rows: number | null;
  secret: string;
  certificate_authority: string;
  equals_result: boolean;
  time_range: RecordedTimeRange | null;
  filters: Record<string, unknown>;
  rows: number | null;
  json: Record<string, unknown>;
  settle: string;
}

export interface RecordedMetricCheck {
  type: "metric";
  url: string;
  query: string;
  secret: string;
  secret_header: string;
  at_least: number | null;
  at_most: number | null;
  for: string;
  settle: string;
}

export interface RecordedElementCondition {
  ref: string;
  role: string;
  name: string;
  selector: string;
  within: string;
  count: number | null;
  value: string | null;
  value_base64?: string;
  checked: boolean | null;
  enabled: boolean | null;
  target: string;
}

export interface RecordedResponseCondition {
  method: string;
  url: string;
  status: number | null;
}

export interface RecordedPageCheck {
  type: "page";
  visit: string;
  url: string;
  title: string;
  text: string | null;
  text_base64?: string;
  not_text: string | null;
  element: RecordedElementCondition | null;
  response: RecordedResponseCondition | null;
  serve: string;
  setup: Array<string>;
  timeout_ms: number | null;
  network: RecordedNetworkPolicy;
  secrets: Array<string>;
  ssh_keys: Array<string>;
  unsafe_expose_secrets: Array<string>;
  headers: Array<RecordedAddedHeaders>;
  send_secrets: Array<RecordedSecretRoute>;
  placeholders: Record<string, string>;
  settle: string;
}

export type RecordedCheck = RecordedExitCodeCheck | RecordedOutputCheck | RecordedFileCheck | RecordedChangesCheck | RecordedCommandCheck | RecordedHttpCheck | RecordedSqlCheck | RecordedMetricCheck | RecordedPageCheck;

export interface RecordedProposal {
  operation_id: string;
  run_id: string;
  action: RecordedAction;
  environment: RecordedEnvironmentSpec | string;
  timeout_ms: number | null;
  checks: Array<RecordedCheck>;
  artifacts: Array<string>;
  labels: Record<string, string>;
}

export type Effect = "allow" | "ask" | "deny";

export type Risk = "low" | "medium" | "high";

export interface DeclaredCheck {
  check: RecordedCheck;
  declared_by: string;
}

export interface ApprovalNeed {
  group: string;
  count: number;
  signed_in: boolean;
  ttl_ms: number | null;
}

export interface RuleReport {
  rule_id: string;
  effect: Effect;
}

export interface Decision {
  effect: Effect;
  rule_id: string;
  reason: string;
  risk: Risk;
  policy_version: string;
  required_checks: Array<DeclaredCheck>;
  approvals: Array<ApprovalNeed>;
  reported: Array<RuleReport>;
}

export interface Candidate {
  route: string;
  channel: string;
  score: number | null;
  rejected_reason: string | null;
}

export interface Routing {
  selected_route: string;
  selected_channel: string;
  candidates: Array<Candidate>;
}

export type Delivery = "not_sent" | "succeeded" | "refused" | "failed" | "unknown";

export interface Attempt {
  route: string;
  delivery: Delivery;
  problem: string;
  started_at: string;
  ended_at: string | null;
}

export type Presumption = "unclear" | "applied" | "absent";

export interface Reconciliation {
  finding: Presumption;
  by: string;
  detail: string;
  at: string;
}

export type BaseKind = "empty" | "live" | "in_place" | "captured" | "image";

export interface Workspace {
  workspace_id: string;
  base: BaseKind;
  base_path: string;
  persistence: string;
  base_digest: string;
  snapshot_id: string;
  read_write_scope: Array<string>;
  artifact_scope: Array<string>;
  secret_scope: Array<string>;
}

export interface Limit {
  name: string;
  value: string;
  value_base64?: string;
  enforced_by: string;
}

export type Provisioning = "new_sandbox" | "new_container" | "new_vm" | "warm" | "restored";

export interface Boundary {
  isolation: Isolation;
  network: NetworkLevel;
  hardening: Array<string>;
  limits: Array<Limit>;
  provisioning: Provisioning;
  on_hosts_word: Array<string>;
}

export interface Provenance {
  subject: string;
  fingerprint: string;
  provider: string;
  template_digest: string;
}

export interface Manifest {
  image_digest: string;
  template: string;
  template_version: string;
  os_version: string;
  runtime_version: string;
  browser_version: string;
  binary_versions: Record<string, string>;
  dependencies_hash: string;
  lockfiles: Record<string, string>;
  dependency_lock_hash: string;
  base_digest: string;
  snapshot_id: string;
  network_policy_version: string;
  provider_version: string;
  variables: Array<string>;
  mounts: Array<string>;
}

export type Ecosystem = "npm" | "pip" | "apt" | "cargo" | "go" | "maven";

export interface FetchedPackage {
  ecosystem: Ecosystem;
  name: string;
  version: string;
  content_hash: string;
  origin: string;
  vulnerabilities: Array<string> | null;
  cached: boolean;
}

export interface NetworkEvent {
  host: string;
  port: number;
  method: string | null;
  path: string | null;
  path_base64?: string;
  allowed: boolean;
  rule: string;
  policy_version: string;
  reason: string;
  hint: string;
  address: string | null;
  intercepted: boolean;
  only_reads: boolean;
  secrets: Array<string>;
  check: number | null;
  package?: FetchedPackage;
  count: number;
  bytes_sent: number;
  bytes_received: number;
  first_at: string;
}

export interface ScanFindings {
  signatures: Array<string>;
  token_shapes: Array<string>;
  problem: string | null;
}

export interface Artifact {
  artifact_id: string;
  run_id: string;
  operation_id: string;
  environment_id: string;
  kind: ArtifactKind;
  path: string;
  path_base64?: string;
  content_hash: string;
  mime_type: string;
  size: number;
  created_at: string;
  classification: string;
  scan_status: ScanStatus;
  secrets_found: Array<string>;
  findings: ScanFindings;
  sealed_hash: string | null;
  partial: boolean;
  restricted: boolean;
  provenance: Provenance;
}

export interface Evidence {
  evidence_id: string;
  run_id: string;
  operation_id: string;
  environment_id: string;
  type: string;
  observed_at: string;
  exit_code: number | null;
  stdout_hash: string | null;
  stderr_hash: string | null;
  path: string | null;
  path_base64?: string;
  content_hash: string | null;
  artifact_ids: Array<string>;
}

export type Stage = "request" | "channel" | "readiness" | "identity" | "network" | "action" | "verification" | "artifacts" | "cleanup";

export interface TraceStep {
  step: string;
  stage: Stage;
  at: string;
  failure: string | null;
}

export interface OperationRecord {
  operation_id: string;
  run_id: string;
  identity: Identity;
  state: OperationState;
  verdict: Verdict;
  reason: string | null;
  retryable: boolean;
  proposal: RecordedProposal;
  request_hash: string;
  fingerprint: string;
  target: string;
  decision: Decision;
  ticket: string | null;
  ticket_nonce: string | null;
  approval_id: string | null;
  duplicate_of: string | null;
  channel: string;
  capability_digest: string | null;
  outside_id: string | null;
  target_resource_id: string | null;
  resource_id: string | null;
  applied: boolean | null;
  before_state: unknown;
  after_state: unknown;
  routing: Routing | null;
  attempts: Array<Attempt>;
  reconciliations: Array<Reconciliation>;
  cancel_requested: boolean;
  compensated_by: string | null;
  taken_from: string | null;
  environment_id: string | null;
  workspace: Workspace | null;
  boundary: Boundary | null;
  provenance: Provenance;
  manifest: Manifest | null;
  retry_of: string | null;
  replay_of: string | null;
  expired_at: string | null;
  result: ExecutionResult | null;
  page: PageReport | null;
  desktop: DesktopReport | null;
  held: Array<HeldRequest>;
  network_events: Array<NetworkEvent>;
  changes: Array<Change>;
  artifacts: Array<Artifact>;
  evidence: Array<Evidence>;
  checks: Array<CheckResult>;
  warnings: Array<string>;
  created_at: string;
  started_at: string | null;
  ended_at: string | null;
  finished_at: string | null;
  trace: Array<TraceStep>;
  summary: string;
}

export interface OperationSummary {
  operation_id: string;
  run_id: string;
  state: OperationState;
  verdict: Verdict;
  command: string;
  target: string;
  labels: Record<string, string>;
  created_at: string;
}

export type StageStatus = "not_reached" | "ok" | "failed";

export interface StageReport {
  stage: Stage;
  status: StageStatus;
  detail: string;
}

export interface Explanation {
  operation_id: string;
  failed_stage: Stage | null;
  summary: string;
  next_step: string;
  stages: Array<StageReport>;
}

export type Purpose = "action" | "check" | "living" | "build";

export type EnvironmentState = "provisioning" | "started" | "ready" | "paused" | "stopped" | "quarantined" | "failed" | "destroyed";

export interface SystemImage {
  digest: string;
  image_digest: string;
  layers: Array<string>;
  env: Record<string, string>;
  user: string;
  cwd: string;
  cwd_base64?: string;
}

export interface Origin {
  tenant: string;
  image: SystemImage | null;
  image_workspace: string;
  base_digest: string;
  snapshot_id: string;
  device_paths: Array<string>;
  blank_volumes: boolean;
  has_own_home_and_tmp: boolean;
  profile_id: string;
  provider: string;
}

export interface PublishedPort {
  port: number;
  host_port: number;
  url: string;
}

export type Drift = "identity" | "credential" | "network_policy" | "template_version" | "login" | "address" | "api_version" | "target_replaced" | "target_modified" | "target_vanished" | "files";

export interface RestoreFinding {
  changed: Drift;
  name: string;
  detail: string;
}

export interface TargetState {
  url: string;
  addresses: Array<string>;
  status: number;
  problem: string;
  location: string;
  identity: string;
  api_version: string;
  content: string;
  content_base64?: string;
}

export interface Circumstances {
  subject: string;
  secret_ids: Record<string, string>;
  network_policy_version: string;
  template_digest: string;
  targets: Array<TargetState>;
}

export interface EnvironmentRecord {
  environment_id: string;
  tenant: string;
  subject: string;
  run_id: string;
  operation_id: string;
  purpose: Purpose;
  state: EnvironmentState;
  provider: string;
  template_digest: string;
  spec: RecordedEnvironmentSpec | string;
  workspace: Workspace;
  boundary: Boundary;
  created_at: string;
  ready_at: string | null;
  destroyed_at: string | null;
  problem: string | null;
  origin: Origin;
  image_digest: string;
  os: string;
  cpu: number | null;
  memory_mb: number | null;
  network_policy_version: string;
  identity_binding: string;
  identity: Identity;
  time_to_ready_ms: number | null;
  name: string;
  idle_ttl_ms: number | null;
  hard_ttl_ms: number | null;
  persistence: Persistence;
  start: string;
  ready: Array<string>;
  ready_timeout_ms: number | null;
  publish: Array<string>;
  targets: Array<string>;
  artifact_scope: Array<string>;
  snapshot_id: string;
  labels: Record<string, string>;
  expires_at: string | null;
  ports: Array<PublishedPort>;
  findings: Array<RestoreFinding>;
  final_operation_id: string | null;
  final_snapshot_id: string | null;
  start_operation_id: string | null;
  forked_from: string | null;
  has_had_cdp_client: boolean;
  started_at: string | null;
  last_active_at: string | null;
  idle_ms: number;
  busy_ms: number;
  circumstances: Circumstances;
  stop_reason: string | null;
  end_reason: string | null;
  discard: boolean;
  trace: Array<TraceStep>;
}

export type SnapshotMode = "filesystem" | "memory";

export interface SnapshotRecord {
  snapshot_id: string;
  environment_id: string;
  tenant: string;
  subject: string;
  mode: SnapshotMode;
  spec: RecordedEnvironmentSpec | string;
  origin: Origin;
  terms: RecordedLivingTerms;
  circumstances: Circumstances;
  files: number;
  bytes: number;
  copied_bytes: number;
  created_at: string;
}

export type ProfileConflict = "refuse" | "take_over" | "copy";

export interface ProfileRequest {
  name: string;
  hosts: Array<string>;
  template?: string;
  on_conflict?: ProfileConflict;
  ttl_ms?: number;
}

export type ProfileStatus = "active" | "expired" | "revoked" | "damaged";

export interface ProfileLease {
  lease_id: string;
  profile_id: string;
  environment_id: string;
  operation_id: string;
  subject: string;
  read_only: boolean;
  leased_at: string;
}

export interface ProfileRecord {
  profile_id: string;
  name: string;
  tenant: string;
  user: string;
  hosts: Array<string>;
  system: string;
  on_conflict: ProfileConflict;
  created_at: string;
  expires_at: string;
  status: ProfileStatus;
  issuers: Array<string>;
  revision: number;
  saved_at: string | null;
  cookies: number;
  origins: number;
  bytes: number;
  left_out: Array<string>;
  ended_at: string | null;
  damage: string | null;
  leases: Array<ProfileLease>;
}

export interface ProfileExport {
  format: string;
  salt: string;
  sealed: string;
}

export type FileType = "file" | "folder" | "symlink" | "other";

export interface FileEntry {
  path: string;
  path_base64?: string;
  type: FileType;
  size: number;
  mode: string;
  modified_at: string;
  target: string | null;
}

export type FileEventKind = "watching" | "created" | "modified" | "deleted" | "overflow" | "moved_away" | "status_changed";

export interface FileEvent {
  event: FileEventKind;
  path: string;
  path_base64?: string;
}

export interface TaskStep {
  name: string;
  action: Action;
  timeout_ms?: number;
  checks?: Array<Check>;
  artifacts?: Array<string>;
}

export interface Task {
  run_id?: string;
  environment?: EnvironmentSpec | string;
  steps: Array<TaskStep>;
  labels?: Record<string, string>;
  resume?: boolean;
  resume_in?: string;
}

export type RunState = "running" | "completed" | "stopped" | "interrupted" | "waiting";

export interface StepReport {
  name: string;
  operation_id: string | null;
  state: OperationState | null;
  verdict: Verdict | null;
  summary: string;
}

export interface RunVersions {
  environment_template_version: string;
  image_digest: string;
  browser_version: string;
  dependency_lock_version: string;
  network_policy_version: string;
  execution_provider_version: string;
}

export interface RunReport {
  run_id: string;
  state: RunState;
  verdict: Verdict;
  steps: Array<StepReport>;
  versions: RunVersions | null;
}

export type ApprovalState = "pending" | "approved" | "denied" | "expired" | "withdrawn";

export interface Vote {
  identity: Identity;
  approves: boolean;
  comment: string;
  at: string;
  lapsed: string | null;
}

export type Sequel = "runs" | "runs_while_caller_waits" | "caller_asks_again";

export interface Approval {
  approval_id: string;
  state: ApprovalState;
  operation_id: string;
  joined: Array<string>;
  identity: Identity;
  command: string;
  target: string;
  tier: string;
  requests: Array<string>;
  unrecoverable: string;
  proposal: RecordedProposal;
  streams_input: boolean;
  origin: Origin;
  folder_digest: string;
  environment_id: string;
  unpinned: Array<string>;
  contributors: Array<string>;
  binding: string;
  decision: Decision;
  votes: Array<Vote>;
  sequel: Sequel;
  ticket_nonces: Array<string>;
  reason: string | null;
  created_at: string;
  expires_at: string;
  decided_at: string | null;
  closed_at: string | null;
}

export interface CapabilityOutline {
  name: string;
  description: string;
  risk: Risk;
  read_only: boolean;
  input: unknown;
  target: string;
  channels: Array<string>;
  compensation: string | null;
  unrecoverable: string;
}
