"""How to call each route: once for each place in which it takes an id.

The rightful callers make these requests in this order, so what destroys an object comes last.
"""

import json
import re
from dataclasses import dataclass, field

from mocks import images
from route_world import CREATION, JOB, LOOK, PASSPHRASE, ROLLOUT, STEPS, TICKETED

# Query keys and request fields whose values name nothing that a tenant has.
PLAIN_KEYS = {
    *("detach", "discard", "dry_run", "end", "erase_audit", "follow", "input", "kind", "limit"),
    *("fetched", "living", "mode", "offset", "output", "path", "progress", "size", "state", "wait"),
    *("stderr_offset", "stdout_offset", "content_hash", "wait_for_approval", "timeout_ms"),
    *("since", "until", "step", "risk", "task_set"),
    *("before_sequence", "take_over"),
}
# Request fields that can.
NAMING_FIELD = re.compile(
    r".*_id|environment|from|home|nonce|of|proposal|resume_in|secrets|template|tenant|ticket"
    r"|volumes|workspace"
)

# Its schema has this field, and the route refuses it whatever its value.
REFUSED_FIELDS = {"POST /v1/environments/{id}/fork": {"snapshot_id"}}


@dataclass
class Case:
    route: str
    id: str = ""
    query: str = ""
    body: dict | bytes | None = None
    by: str = ""  # the weakest rightful role, where the object needs more than the route
    # It names what it makes. In another tenant the name is free, and in this one it is taken.
    claims: bool = False
    # A ticket is signed, so there is no false one to compare with.
    is_signed: bool = False
    # A lone daemon has nothing to do it to; test_take_over.py calls it rightfully.
    needs_replicas: bool = False
    headers: dict = field(default_factory=dict)

    @property
    def method(self):
        return self.route.split()[0]

    @property
    def target(self):
        path = self.route.split()[1].replace("{id}", self.id)
        return f"{path}?{self.query}" if self.query else path

    def __str__(self):
        return f"{self.method} {self.target} {json.dumps(self.body, default=len)}"


def each(route, **choices):
    ((place, values),) = choices.items()
    return [Case(route, **{place: value}) for value in values]


SPECS = [
    {"workspace": "upload:$upload"},
    {"template": "$template"},
    {"template": "$template_digest"},
    {"secrets": ["$secret"], "network": {"allow": ["api.test"]}},
    {"volumes": [{"name": "$volume", "target": "/mnt/data"}]},
]
PLACES = ["$environment", "$environment_name", *SPECS]
PROPOSALS = [{"action": LOOK, "environment": place} for place in PLACES]
CLAIMING_PROPOSALS = [
    {"action": LOOK, "environment": {"home": "$home"}},
    {"action": LOOK, "run_id": "$live_run"},
    {"action": LOOK, "operation_id": "$looked"},
]
ENVIRONMENTS = ["$environment", "$environment_name"]
CDP = "GET /v1/environments/{id}/cdp"
VIEW = "GET /v1/environments/{id}/view"
FILES = "/v1/environments/{id}/files"


def reading():
    operation_parts = ["", "/observation", "/events", "/logs/stdout", "/logs/stderr"]
    operation_parts += ["/explanation", "/receipt", "/manifest", "/packages"]
    yield from (Case("GET /v1/operations/{id}" + part, "$operation") for part in operation_parts)
    yield from each("GET /v1/operations/{id}/manifest", id=["$run"])
    for subject in ("$operation", "$run"):
        yield Case("GET /v1/operations/{id}/packages", subject, query="fetched")
    yield from each("GET /v1/operations/{id}/logs/stdout", id=["$running"])
    yield from each(
        "GET /v1/operations",
        query=["", "run_id=$run", "before=$running", "label=a%3D$label"]
        + [f"environment={name}" for name in ENVIRONMENTS],
    )
    yield Case("GET /v1/runs/{id}", "$task_run")
    yield from each("GET /v1/policy/suggestions/{id}", id=["$run", "$operation"])
    yield from each("GET /v1/artifacts", query=["", "operation_id=$operation", "run_id=$run"])
    yield Case("GET /v1/artifacts/{id}", "$artifact")
    yield Case("GET /v1/artifacts/{id}/content", "$artifact")
    yield Case("GET /v1/evidence/{id}", "$evidence")
    yield Case("GET /v1/workspaces/{id}", "$workspace")
    yield from each("GET /v1/environments", query=["", "label=a%3D$label"])
    yield from each("GET /v1/environments/{id}", id=ENVIRONMENTS)
    yield from each("GET /v1/snapshots", query=["", "environment=$environment"])
    yield Case("GET /v1/snapshots/{id}", "$snapshot")
    yield Case("GET /v1/uploads")
    yield Case("GET /v1/uploads/{id}", "$upload")
    yield Case("GET /v1/templates")
    yield from each("GET /v1/templates/{id}", id=["$template", "$template_digest"])
    yield from each("GET /v1/templates/{id}/packages", id=["$template", "$template_digest"])
    yield Case("GET /v1/presets/{id}", "small")
    for path in (
        "volumes",
        "secrets",
        "tokens",
        "quota",
        "approvals",
        "audit",
        "audit/records",
        "audit/verification",
        "report",
        "incidents",
    ):
        yield from each(f"GET /v1/{path}", query=["", "tenant=$tenant"])
    for path in ("/v1/policy/versions", "/v1/doctor", "/v1/daemon", "/v1/keys", "/healthz"):
        yield Case(f"GET {path}")
    for path in (
        "/openapi.json",
        "/.well-known/openid-configuration",
        "/v1/identity",
        "/v1/tenants",
    ):
        yield Case(f"GET {path}")


def proposing():
    for route in ("POST /v1/operations", "POST /v1/tickets", "POST /v1/policy/decisions"):
        yield from each(route, body=PROPOSALS)
        yield from (Case(route, body=body, claims=True) for body in CLAIMING_PROPOSALS)
    yield Case("POST /v1/operations", body=JOB, claims=True)
    questions = [{"destination": "api.test", "proposal": body} for body in PROPOSALS]
    yield from each("POST /v1/policy/destinations", body=questions)
    ticketed = {"ticket": "$ticket", "proposal": TICKETED}
    yield Case("POST /v1/executions", body=ticketed, is_signed=True)
    yield from each("POST /v1/runs", body=[{"steps": STEPS, "environment": at} for at in PLACES])
    yield Case("POST /v1/runs", body={"steps": STEPS, "run_id": "$task_run"}, claims=True)
    resumed = {"steps": STEPS, "run_id": "$task_run", "resume": True, "resume_in": "$environment"}
    yield Case("POST /v1/runs", body=resumed, claims=True)
    yield Case("POST /v1/operations/{id}/retry", "$unexecuted")
    yield from each("POST /v1/replays", body=[{"of": "$operation"}, {"of": "$run"}])
    yield Case("POST /v1/replays", body={"of": "$operation", "template": "$template"})
    yield Case("POST /v1/uploads", body=images.tar(images.file("other")))


def calling():
    yield Case("GET /v1/capabilities")
    yield Case("GET /v1/capabilities/{id}", "$capability")
    call = {"action": {"type": "call", "capability": "$capability", "arguments": {"sku": "new"}}}
    yield Case("POST /v1/operations", body=call)
    yield Case("POST /v1/operations/{id}/reconcile", "$order")
    yield Case("POST /v1/operations/{id}/compensate", "$order")
    word = {"applied": True, "resource_id": "the target's own"}
    yield Case("POST /v1/operations/{id}/resolve", "$handed_off", body=word)
    yield Case("GET /v1/approvals", query="before=$spare_approval")
    for query in ("", "tenant=$tenant"):
        yield Case("GET /v1/approvals/{id}", "$approval", query)
        yield Case("POST /v1/approvals/{id}/approve", "$approval", query)
        yield Case("POST /v1/approvals/{id}/deny", "$spare_approval", query, {"comment": "no"})
        yield Case("POST /v1/approvals/{id}/withdraw", "$unwanted_approval", query)


def living():
    upgrade = {"Connection": "Upgrade", "Upgrade": "provost-stream/1"}
    yield Case("POST /v1/operations/{id}/attach", "$running", "input=true", headers=upgrade)
    yield Case("POST /v1/operations/{id}/input", "$running", body=b"typed\n")
    yield Case("POST /v1/operations/{id}/signal", "$running", body={"signal": 10})
    yield Case("POST /v1/operations/{id}/resize", "$running", body={"rows": 9, "columns": 9})
    handshake = upgrade | {"Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    handshake["Sec-WebSocket-Key"] = "A" * 22 + "=="
    yield Case(CDP, "$browser", headers=handshake)
    yield Case(CDP, "$browser", "operation_id=attach-$label", headers=handshake, claims=True)
    yield Case(VIEW, "$browser", by="admin", headers=handshake)
    yield Case(
        VIEW, "$browser", "operation_id=view-$label", by="admin", headers=handshake, claims=True
    )
    yield Case(f"{CDP}/json/version/", "$browser")
    yield Case(f"GET {FILES}", "$environment_name", "path=note")
    yield Case(f"GET {FILES}", "$environment", "path=note&operation_id=read-$label", claims=True)
    yield Case(f"PUT {FILES}", "$environment", "path=new&operation_id=put-$label", b"text")
    listing = {"type": "file", "verb": "list", "path": "."}
    yield Case(f"POST {FILES}", "$environment", "operation_id=list-$label", listing)
    yield from each("POST /v1/environments", body=[*SPECS, {"snapshot_id": "$snapshot"}])
    for body in ({"home": "$home"}, CREATION):
        yield Case("POST /v1/environments", body=body, claims=True)
    yield Case("PATCH /v1/environments/{id}", "$environment", body=SPECS[3])
    for name in ENVIRONMENTS:
        for verb in ("heartbeat", "snapshot", "fork", "pause", "resume"):
            yield Case("POST /v1/environments/{id}/" + verb, name)


def administering():
    yield Case("POST /v1/artifacts/{id}/release", "$withheld")
    yield Case("POST /v1/audit/timestamps", query="tenant=$tenant")
    build = {"name": "new", "from": "$template", "steps": [{"run": "true"}]}
    yield Case("POST /v1/template-builds", body=build | SPECS[3])
    yield Case("POST /v1/tokens", body={"tenant": "$tenant", "user": "new", "role": "admin"})
    secret = {"tenant": "$tenant", "name": "$secret", "value": "another value", "hosts": ["a.test"]}
    yield Case("POST /v1/secrets", body=secret)
    steps = [{"run": "cat /note"}]
    for base in ("$template", "$template_digest"):
        yield Case("POST /v1/template-builds", body={"name": "new", "from": base, "steps": steps})
    yield Case("POST /v1/templates", body={"name": "$template", "source": "$image"}, claims=True)
    yield Case("POST /v1/tokens/delegate", body={"agent": "new"})
    yield Case("POST /v1/login", query="tenant=$tenant")
    yield Case("POST /v1/login/{id}", "$login")
    yield Case("POST /v1/gc")
    for query in ("", "tenant=$tenant"):
        incident = {"kind": "secret_leak", "operation_ids": ["$operation"]}
        yield Case("POST /v1/incidents", query=query, body=incident)
        yield Case("POST /v1/incidents/{id}/close", "$incident", query)


def rolling_out():
    yield Case("GET /v1/template-rollouts")
    yield Case("GET /v1/template-rollouts/{id}", "$template", by="admin")
    yield Case("PATCH /v1/template-rollouts/{id}", "$template", body={"share_percent": 0})
    check = {"sample": 1, "min_runs": 1, "rollback": False}
    yield Case("POST /v1/template-rollouts/{id}/check", "$template", body=check)
    yield Case("POST /v1/template-rollouts/{id}/rollback", "$template")
    yield Case("POST /v1/template-rollouts", body=ROLLOUT)
    yield Case("POST /v1/template-rollouts/{id}/promote", "$template", body={"force": True})


def with_profiles():
    yield Case("POST /v1/profiles", body={"name": "new", "hosts": ["api.test"]})
    on_template = {"name": "other", "hosts": ["api.test"], "template": "$template"}
    yield Case("POST /v1/profiles", body=on_template)
    yield Case("GET /v1/profiles")
    yield Case("GET /v1/profiles/{id}", "own")
    yield Case("POST /v1/profiles/{id}/export", "own", body=PASSPHRASE)
    file = {"format": "$format", "salt": "$salt", "sealed": "$sealed"}
    yield Case("POST /v1/profiles/import", body=PASSPHRASE | {"file": file, "replace": True})
    whose = "tenant=$tenant&user=$keeper"
    yield Case("GET /v1/profiles", query=whose, by="admin")
    for method in ("GET", "DELETE"):
        yield Case(method + " /v1/profiles/{id}", "$profile", by="admin")
        yield Case(method + " /v1/profiles/{id}", "$profile_name", whose, by="admin")
    yield Case("DELETE /v1/profiles/{id}", "unwanted")


def destroying():
    yield Case("POST /v1/operations/{id}/cancel", "$running")
    yield from each(
        "POST /v1/cancellations", body=[{"run_id": "$live_run"}, {"labels": {"a": "$label"}}]
    )
    yield Case("POST /v1/tickets/revoke", body={"ticket": "$ticket"}, is_signed=True)
    yield Case("POST /v1/tickets/revoke", body={"nonce": "$nonce"}, claims=True)
    yield Case("DELETE /v1/snapshots/{id}", "$snapshot")
    yield from each("DELETE /v1/environments/{id}", id=ENVIRONMENTS)
    yield Case("DELETE /v1/uploads/{id}", "$upload")
    yield Case("DELETE /v1/templates/{id}", "$template")
    yield Case("DELETE /v1/volumes/{id}", "$spare_home", "kind=home")
    yield Case("DELETE /v1/volumes/{id}", "$spare_volume", "tenant=$tenant", by="admin")
    yield Case("DELETE /v1/secrets/{id}", "$spare_secret")
    yield Case("DELETE /v1/secrets/{id}", "$secret", "tenant=$tenant")
    yield Case("DELETE /v1/tokens/{id}", "$delegated")
    yield Case("DELETE /v1/tokens/{id}", "$token", by="admin")
    yield Case("POST /v1/tenants/{id}/stop", "$tenant", body={"reason": "the end"})
    yield Case("POST /v1/tenants/{id}/resume", "$tenant")
    yield Case("GET /v1/providers")
    yield Case("GET /v1/providers/{id}", "spare")
    for verb in ("drain", "activate"):
        yield Case("POST /v1/providers/{id}/" + verb, "spare")
    yield Case("POST /v1/providers/{id}/leave", "spare", body={"to": "local"})
    yield Case("DELETE /v1/replicas/{id}", "rep_0", needs_replicas=True)
    yield Case("POST /v1/daemon/stop")


CASES = [*reading(), *proposing(), *calling(), *living(), *administering()]
CASES += [*rolling_out(), *with_profiles(), *destroying()]
