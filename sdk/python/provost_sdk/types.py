"""The objects of the API. scripts/sdk_types.py writes this file from /openapi.json."""

from os import PathLike
from typing import Any, Literal, NotRequired, TypedDict


class TerminalSize(TypedDict):
    rows: NotRequired[int]
    columns: NotRequired[int]


class ResourceBudget(TypedDict):
    cpu: NotRequired[float]
    memory_mb: NotRequired[int]
    disk_mb: NotRequired[int]
    pids: NotRequired[int]
    output_mb: NotRequired[int]


class ExecAction(TypedDict):
    type: Literal["exec"]
    argv: list[str]
    argv_base64: NotRequired[list[str]]
    stdin: NotRequired[str]
    stdin_base64: NotRequired[str]
    terminal: NotRequired[TerminalSize]
    env: NotRequired[dict[str, str]]
    cwd: NotRequired[str]
    cwd_base64: NotRequired[str]
    user: NotRequired[str]
    limits: NotRequired[ResourceBudget]
    install: NotRequired[bool]


FileVerb = Literal[
    "read", "write", "edit", "list", "move", "remove", "watch", "pack", "unpack", "stat", "mkdir"
]


class FileAction(TypedDict):
    type: Literal["file"]
    verb: FileVerb
    path: str
    path_base64: NotRequired[str]
    content: NotRequired[str]
    content_base64: NotRequired[str]
    content_hash: NotRequired[str]
    size: NotRequired[int]
    offset: NotRequired[int]
    mode: NotRequired[str]
    old_text: NotRequired[str]
    old_text_base64: NotRequired[str]
    new_text: NotRequired[str]
    new_text_base64: NotRequired[str]
    all: NotRequired[bool]
    destination: NotRequired[str]
    destination_base64: NotRequired[str]
    recursive: NotRequired[bool]
    depth: NotRequired[int]
    details: NotRequired[bool]
    attributes: NotRequired[dict[str, str]]
    user: NotRequired[str]


class VerifyAction(TypedDict):
    type: Literal["verify"]


LifecycleVerb = Literal["create", "update", "resume", "fork", "build"]

Persistence = Literal["workspace", "ephemeral", "snapshot"]


class LivingTerms(TypedDict):
    name: NotRequired[str]
    idle_ttl_ms: NotRequired[int]
    hard_ttl_ms: NotRequired[int]
    persistence: NotRequired[Persistence]
    start: NotRequired[str]
    ready: NotRequired[list[str]]
    ready_timeout_ms: NotRequired[int]
    publish: NotRequired[list[str]]
    targets: NotRequired[list[str]]
    artifact_scope: NotRequired[list[str]]
    snapshot_id: NotRequired[str]
    labels: NotRequired[dict[str, str]]


class LifecycleAction(TypedDict):
    type: Literal["environment"]
    verb: LifecycleVerb
    environment_id: NotRequired[str]
    terms: NotRequired[LivingTerms]
    forked_from: NotRequired[str]


class CaughtRequest(TypedDict):
    method: str
    url: str
    headers: NotRequired[list[str]]
    body: NotRequired[str]
    body_base64: NotRequired[str]
    sent_by: NotRequired[str]
    exact: NotRequired[bool]
    own_id: NotRequired[str]
    routes: NotRequired[list[str]]


class CallAction(TypedDict):
    type: Literal["call"]
    capability: NotRequired[str]
    arguments: NotRequired[Any]
    request: NotRequired[CaughtRequest]
    compensates: NotRequired[str]


BrowserVerb = Literal[
    "navigate",
    "back",
    "forward",
    "reload",
    "snapshot",
    "screenshot",
    "click",
    "hover",
    "drag",
    "type",
    "press",
    "select",
    "upload",
    "scroll",
    "wait",
    "dialog",
    "tabs",
    "open_tab",
    "switch_tab",
    "close_tab",
    "viewport",
    "cookies",
    "clear_cookies",
    "start_recording",
    "stop_recording",
    "connect",
    "watch",
    "take_over",
]


class Point(TypedDict):
    x: int
    y: int


MouseButton = Literal["left", "middle", "right", "back", "forward"]


class UploadedFile(TypedDict):
    name: str
    content: NotRequired[str]
    content_base64: NotRequired[str]


class BrowserAction(TypedDict):
    type: Literal["browser"]
    verb: BrowserVerb
    url: NotRequired[str]
    tab: NotRequired[str]
    ref: NotRequired[str]
    role: NotRequired[str]
    name: NotRequired[str]
    selector: NotRequired[str]
    within: NotRequired[str]
    to_ref: NotRequired[str]
    at: NotRequired[Point]
    path: NotRequired[list[Point]]
    button: NotRequired[MouseButton]
    clicks: NotRequired[int]
    modifiers: NotRequired[list[str]]
    dx: NotRequired[int]
    dy: NotRequired[int]
    reason: NotRequired[str]
    target: NotRequired[str]
    origin: NotRequired[str]
    text: NotRequired[str]
    text_base64: NotRequired[str]
    secret: NotRequired[str]
    append: NotRequired[bool]
    submit: NotRequired[bool]
    key: NotRequired[str]
    values: NotRequired[list[str]]
    files: NotRequired[list[UploadedFile]]
    paths: NotRequired[list[str]]
    gone: NotRequired[bool]
    accept: NotRequired[bool]
    width: NotRequired[int]
    height: NotRequired[int]
    snapshot: NotRequired[bool]
    find: NotRequired[str]
    offset: NotRequired[int]
    budget: NotRequired[int]
    screenshot: NotRequired[bool]
    full_page: NotRequired[bool]
    settle_ms: NotRequired[int]


DesktopVerb = Literal[
    "screenshot",
    "windows",
    "click",
    "move",
    "drag",
    "scroll",
    "type",
    "press",
    "focus",
    "close",
    "wait",
    "resize",
    "watch",
    "take_over",
]


class DesktopAction(TypedDict):
    type: Literal["desktop"]
    verb: DesktopVerb
    at: NotRequired[Point]
    path: NotRequired[list[Point]]
    button: NotRequired[MouseButton]
    clicks: NotRequired[int]
    modifiers: NotRequired[list[str]]
    dx: NotRequired[int]
    dy: NotRequired[int]
    text: NotRequired[str]
    text_base64: NotRequired[str]
    key: NotRequired[str]
    window: NotRequired[str]
    relative: NotRequired[bool]
    seen: NotRequired[str]
    again: NotRequired[bool]
    gone: NotRequired[bool]
    width: NotRequired[int]
    height: NotRequired[int]
    reason: NotRequired[str]
    screenshot: NotRequired[bool]
    settle_ms: NotRequired[int]


Action = (
    ExecAction
    | FileAction
    | VerifyAction
    | LifecycleAction
    | CallAction
    | BrowserAction
    | DesktopAction
)

EnvironmentKind = Literal["code", "browser", "desktop"]

Isolation = Literal["container", "microvm", "vm"]

Priority = Literal["normal", "low", "high"]


class MountSpec(TypedDict):
    source: str
    target: NotRequired[str]


class VolumeSpec(TypedDict):
    name: str
    target: str


NetworkLevel = Literal["none", "allowlist", "open"]


class NetworkPolicy(TypedDict):
    level: NotRequired[NetworkLevel]
    allow: NotRequired[list[str]]
    bytes_per_second: NotRequired[int]
    max_bytes: NotRequired[int]
    deny: NotRequired[list[str]]
    deny_except: NotRequired[list[str]]


class HeaderPart(TypedDict):
    text: NotRequired[str]
    text_base64: NotRequired[str]
    sealed: NotRequired[str]
    secret: NotRequired[str]


class AddedHeaders(TypedDict):
    host: str
    set: NotRequired[dict[str, list[HeaderPart]]]


class SecretRoute(TypedDict):
    secret: str
    hosts: list[str]
    headers: NotRequired[list[str]]


class EnvironmentSpec(TypedDict):
    kind: NotRequired[EnvironmentKind]
    template: NotRequired[str]
    image: NotRequired[str]
    user: NotRequired[str]
    provider: NotRequired[str]
    isolation: NotRequired[Isolation]
    priority: NotRequired[Priority]
    workspace: NotRequired[str | PathLike[str]]
    write: NotRequired[bool]
    hide: NotRequired[list[str]]
    mounts: NotRequired[list[MountSpec]]
    home: NotRequired[str]
    profile: NotRequired[str]
    volumes: NotRequired[list[VolumeSpec]]
    devices: NotRequired[list[str]]
    tool_path: NotRequired[list[str]]
    env: NotRequired[dict[str, str]]
    cwd: NotRequired[str]
    cwd_base64: NotRequired[str]
    cpu: NotRequired[float]
    memory_mb: NotRequired[int]
    disk_mb: NotRequired[int]
    pids: NotRequired[int]
    output_mb: NotRequired[int]
    network: NotRequired[NetworkPolicy]
    secrets: NotRequired[list[str]]
    ssh_keys: NotRequired[list[str]]
    unsafe_expose_secrets: NotRequired[list[str]]
    headers: NotRequired[list[AddedHeaders]]
    send_secrets: NotRequired[list[SecretRoute]]
    placeholders: NotRequired[dict[str, str]]


class ExitCodeCheck(TypedDict):
    type: Literal["exit_code"]
    equals: NotRequired[int]


Stream = Literal["stdout", "stderr"]


class OutputCheck(TypedDict):
    type: Literal["output"]
    stream: NotRequired[Stream]
    contains: NotRequired[str]
    not_contains: NotRequired[str]
    matches: NotRequired[str]
    content_hash: NotRequired[str]


class FileCheck(TypedDict):
    type: Literal["file"]
    path: str
    path_base64: NotRequired[str]
    exists: NotRequired[bool]
    contains: NotRequired[str]
    not_contains: NotRequired[str]
    matches: NotRequired[str]
    content_hash: NotRequired[str]


class ChangesCheck(TypedDict):
    type: Literal["changes"]
    only: NotRequired[list[str]]
    protect: NotRequired[list[str]]
    empty: NotRequired[bool]


class CheckFile(TypedDict):
    path: str
    path_base64: NotRequired[str]
    content: NotRequired[str]
    content_base64: NotRequired[str]
    executable: NotRequired[bool]


class CommandCheck(TypedDict):
    type: Literal["command"]
    command: str
    setup: NotRequired[list[str]]
    files: NotRequired[list[CheckFile]]
    timeout_ms: NotRequired[int]
    artifacts: NotRequired[list[str]]
    junit: NotRequired[list[str]]
    network: NotRequired[NetworkPolicy]
    secrets: NotRequired[list[str]]
    ssh_keys: NotRequired[list[str]]
    unsafe_expose_secrets: NotRequired[list[str]]
    headers: NotRequired[list[AddedHeaders]]
    send_secrets: NotRequired[list[SecretRoute]]
    placeholders: NotRequired[dict[str, str]]


class HttpCheck(TypedDict):
    type: Literal["http"]
    url: str
    headers: NotRequired[dict[str, str]]
    secret: NotRequired[str]
    secret_header: NotRequired[str]
    status: NotRequired[int]
    json: NotRequired[dict[str, Any]]
    contains: NotRequired[str]
    settle: NotRequired[str]


TimeRange = TypedDict(
    "TimeRange",
    {
        "column": str,
        "from": str,
        "to": str,
    },
)


class SqlCheck(TypedDict):
    type: Literal["sql"]
    database: NotRequired[str]
    statement: NotRequired[str]
    parameters: NotRequired[list[Any]]
    max_rows: NotRequired[int]
    secret: NotRequired[str]
    certificate_authority: NotRequired[str]
    equals_result: NotRequired[bool]
    time_range: NotRequired[TimeRange]
    filters: NotRequired[dict[str, Any]]
    rows: NotRequired[int]
    json: NotRequired[dict[str, Any]]
    settle: NotRequired[str]


MetricCheck = TypedDict(
    "MetricCheck",
    {
        "type": Literal["metric"],
        "url": str,
        "query": str,
        "secret": NotRequired[str],
        "secret_header": NotRequired[str],
        "at_least": NotRequired[float],
        "at_most": NotRequired[float],
        "for": NotRequired[str],
        "settle": NotRequired[str],
    },
)


class ElementCondition(TypedDict):
    ref: NotRequired[str]
    role: NotRequired[str]
    name: NotRequired[str]
    selector: NotRequired[str]
    within: NotRequired[str]
    count: NotRequired[int]
    value: NotRequired[str]
    value_base64: NotRequired[str]
    checked: NotRequired[bool]
    enabled: NotRequired[bool]
    target: NotRequired[str]


class ResponseCondition(TypedDict):
    method: NotRequired[str]
    url: str
    status: NotRequired[int]


class PageCheck(TypedDict):
    type: Literal["page"]
    visit: NotRequired[str]
    url: NotRequired[str]
    title: NotRequired[str]
    text: NotRequired[str]
    text_base64: NotRequired[str]
    not_text: NotRequired[str]
    element: NotRequired[ElementCondition]
    response: NotRequired[ResponseCondition]
    serve: NotRequired[str]
    setup: NotRequired[list[str]]
    timeout_ms: NotRequired[int]
    network: NotRequired[NetworkPolicy]
    secrets: NotRequired[list[str]]
    ssh_keys: NotRequired[list[str]]
    unsafe_expose_secrets: NotRequired[list[str]]
    headers: NotRequired[list[AddedHeaders]]
    send_secrets: NotRequired[list[SecretRoute]]
    placeholders: NotRequired[dict[str, str]]
    settle: NotRequired[str]


Check = (
    ExitCodeCheck
    | OutputCheck
    | FileCheck
    | ChangesCheck
    | CommandCheck
    | HttpCheck
    | SqlCheck
    | MetricCheck
    | PageCheck
)


class Proposal(TypedDict):
    operation_id: NotRequired[str]
    run_id: NotRequired[str]
    action: Action
    environment: NotRequired[EnvironmentSpec | str]
    timeout_ms: NotRequired[int]
    checks: NotRequired[list[Check]]
    artifacts: NotRequired[list[str]]
    labels: NotRequired[dict[str, str]]


class EnvironmentRequest(TypedDict):
    operation_id: NotRequired[str]
    kind: NotRequired[EnvironmentKind]
    template: NotRequired[str]
    image: NotRequired[str]
    user: NotRequired[str]
    provider: NotRequired[str]
    isolation: NotRequired[Isolation]
    priority: NotRequired[Priority]
    workspace: NotRequired[str | PathLike[str]]
    write: NotRequired[bool]
    hide: NotRequired[list[str]]
    mounts: NotRequired[list[MountSpec]]
    home: NotRequired[str]
    profile: NotRequired[str]
    volumes: NotRequired[list[VolumeSpec]]
    devices: NotRequired[list[str]]
    tool_path: NotRequired[list[str]]
    env: NotRequired[dict[str, str]]
    cwd: NotRequired[str]
    cwd_base64: NotRequired[str]
    cpu: NotRequired[float]
    memory_mb: NotRequired[int]
    disk_mb: NotRequired[int]
    pids: NotRequired[int]
    output_mb: NotRequired[int]
    network: NotRequired[NetworkPolicy]
    secrets: NotRequired[list[str]]
    ssh_keys: NotRequired[list[str]]
    unsafe_expose_secrets: NotRequired[list[str]]
    headers: NotRequired[list[AddedHeaders]]
    send_secrets: NotRequired[list[SecretRoute]]
    placeholders: NotRequired[dict[str, str]]
    name: NotRequired[str]
    idle_ttl_ms: NotRequired[int]
    hard_ttl_ms: NotRequired[int]
    persistence: NotRequired[Persistence]
    start: NotRequired[str]
    ready: NotRequired[list[str]]
    ready_timeout_ms: NotRequired[int]
    publish: NotRequired[list[str]]
    targets: NotRequired[list[str]]
    artifact_scope: NotRequired[list[str]]
    snapshot_id: NotRequired[str]
    labels: NotRequired[dict[str, str]]
    accept_changes: NotRequired[bool]


class EnvironmentUpdate(TypedDict):
    network: NotRequired[NetworkPolicy]
    secrets: NotRequired[list[str]]
    ssh_keys: NotRequired[list[str]]
    unsafe_expose_secrets: NotRequired[list[str]]
    headers: NotRequired[list[AddedHeaders]]
    send_secrets: NotRequired[list[SecretRoute]]
    placeholders: NotRequired[dict[str, str]]
    revoke: NotRequired[list[str]]
    publish: NotRequired[list[str]]
    unpublish: NotRequired[list[int]]
    idle_ttl_ms: NotRequired[int]
    hard_ttl_ms: NotRequired[int]
    replace_grants: NotRequired[bool]


class ForkRequest(TypedDict):
    name: NotRequired[str]
    idle_ttl_ms: NotRequired[int]
    hard_ttl_ms: NotRequired[int]
    persistence: NotRequired[Persistence]
    start: NotRequired[str]
    ready: NotRequired[list[str]]
    ready_timeout_ms: NotRequired[int]
    publish: NotRequired[list[str]]
    targets: NotRequired[list[str]]
    artifact_scope: NotRequired[list[str]]
    snapshot_id: NotRequired[str]
    labels: NotRequired[dict[str, str]]
    accept_changes: NotRequired[bool]


OperationState = Literal[
    "denied",
    "awaiting_approval",
    "authorized",
    "running",
    "completed",
    "not_executed",
    "cancelling",
    "cancelled",
    "unknown",
    "needs_human",
    "compensated",
]

Verdict = Literal["unverified", "verified", "failed", "inconclusive"]

EndReason = Literal[
    "exited",
    "signaled",
    "timeout",
    "cancelled",
    "memory_limit",
    "disk_limit",
    "pids_limit",
    "output_limit",
]


class ResourceUsage(TypedDict):
    wall_ms: int
    cpu_ms: int
    peak_memory_mb: int


class OutputExcerpt(TypedDict):
    text: str
    text_base64: NotRequired[str]
    bytes: int
    omitted_bytes: int
    artifact_id: str | None


class ExecutionResult(TypedDict):
    exit_code: int | None
    signal: int | None
    reason: EndReason
    usage: ResourceUsage
    network_attempts: int
    stdout: OutputExcerpt
    stderr: OutputExcerpt
    partial: bool
    stdin_hash: str | None
    status: int | None


Grounding = Literal["structure", "visual"]


class PageRequest(TypedDict):
    method: str
    url: str
    status: int | None
    failure: str


class PageDialog(TypedDict):
    kind: str
    message: str


class PageTab(TypedDict):
    tab: str
    url: str
    title: str


class PageReport(TypedDict):
    untrusted: bool
    tab: str
    url: str
    title: str
    profile: str
    grounding: Grounding
    reason: str
    refused: str | None
    element: str
    resources: list[str]
    changed: bool
    settled: bool
    changes: list[str]
    omitted_changes: int
    requests: list[PageRequest]
    omitted_requests: int
    dialog: PageDialog | None
    opened: list[PageTab]
    downloads: list[str]
    next_offset: int | None


class DesktopWindow(TypedDict):
    window_id: str
    title: str
    program: str
    x: int
    y: int
    width: int
    height: int
    focused: bool
    modal: bool


class DesktopReport(TypedDict):
    untrusted: bool
    screen_id: str
    width: int
    height: int
    refused: str | None
    changed: bool
    settled: bool
    changes: list[str]
    windows: list[DesktopWindow]
    omitted_windows: int


class HeldRequest(TypedDict):
    operation_id: str
    approval_id: str | None
    capability: str
    target: str
    state: str


CheckStatus = Literal["inconclusive", "passed", "failed", "skipped"]


class TestCounts(TypedDict):
    total: int
    failed: int
    skipped: int


class CheckResult(TypedDict):
    type: str
    name: str
    status: CheckStatus
    detail: str
    declared_by: str
    evidence_id: str | None
    exit_code: int | None
    tests: TestCounts | None
    artifact_ids: list[str]
    restricted: bool


ChangeKind = Literal["added", "modified", "deleted"]


class Change(TypedDict):
    path: str
    path_base64: NotRequired[str]
    change: ChangeKind
    conflict: bool


ArtifactKind = Literal[
    "file",
    "stdout",
    "stderr",
    "patch",
    "originals",
    "bundle",
    "check_log",
    "check_file",
    "screenshot",
    "download",
    "recording",
    "packages",
]

ScanStatus = Literal[
    "unscanned", "clean", "redacted", "contains_secret", "flagged", "unscannable", "contains_token"
]


class ArtifactRef(TypedDict):
    artifact_id: str
    kind: ArtifactKind
    path: str
    path_base64: NotRequired[str]
    content_hash: str
    size: int
    scan_status: ScanStatus


class BlockedConnection(TypedDict):
    host: str
    port: int
    method: str | None
    path: str | None
    path_base64: NotRequired[str]
    rule: str
    policy_version: str
    reason: str
    hint: str


class Observation(TypedDict):
    operation_id: str
    run_id: str
    environment_id: str | None
    state: OperationState
    verdict: Verdict
    summary: str
    reason: str | None
    retryable: bool
    rule_id: str
    approval_id: str | None
    applied: bool | None
    resource_id: str | None
    result: ExecutionResult | None
    page: PageReport | None
    desktop: DesktopReport | None
    held: list[HeldRequest]
    checks: list[CheckResult]
    changes: list[Change]
    omitted_changes: int
    artifacts: list[ArtifactRef]
    omitted_artifacts: int
    blocked: list[BlockedConnection]
    warnings: list[str]
    host_warnings: list[str]


Role = Literal["agent", "approver", "admin", "owner"]


class RecordedDelegatedScope(TypedDict):
    capabilities: list[str] | None
    actions: list[str] | None
    allow: list[str] | None
    secrets: list[str] | None
    profiles: list[str] | None


class Identity(TypedDict):
    tenant: str
    user: str
    role: Role
    agent: str
    workload: str
    groups: list[str]
    signed_in: bool
    token_ids: list[str]
    delegators: list[str]
    scope: RecordedDelegatedScope
    issuers: list[str]


class RecordedTerminalSize(TypedDict):
    rows: int
    columns: int


class RecordedResourceBudget(TypedDict):
    cpu: float | None
    memory_mb: int | None
    disk_mb: int | None
    pids: int | None
    output_mb: int | None


class RecordedExecAction(TypedDict):
    type: Literal["exec"]
    argv: list[str]
    argv_base64: NotRequired[list[str]]
    stdin: str | None
    stdin_base64: NotRequired[str]
    terminal: RecordedTerminalSize | None
    env: dict[str, str]
    cwd: str
    cwd_base64: NotRequired[str]
    user: str
    limits: RecordedResourceBudget
    install: bool


class RecordedFileAction(TypedDict):
    type: Literal["file"]
    verb: FileVerb
    path: str
    path_base64: NotRequired[str]
    content: str | None
    content_base64: NotRequired[str]
    content_hash: str
    size: int | None
    offset: int
    mode: str
    old_text: str
    old_text_base64: NotRequired[str]
    new_text: str
    new_text_base64: NotRequired[str]
    all: bool
    destination: str
    destination_base64: NotRequired[str]
    recursive: bool
    depth: int
    details: bool
    attributes: dict[str, str]
    user: str


class RecordedVerifyAction(TypedDict):
    type: Literal["verify"]


class RecordedLivingTerms(TypedDict):
    name: str
    idle_ttl_ms: int | None
    hard_ttl_ms: int | None
    persistence: Persistence
    start: str
    ready: list[str]
    ready_timeout_ms: int | None
    publish: list[str]
    targets: list[str]
    artifact_scope: list[str]
    snapshot_id: str
    labels: dict[str, str]


class RecordedLifecycleAction(TypedDict):
    type: Literal["environment"]
    verb: LifecycleVerb
    environment_id: str
    terms: RecordedLivingTerms
    forked_from: str


class RecordedCaughtRequest(TypedDict):
    method: str
    url: str
    headers: list[str]
    body: str
    body_base64: NotRequired[str]
    sent_by: str
    exact: bool
    own_id: str
    routes: list[str]


class RecordedCallAction(TypedDict):
    type: Literal["call"]
    capability: str
    arguments: Any
    request: RecordedCaughtRequest | None
    compensates: str


class RecordedPoint(TypedDict):
    x: int
    y: int


class RecordedUploadedFile(TypedDict):
    name: str
    content: str
    content_base64: NotRequired[str]


class RecordedBrowserAction(TypedDict):
    type: Literal["browser"]
    verb: BrowserVerb
    url: str
    tab: str
    ref: str
    role: str
    name: str
    selector: str
    within: str
    to_ref: str
    at: RecordedPoint | None
    path: list[RecordedPoint]
    button: MouseButton
    clicks: int | None
    modifiers: list[str]
    dx: int
    dy: int
    reason: str
    target: str
    origin: str
    text: str | None
    text_base64: NotRequired[str]
    secret: str
    append: bool
    submit: bool
    key: str
    values: list[str]
    files: list[RecordedUploadedFile]
    paths: list[str]
    gone: bool
    accept: bool | None
    width: int
    height: int
    snapshot: bool
    find: str
    offset: int
    budget: int | None
    screenshot: bool
    full_page: bool
    settle_ms: int | None


class RecordedDesktopAction(TypedDict):
    type: Literal["desktop"]
    verb: DesktopVerb
    at: RecordedPoint | None
    path: list[RecordedPoint]
    button: MouseButton
    clicks: int | None
    modifiers: list[str]
    dx: int
    dy: int
    text: str | None
    text_base64: NotRequired[str]
    key: str
    window: str
    relative: bool
    seen: str
    again: bool
    gone: bool
    width: int
    height: int
    reason: str
    screenshot: bool
    settle_ms: int | None


RecordedAction = (
    RecordedExecAction
    | RecordedFileAction
    | RecordedVerifyAction
    | RecordedLifecycleAction
    | RecordedCallAction
    | RecordedBrowserAction
    | RecordedDesktopAction
)


class RecordedMountSpec(TypedDict):
    source: str
    target: str


class RecordedVolumeSpec(TypedDict):
    name: str
    target: str


class RecordedNetworkPolicy(TypedDict):
    level: NetworkLevel | None
    allow: list[str]
    bytes_per_second: int | None
    max_bytes: int | None
    deny: list[str]
    deny_except: list[str]


class RecordedHeaderPart(TypedDict):
    text: str
    text_base64: NotRequired[str]
    sealed: str
    secret: str


class RecordedAddedHeaders(TypedDict):
    host: str
    set: dict[str, list[RecordedHeaderPart]]


class RecordedSecretRoute(TypedDict):
    secret: str
    hosts: list[str]
    headers: list[str]


class RecordedEnvironmentSpec(TypedDict):
    kind: EnvironmentKind
    template: str
    image: str
    user: str
    provider: str
    isolation: Isolation
    priority: Priority
    workspace: str
    write: bool
    hide: list[str]
    mounts: list[RecordedMountSpec]
    home: str
    profile: str
    volumes: list[RecordedVolumeSpec]
    devices: list[str]
    tool_path: list[str]
    env: dict[str, str]
    cwd: str
    cwd_base64: NotRequired[str]
    cpu: float | None
    memory_mb: int | None
    disk_mb: int | None
    pids: int | None
    output_mb: int | None
    network: RecordedNetworkPolicy
    secrets: list[str]
    ssh_keys: list[str]
    unsafe_expose_secrets: list[str]
    headers: list[RecordedAddedHeaders]
    send_secrets: list[RecordedSecretRoute]
    placeholders: dict[str, str]


class RecordedExitCodeCheck(TypedDict):
    type: Literal["exit_code"]
    equals: int


class RecordedOutputCheck(TypedDict):
    type: Literal["output"]
    stream: Stream
    contains: str | None
    not_contains: str | None
    matches: str | None
    content_hash: str | None


class RecordedFileCheck(TypedDict):
    type: Literal["file"]
    path: str
    path_base64: NotRequired[str]
    exists: bool | None
    contains: str | None
    not_contains: str | None
    matches: str | None
    content_hash: str | None


class RecordedChangesCheck(TypedDict):
    type: Literal["changes"]
    only: list[str]
    protect: list[str]
    empty: bool | None


class RecordedCheckFile(TypedDict):
    path: str
    path_base64: NotRequired[str]
    content: str
    content_base64: NotRequired[str]
    executable: bool


class RecordedCommandCheck(TypedDict):
    type: Literal["command"]
    command: str
    setup: list[str]
    files: list[RecordedCheckFile]
    timeout_ms: int | None
    artifacts: list[str]
    junit: list[str]
    network: RecordedNetworkPolicy
    secrets: list[str]
    ssh_keys: list[str]
    unsafe_expose_secrets: list[str]
    headers: list[RecordedAddedHeaders]
    send_secrets: list[RecordedSecretRoute]
    placeholders: dict[str, str]


class RecordedHttpCheck(TypedDict):
    type: Literal["http"]
    url: str
    headers: dict[str, str]
    secret: str
    secret_header: str
    status: int | None
    json: dict[str, Any]
    contains: str | None
    settle: str


RecordedTimeRange = TypedDict(
    "RecordedTimeRange",
    {
        "column": str,
        "from": str,
        "to": str,
    },
)


class RecordedSqlCheck(TypedDict):
    type: Literal["sql"]
    database: str
    statement: str
    parameters: list[Any]
    max_rows: int | None
    secret: str
    certificate_authority: str
    equals_result: bool
    time_range: RecordedTimeRange | None
    filters: dict[str, Any]
    rows: int | None
    json: dict[str, Any]
    settle: str


RecordedMetricCheck = TypedDict(
    "RecordedMetricCheck",
    {
        "type": Literal["metric"],
        "url": str,
        "query": str,
        "secret": str,
        "secret_header": str,
        "at_least": float | None,
        "at_most": float | None,
        "for": str,
        "settle": str,
    },
)


class RecordedElementCondition(TypedDict):
    ref: str
    role: str
    name: str
    selector: str
    within: str
    count: int | None
    value: str | None
    value_base64: NotRequired[str]
    checked: bool | None
    enabled: bool | None
    target: str


class RecordedResponseCondition(TypedDict):
    method: str
    url: str
    status: int | None


class RecordedPageCheck(TypedDict):
    type: Literal["page"]
    visit: str
    url: str
    title: str
    text: str | None
    text_base64: NotRequired[str]
    not_text: str | None
    element: RecordedElementCondition | None
    response: RecordedResponseCondition | None
    serve: str
    setup: list[str]
    timeout_ms: int | None
    network: RecordedNetworkPolicy
    secrets: list[str]
    ssh_keys: list[str]
    unsafe_expose_secrets: list[str]
    headers: list[RecordedAddedHeaders]
    send_secrets: list[RecordedSecretRoute]
    placeholders: dict[str, str]
    settle: str


RecordedCheck = (
    RecordedExitCodeCheck
    | RecordedOutputCheck
    | RecordedFileCheck
    | RecordedChangesCheck
    | RecordedCommandCheck
    | RecordedHttpCheck
    | RecordedSqlCheck
    | RecordedMetricCheck
    | RecordedPageCheck
)


class RecordedProposal(TypedDict):
    operation_id: str
    run_id: str
    action: RecordedAction
    environment: RecordedEnvironmentSpec | str
    timeout_ms: int | None
    checks: list[RecordedCheck]
    artifacts: list[str]
    labels: dict[str, str]


Effect = Literal["allow", "ask", "deny"]

Risk = Literal["low", "medium", "high"]


class DeclaredCheck(TypedDict):
    check: RecordedCheck
    declared_by: str


class ApprovalNeed(TypedDict):
    group: str
    count: int
    signed_in: bool
    ttl_ms: int | None


class RuleReport(TypedDict):
    rule_id: str
    effect: Effect


class Decision(TypedDict):
    effect: Effect
    rule_id: str
    reason: str
    risk: Risk
    policy_version: str
    required_checks: list[DeclaredCheck]
    approvals: list[ApprovalNeed]
    reported: list[RuleReport]


class Candidate(TypedDict):
    route: str
    channel: str
    score: float | None
    rejected_reason: str | None


class Routing(TypedDict):
    selected_route: str
    selected_channel: str
    candidates: list[Candidate]


Delivery = Literal["not_sent", "succeeded", "refused", "failed", "unknown"]


class Attempt(TypedDict):
    route: str
    delivery: Delivery
    problem: str
    started_at: str
    ended_at: str | None


Presumption = Literal["unclear", "applied", "absent"]


class Reconciliation(TypedDict):
    finding: Presumption
    by: str
    detail: str
    at: str


BaseKind = Literal["empty", "live", "in_place", "captured", "image"]


class Workspace(TypedDict):
    workspace_id: str
    base: BaseKind
    base_path: str
    persistence: str
    base_digest: str
    snapshot_id: str
    read_write_scope: list[str]
    artifact_scope: list[str]
    secret_scope: list[str]


class Limit(TypedDict):
    name: str
    value: str
    value_base64: NotRequired[str]
    enforced_by: str


Provisioning = Literal["new_sandbox", "new_container", "new_vm", "warm", "restored"]


class Boundary(TypedDict):
    isolation: Isolation
    network: NetworkLevel
    hardening: list[str]
    limits: list[Limit]
    provisioning: Provisioning
    on_hosts_word: list[str]


class Provenance(TypedDict):
    subject: str
    fingerprint: str
    provider: str
    template_digest: str


class Manifest(TypedDict):
    image_digest: str
    template: str
    template_version: str
    os_version: str
    runtime_version: str
    browser_version: str
    binary_versions: dict[str, str]
    dependencies_hash: str
    lockfiles: dict[str, str]
    dependency_lock_hash: str
    base_digest: str
    snapshot_id: str
    network_policy_version: str
    provider_version: str
    variables: list[str]
    mounts: list[str]


Ecosystem = Literal["npm", "pip", "apt", "cargo", "go", "maven"]


class FetchedPackage(TypedDict):
    ecosystem: Ecosystem
    name: str
    version: str
    content_hash: str
    origin: str
    vulnerabilities: list[str] | None
    cached: bool


class NetworkEvent(TypedDict):
    host: str
    port: int
    method: str | None
    path: str | None
    path_base64: NotRequired[str]
    allowed: bool
    rule: str
    policy_version: str
    reason: str
    hint: str
    address: str | None
    intercepted: bool
    only_reads: bool
    secrets: list[str]
    check: int | None
    package: NotRequired[FetchedPackage]
    count: int
    bytes_sent: int
    bytes_received: int
    first_at: str


class ScanFindings(TypedDict):
    signatures: list[str]
    token_shapes: list[str]
    problem: str | None


class Artifact(TypedDict):
    artifact_id: str
    run_id: str
    operation_id: str
    environment_id: str
    kind: ArtifactKind
    path: str
    path_base64: NotRequired[str]
    content_hash: str
    mime_type: str
    size: int
    created_at: str
    classification: str
    scan_status: ScanStatus
    secrets_found: list[str]
    findings: ScanFindings
    sealed_hash: str | None
    partial: bool
    restricted: bool
    provenance: Provenance


class Evidence(TypedDict):
    evidence_id: str
    run_id: str
    operation_id: str
    environment_id: str
    type: str
    observed_at: str
    exit_code: int | None
    stdout_hash: str | None
    stderr_hash: str | None
    path: str | None
    path_base64: NotRequired[str]
    content_hash: str | None
    artifact_ids: list[str]


Stage = Literal[
    "request",
    "channel",
    "readiness",
    "identity",
    "network",
    "action",
    "verification",
    "artifacts",
    "cleanup",
]


class TraceStep(TypedDict):
    step: str
    stage: Stage
    at: str
    failure: str | None


class OperationRecord(TypedDict):
    operation_id: str
    run_id: str
    identity: Identity
    state: OperationState
    verdict: Verdict
    reason: str | None
    retryable: bool
    proposal: RecordedProposal
    request_hash: str
    fingerprint: str
    target: str
    decision: Decision
    ticket: str | None
    ticket_nonce: str | None
    approval_id: str | None
    duplicate_of: str | None
    channel: str
    capability_digest: str | None
    outside_id: str | None
    target_resource_id: str | None
    resource_id: str | None
    applied: bool | None
    before_state: Any
    after_state: Any
    routing: Routing | None
    attempts: list[Attempt]
    reconciliations: list[Reconciliation]
    cancel_requested: bool
    compensated_by: str | None
    taken_from: str | None
    environment_id: str | None
    workspace: Workspace | None
    boundary: Boundary | None
    provenance: Provenance
    manifest: Manifest | None
    retry_of: str | None
    replay_of: str | None
    expired_at: str | None
    result: ExecutionResult | None
    page: PageReport | None
    desktop: DesktopReport | None
    held: list[HeldRequest]
    network_events: list[NetworkEvent]
    changes: list[Change]
    artifacts: list[Artifact]
    evidence: list[Evidence]
    checks: list[CheckResult]
    warnings: list[str]
    created_at: str
    started_at: str | None
    ended_at: str | None
    finished_at: str | None
    trace: list[TraceStep]
    summary: str


class OperationSummary(TypedDict):
    operation_id: str
    run_id: str
    state: OperationState
    verdict: Verdict
    command: str
    target: str
    labels: dict[str, str]
    created_at: str


StageStatus = Literal["not_reached", "ok", "failed"]


class StageReport(TypedDict):
    stage: Stage
    status: StageStatus
    detail: str


class Explanation(TypedDict):
    operation_id: str
    failed_stage: Stage | None
    summary: str
    next_step: str
    stages: list[StageReport]


Purpose = Literal["action", "check", "living", "build"]

EnvironmentState = Literal[
    "provisioning", "started", "ready", "paused", "stopped", "quarantined", "failed", "destroyed"
]


class SystemImage(TypedDict):
    digest: str
    image_digest: str
    layers: list[str]
    env: dict[str, str]
    user: str
    cwd: str
    cwd_base64: NotRequired[str]


class Origin(TypedDict):
    tenant: str
    image: SystemImage | None
    image_workspace: str
    base_digest: str
    snapshot_id: str
    device_paths: list[str]
    blank_volumes: bool
    has_own_home_and_tmp: bool
    profile_id: str
    provider: str


class PublishedPort(TypedDict):
    port: int
    host_port: int
    url: str


Drift = Literal[
    "identity",
    "credential",
    "network_policy",
    "template_version",
    "login",
    "address",
    "api_version",
    "target_replaced",
    "target_modified",
    "target_vanished",
    "files",
]


class RestoreFinding(TypedDict):
    changed: Drift
    name: str
    detail: str


class TargetState(TypedDict):
    url: str
    addresses: list[str]
    status: int
    problem: str
    location: str
    identity: str
    api_version: str
    content: str
    content_base64: NotRequired[str]


class Circumstances(TypedDict):
    subject: str
    secret_ids: dict[str, str]
    network_policy_version: str
    template_digest: str
    targets: list[TargetState]


class EnvironmentRecord(TypedDict):
    environment_id: str
    tenant: str
    subject: str
    run_id: str
    operation_id: str
    purpose: Purpose
    state: EnvironmentState
    provider: str
    template_digest: str
    spec: RecordedEnvironmentSpec | str
    workspace: Workspace
    boundary: Boundary
    created_at: str
    ready_at: str | None
    destroyed_at: str | None
    problem: str | None
    origin: Origin
    image_digest: str
    os: str
    cpu: float | None
    memory_mb: int | None
    network_policy_version: str
    identity_binding: str
    identity: Identity
    time_to_ready_ms: int | None
    name: str
    idle_ttl_ms: int | None
    hard_ttl_ms: int | None
    persistence: Persistence
    start: str
    ready: list[str]
    ready_timeout_ms: int | None
    publish: list[str]
    targets: list[str]
    artifact_scope: list[str]
    snapshot_id: str
    labels: dict[str, str]
    expires_at: str | None
    ports: list[PublishedPort]
    findings: list[RestoreFinding]
    final_operation_id: str | None
    final_snapshot_id: str | None
    start_operation_id: str | None
    forked_from: str | None
    has_had_cdp_client: bool
    started_at: str | None
    last_active_at: str | None
    idle_ms: int
    busy_ms: int
    circumstances: Circumstances
    stop_reason: str | None
    end_reason: str | None
    discard: bool
    trace: list[TraceStep]


SnapshotMode = Literal["filesystem", "memory"]


class SnapshotRecord(TypedDict):
    snapshot_id: str
    environment_id: str
    tenant: str
    subject: str
    mode: SnapshotMode
    spec: RecordedEnvironmentSpec | str
    origin: Origin
    terms: RecordedLivingTerms
    circumstances: Circumstances
    files: int
    bytes: int
    copied_bytes: int
    created_at: str


ProfileConflict = Literal["refuse", "take_over", "copy"]


class ProfileRequest(TypedDict):
    name: str
    hosts: list[str]
    template: NotRequired[str]
    on_conflict: NotRequired[ProfileConflict]
    ttl_ms: NotRequired[int]


ProfileStatus = Literal["active", "expired", "revoked", "damaged"]


class ProfileLease(TypedDict):
    lease_id: str
    profile_id: str
    environment_id: str
    operation_id: str
    subject: str
    read_only: bool
    leased_at: str


class ProfileRecord(TypedDict):
    profile_id: str
    name: str
    tenant: str
    user: str
    hosts: list[str]
    system: str
    on_conflict: ProfileConflict
    created_at: str
    expires_at: str
    status: ProfileStatus
    issuers: list[str]
    revision: int
    saved_at: str | None
    cookies: int
    origins: int
    bytes: int
    left_out: list[str]
    ended_at: str | None
    damage: str | None
    leases: list[ProfileLease]


class ProfileExport(TypedDict):
    format: str
    salt: str
    sealed: str


FileType = Literal["file", "folder", "symlink", "other"]


class FileEntry(TypedDict):
    path: str
    path_base64: NotRequired[str]
    type: FileType
    size: int
    mode: str
    modified_at: str
    target: str | None


FileEventKind = Literal[
    "watching", "created", "modified", "deleted", "overflow", "moved_away", "status_changed"
]


class FileEvent(TypedDict):
    event: FileEventKind
    path: str
    path_base64: NotRequired[str]


class TaskStep(TypedDict):
    name: str
    action: Action
    timeout_ms: NotRequired[int]
    checks: NotRequired[list[Check]]
    artifacts: NotRequired[list[str]]


class Task(TypedDict):
    run_id: NotRequired[str]
    environment: NotRequired[EnvironmentSpec | str]
    steps: list[TaskStep]
    labels: NotRequired[dict[str, str]]
    resume: NotRequired[bool]
    resume_in: NotRequired[str]


RunState = Literal["running", "completed", "stopped", "interrupted", "waiting"]


class StepReport(TypedDict):
    name: str
    operation_id: str | None
    state: OperationState | None
    verdict: Verdict | None
    summary: str


class RunVersions(TypedDict):
    environment_template_version: str
    image_digest: str
    browser_version: str
    dependency_lock_version: str
    network_policy_version: str
    execution_provider_version: str


class RunReport(TypedDict):
    run_id: str
    state: RunState
    verdict: Verdict
    steps: list[StepReport]
    versions: RunVersions | None


ApprovalState = Literal["pending", "approved", "denied", "expired", "withdrawn"]


class Vote(TypedDict):
    identity: Identity
    approves: bool
    comment: str
    at: str
    lapsed: str | None


Sequel = Literal["runs", "runs_while_caller_waits", "caller_asks_again"]


class Approval(TypedDict):
    approval_id: str
    state: ApprovalState
    operation_id: str
    joined: list[str]
    identity: Identity
    command: str
    target: str
    tier: str
    requests: list[str]
    unrecoverable: str
    proposal: RecordedProposal
    streams_input: bool
    origin: Origin
    folder_digest: str
    environment_id: str
    unpinned: list[str]
    contributors: list[str]
    binding: str
    decision: Decision
    votes: list[Vote]
    sequel: Sequel
    ticket_nonces: list[str]
    reason: str | None
    created_at: str
    expires_at: str
    decided_at: str | None
    closed_at: str | None


class CapabilityOutline(TypedDict):
    name: str
    description: str
    risk: Risk
    read_only: bool
    input: Any
    target: str
    channels: list[str]
    compensation: str | None
    unrecoverable: str
