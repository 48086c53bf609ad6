"""A tenant with an object of every kind, each holding a canary, for others to try to reach."""

import contextlib
import itertools
import json
import os
import re
from string import Template

from api_document import Document
from driver import Reply, shell_action, wait_for
from mocks import images
from mocks.registry import ScriptedRegistry
from mocks.shop import Shop
from mocks.time_authority import TimeAuthority
from mocks.web import Response

# The whole tenant has these, so its other agents may use them.
SHARED = {
    "tenant",
    "capability",
    "template",
    "template_digest",
    "secret",
    "spare_secret",
    "volume",
    "spare_volume",
}
JOB = {
    "operation_id": "$operation",
    "run_id": "$run",
    "action": shell_action("cat note; cat note >&2; cp note kept; cp value withheld"),
    "environment": {"workspace": "upload:$upload"},
    "checks": [{"type": "command", "command": "cat kept"}],
    "artifacts": ["kept", "withheld"],
}
LOOK = shell_action("cat note /note ~/note /mnt/data/note; true")
STEPS = [{"name": "look", "action": LOOK}]
CREATION = {"operation_id": "$creation", "workspace": "upload:$upload"}
ROLLOUT = {"template": "$template", "candidate": 2, "share_percent": 0}
TICKETED = {"operation_id": "ticketed", "action": shell_action("true")}
PASSPHRASE = {"passphrase": "a made-up passphrase"}
# It prints whatever reaches it.
LISTENER = "trap 'echo signalled' USR1 WINCH; cat note; while :; do read -r line; echo $line; done"


def ghost_of(value):
    """An id of the same form that names nothing."""
    return value[:-8] + os.urandom(4).hex()


def start_issuer(mocks):
    """The URL of an identity provider at which nobody ever confirms a sign-in."""

    def respond(_request):
        # One answer holds what each of its endpoints has to say.
        names = ["issuer", "jwks_uri", "token_endpoint", "device_authorization_endpoint"]
        answer = dict.fromkeys([*names, "verification_uri"], url)
        answer |= {"keys": [], "device_code": "a", "user_code": "b"}
        return Response(json.dumps(answer | {"error": "authorization_pending"}).encode())

    url = mocks.http(respond).url("", "127.0.0.1")
    return url


class World:
    """`ids` has the tenant's real id of each kind. `tokens` has its callers by role."""

    def __init__(self, provost, mocks, canary, resolver=None):
        self.provost = provost
        self.canary = canary
        named = ["tenant", "template", "secret", "volume", "home", "operation", "run"]
        named += ["environment_name", "live_run", "task_run", "label", "looked", "creation"]
        named += ["spare_secret", "spare_volume", "spare_home", "capability"]
        self.ids = {kind: f"{kind}_{os.urandom(8).hex()}" for kind in named}
        registry = ScriptedRegistry(mocks.http)
        self.constants = {"image": registry.put(images.busybox_image())}
        authority = mocks.enter_context(TimeAuthority(mocks.folder))
        self.shop = Shop(mocks)
        by_hand = [{"channel": "human", "request": {"instructions": canary}}]
        capabilities = {
            self.ids["capability"]: self.shop.create(),
            "orders.delete": self.shop.delete(),
            "by_hand": {"risk": "low", "routes": by_hand},
        }
        allowed = {"target": ["shop/orders/now-*", "shop/orders/o-*"]}
        rules = [{"id": "orders", "match": allowed, "effect": "allow"}]
        mocks.configure(
            provost,
            tenants={self.ids["tenant"]: {"capabilities": capabilities, "policy": rules}},
            listen="127.0.0.1:0",
            providers={"spare": {"type": "docker", "socket": str(provost.folder / "no.sock")}},
            registries={registry.host: {"plain_http": True}},
            oidc={
                "issuer": start_issuer(mocks),
                "client_id": "provost",
                "roles": [{"role": "agent", "tenant": self.ids["tenant"]}],
            },
            workload_tokens={"issuer": "https://provost.test"},
            presets={"small": {"memory": "64M"}},
            audit={
                "timestamp_authority": authority.url,
                "timestamp_ca_file": str(authority.root.file),
            },
            policy=[
                {
                    "id": "grant",
                    "match": {"tenant": self.ids["tenant"]},
                    "grant": {"allow": ["api.test"], "secrets": [self.ids["secret"]]},
                }
            ],
        )
        if resolver:
            resolver.start_daemon(provost, mocks.folder)
        self.url = provost.start_daemon()["url"]
        self.document = Document(provost)
        self.tokens = {
            role: provost.token("ci" if role == "agent" else "lead", role, self.ids["tenant"])
            for role in ("agent", "approver", "admin")
        }
        self.make_administered()
        self.make_profiles()
        self.make_operations()
        self.make_calls()
        self.make_environments()
        self.ghosts = {kind: ghost_of(value) for kind, value in self.ids.items()}

    def send(self, token, method, target, body=None, ids=None, headers=None):
        """`$KIND` stands for an id. The token "owner" means the Unix socket."""
        values = self.constants | (ids or self.ids)
        if isinstance(body, dict):
            body = Template(json.dumps(body)).safe_substitute(values).encode()
        headers = dict(headers or {})
        if token not in (None, "owner"):
            headers["Authorization"] = f"Bearer {token}"
        url = None if token == "owner" else self.url
        with contextlib.closing(self.provost.connect(url)) as connection:
            connection.request(method, Template(target).substitute(values), body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, dict(reply.headers), reply.read())

    def make(self, role, method, target, body=None):
        reply = self.send(self.tokens[role], method, target, body)
        assert reply.status < 300, reply.body
        return reply.json

    def make_administered(self):
        self.secret_value = os.urandom(16).hex()
        secret = {"tenant": "$tenant", "value": self.secret_value, "hosts": ["api.test"]}
        for name in ("$secret", "$spare_secret"):
            self.make("admin", "POST", "/v1/secrets", secret | {"name": name})
        self.make("admin", "POST", "/v1/templates", {"name": "base", "source": "$image"})
        steps = [{"copy": {"content": self.canary, "target": "/note"}}]
        build = {"name": "$template", "from": "base", "steps": steps}
        self.ids["template_digest"] = self.make("admin", "POST", "/v1/template-builds", build)[
            "digest"
        ]
        later = {"from": "$template", "steps": [{"env": {"LATER": "yes"}}], "hold": True}
        self.make("admin", "POST", "/v1/template-builds", build | later)
        self.make("admin", "POST", "/v1/template-rollouts", ROLLOUT)
        request = {"tenant": "$tenant", "user": self.canary, "role": "agent"}
        self.ids["token"] = self.make("admin", "POST", "/v1/tokens", request)["token_id"]
        delegated = self.make("agent", "POST", "/v1/tokens/delegate", {"agent": "spare"})
        self.ids["delegated"] = delegated["token_id"]
        incident = {"kind": "secret_leak", "note": self.canary}
        self.ids["incident"] = self.make("admin", "POST", "/v1/incidents", incident)["incident_id"]
        self.constants["login"] = self.make("agent", "POST", "/v1/login?tenant=$tenant")["login_id"]

    def make_profiles(self):
        """Each caller's user has one called `own`. `$profile` is of a user who is no caller."""
        hosts = {"hosts": [f"{self.canary}.test"]}
        self.ids["keeper"] = f"keeper_{os.urandom(8).hex()}"
        keeper = self.provost.token(self.ids["keeper"], "agent", self.ids["tenant"])
        self.ids["profile_name"] = f"profile_{os.urandom(8).hex()}"
        made = self.send(keeper, "POST", "/v1/profiles", hosts | {"name": "$profile_name"})
        self.ids["profile"] = made.json["profile_id"]
        for role, name in itertools.product(("agent", "admin"), ("own", "unwanted")):
            self.make(role, "POST", "/v1/profiles", {"name": name, "hosts": ["api.test"]})
        self.constants |= self.make("admin", "POST", "/v1/profiles/own/export", PASSPHRASE)

    def make_operations(self):
        self.archive = images.tar(
            images.file("note", self.canary), images.file("value", self.secret_value)
        )
        self.ids["upload"] = self.make("agent", "POST", "/v1/uploads", self.archive)["digest"]
        assert self.make("agent", "POST", "/v1/operations", JOB)["verdict"] == "verified"
        job = self.make("agent", "GET", "/v1/operations/$operation")
        artifacts = {item["path"]: item["artifact_id"] for item in job["artifacts"]}
        self.ids |= {
            "artifact": artifacts["kept"],
            "withheld": artifacts["withheld"],
            "evidence": job["checks"][0]["evidence_id"],
            "workspace": job["workspace"]["workspace_id"],
            "nonce": job["ticket_nonce"],
            "ticket": self.make("agent", "POST", "/v1/tickets", TICKETED)["ticket"],
        }
        fill = shell_action(f"echo {self.canary} | tee ~/note /mnt/data/note")
        for home, volume in [("$home", "$volume"), ("$spare_home", "$spare_volume")]:
            spec = {"home": home, "volumes": [{"name": volume, "target": "/mnt/data"}]}
            self.make("agent", "POST", "/v1/operations", {"action": fill, "environment": spec})
        stuck = {"action": fill, "environment": {"cwd": "/missing"}}
        self.ids["unexecuted"] = self.make("agent", "POST", "/v1/operations", stuck)["operation_id"]
        self.make("agent", "POST", "/v1/operations", {"action": LOOK, "operation_id": "$looked"})
        self.make("agent", "POST", "/v1/runs", {"steps": STEPS, "run_id": "$task_run"})

    def make_calls(self):
        def call(capability, **arguments):
            action = {"type": "call", "capability": capability, "arguments": arguments}
            return self.make("agent", "POST", "/v1/operations", {"action": action})

        self.ids["order"] = call("$capability", sku=f"now-{self.canary}")["operation_id"]
        self.ids["handed_off"] = call("by_hand")["operation_id"]
        for kind in ("approval", "spare_approval", "unwanted_approval"):
            self.ids[kind] = call("$capability", sku=f"{kind}-{self.canary}")["approval_id"]

    def make_environments(self):
        request = {"name": "$environment_name", "workspace": "upload:$upload"}
        box = self.make("agent", "POST", "/v1/environments", request | {"labels": {"a": "$label"}})
        self.ids["environment"] = box["environment_id"]
        self.ids["busy"] = self.make("agent", "POST", "/v1/environments", CREATION)[
            "environment_id"
        ]
        self.make_browser(kind=None)
        snapshot = self.make("agent", "POST", "/v1/environments/$environment/snapshot")
        self.ids["snapshot"] = snapshot["snapshot_id"]
        action = shell_action(LISTENER) | {"terminal": {"rows": 24, "columns": 80}}
        for kind, more in [
            ("running", {}),
            ("running_in_run", {"run_id": "$live_run"}),
            ("running_with_label", {"labels": {"a": "$label"}}),
        ]:
            proposal = {"action": action, "environment": "$busy", **more}
            started = self.make("agent", "POST", "/v1/operations?detach=true", proposal)
            self.ids[kind] = started["operation_id"]
            log = f"/v1/operations/${kind}/logs/stdout"
            wait_for(lambda log=log: self.send(self.tokens["agent"], "GET", log).body, "its start")

    def make_browser(self, kind="browser"):
        """Only a caller who gets in needs Chromium; for the others it is a plain environment."""
        made = self.make("agent", "POST", "/v1/environments", {"kind": kind} if kind else None)
        self.ids["browser"] = made["environment_id"]

    def state(self, more_views=()):
        """All that its callers can see of what they have."""
        views = {
            "agent": [
                "operations",
                "operations/$running/logs/stdout",
                "approvals",
                "artifacts",
                "environments/$environment",
                "snapshots",
                "uploads",
                "volumes",
            ],
            "admin": [
                "templates",
                "template-rollouts",
                "secrets",
                "tenants",
                "tokens",
                "profiles?user=$keeper",
                *more_views,
            ],
        }
        state = {
            view: self.send(self.tokens[role], "GET", f"/v1/{view}")
            for role, listed in views.items()
            for view in listed
        }
        assert {reply.status for reply in state.values()} == {200}
        # Everybody may delegate.
        tokens = [token for token in state["tokens"].json if not token["agent"].endswith("new")]
        state["tokens"].body = json.dumps(tokens).encode()
        # That count grows by itself.
        return {view: re.sub(rb'"idle_ms":\d+', b"", reply.body) for view, reply in state.items()}

    @contextlib.contextmanager
    def unchanged(self, *more_views):
        before = self.state(more_views)
        yield
        after = self.state(more_views)
        for view, body in before.items():
            assert after[view].split(b",") == body.split(b","), view
