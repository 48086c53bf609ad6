"""The REST API over TCP: who gets in, what they see, and what bad clients cost the others."""

import base64
import contextlib
import json
import socket
import subprocess
import time
from datetime import datetime

import pytest

from driver import PATIENCE, shell_action, snapshot, wait_for
from sandbox import stored_files

TRUE = {"action": shell_action("true")}


class Server:
    def __init__(self, owner):
        owner.configure("listen: 127.0.0.1:0\n")
        self.owner = owner
        self.url = owner.start_daemon()["url"]
        self.agent = owner.token("coder")

    def get(self, path, token):
        return self.owner.request("GET", path, token=token, url=self.url)

    def post(self, path, body, token):
        return self.owner.request("POST", path, body, token, self.url)

    def run(self, body, query=""):
        return self.post("/v1/operations" + query, body, self.agent)

    def open_socket(self, first_bytes):
        host, port = self.url.removeprefix("http://").split(":")
        client = socket.create_connection((host, int(port)), PATIENCE)
        client.sendall(first_bytes.encode())
        return client

    def head(self, request_line, length=0):
        fields = f"Host: provost\r\nAuthorization: Bearer {self.agent}\r\nContent-Length: {length}"
        return f"{request_line} HTTP/1.1\r\n{fields}\r\n\r\n"


@pytest.fixture
def server(provost):
    return Server(provost)


def events_of(user, path, headers=None):
    """Yields the server-sent events as they arrive."""
    with contextlib.closing(user.connect()) as connection:
        connection.request("GET", path, headers=headers or {})
        reply = connection.getresponse()
        assert (reply.status, reply.headers.get_content_type()) == (200, "text/event-stream")
        event = {}
        for line in reply:
            name, _, value = line.decode().rstrip("\n").partition(": ")
            if name in ("id", "event", "data"):
                event[name] = json.loads(value) if name == "data" else value
            elif event:
                yield event
                event = {}


def printed(events, stream="stdout"):
    parts = [event["data"]["base64"] for event in events if event["event"] == stream]
    return b"".join(map(base64.b64decode, parts))


def assert_problem(reply, status, naming=""):
    assert (reply.status, reply.json["status"]) == (status, status), reply.body
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert naming in reply.json["detail"]


def test_tcp_needs_a_token(server):
    for token in (None, "made-up", server.agent[:-1], server.agent + "0"):
        for reply in (server.post("/v1/operations", TRUE, token), server.get("/v1/audit", token)):
            assert_problem(reply, 401)
            assert reply.headers["WWW-Authenticate"].startswith("Bearer")
    assert server.owner.json("op", "list") == []
    assert server.run(TRUE).json["state"] == "completed"
    assert [server.get(path, None).status for path in ("/healthz", "/v1/keys")] == [200, 200]


def test_a_bad_token_on_the_unix_socket_is_not_the_owner(provost):
    assert provost.sh("true", env={"PROVOST_TOKEN": "made-up"}).returncode == 125
    assert provost.json("op", "list") == []


@pytest.mark.needs_root
def test_another_uid_on_the_unix_socket_is_not_the_owner(ordinary):
    token = ordinary.token("coder")
    assert_problem(ordinary.request("GET", "/v1/operations"), 401)
    assert ordinary.request("GET", "/v1/operations", token=token).status == 200


def test_a_token_is_stored_only_as_a_hash(server):
    owner = server.owner
    assert server.run(TRUE).status == 200
    secret = server.agent.removeprefix("e2b_").encode()
    assert secret not in owner.output("token", "list", "--json") + owner.output("audit", "export")
    owner.output("daemon", "stop")
    stored = b"".join(stored_files(owner.home).values())
    assert b"coder" in stored
    assert secret not in stored
    assert owner.sh("true", env={"PROVOST_TOKEN": server.agent}).returncode == 0


def test_a_token_expires(server):
    issued = server.owner.json("token", "create", "--user", "brief", "--ttl", "2s")
    assert server.get("/v1/operations", issued["token"]).status == 200
    expiry = datetime.fromisoformat(issued["expires_at"]).timestamp()
    wait_for(lambda: time.time() > expiry, "the token to expire")
    assert_problem(server.get("/v1/operations", issued["token"]), 401)


def test_a_revoked_token_is_refused_at_once(server):
    issued = server.owner.json("token", "create", "--user", "leaver")
    assert server.get("/v1/operations", issued["token"]).status == 200
    server.owner.output("token", "revoke", issued["token_id"])
    assert_problem(server.get("/v1/operations", issued["token"]), 401)
    assert server.get("/v1/operations", server.agent).status == 200


def test_an_agent_cannot_administer_and_an_admin_only_their_tenant(server):
    admin = server.owner.token("lead", role="admin")
    request = {"tenant": "default", "user": "new", "role": "admin"}
    assert_problem(server.post("/v1/tokens", request, server.agent), 403)
    assert_problem(server.post("/v1/tokens", request | {"tenant": "shop"}, admin), 403)
    assert_problem(server.post("/v1/tokens", request | {"role": "owner"}, admin), 400)
    assert server.post("/v1/tokens", request, admin).status == 201
    assert_problem(server.get("/v1/audit", server.agent), 403)
    assert_problem(server.get("/v1/audit?tenant=shop", admin), 403)
    assert server.get("/v1/audit", admin).status == 200
    assert_problem(server.post("/v1/daemon/stop", None, admin), 403)


def test_another_tenants_ids_answer_as_if_they_did_not_exist(server):
    proposal = {"operation_id": "job", "action": shell_action("echo private")}
    server.run(proposal)
    record = server.get("/v1/operations/job", server.agent).json
    artifact_id = record["artifacts"][0]["artifact_id"]
    below = ["", "/observation", "/events", "/logs/stdout", "/receipt", "/explanation"]
    places = {f"/v1/operations/{{}}{path}": "job" for path in below} | {
        "/v1/artifacts/{}": artifact_id,
        "/v1/artifacts/{}/content": artifact_id,
        "/v1/evidence/{}": record["evidence"][0]["evidence_id"],
        "/v1/environments/{}": record["environment_id"],
        "/v1/workspaces/{}": record["workspace"]["workspace_id"],
        "/v1/runs/{}": record["run_id"],
    }
    stranger = server.owner.token("coder", role="admin", tenant="shop")
    for path, real in places.items():
        assert server.get(path.format(real), server.agent).status == 200, path
        hidden, missing = (server.get(path.format(name), stranger) for name in (real, "no-such"))
        assert_problem(hidden, 404)
        assert hidden.body.replace(real.encode(), b"no-such") == missing.body
    assert_problem(server.post("/v1/operations/job/cancel", None, stranger), 404)
    for path in ("/v1/operations", "/v1/artifacts", "/v1/environments"):
        assert server.get(path, stranger).json == []

    own = server.post("/v1/operations", proposal | {"action": shell_action("echo own")}, stranger)
    assert own.json["result"]["stdout"]["text"] == "own\n"


def test_an_operation_id_in_use_is_a_conflict_for_another_proposal_or_subject(server):
    proposal = TRUE | {"operation_id": "job"}
    first = server.run(proposal).json
    assert_problem(server.run(proposal | {"action": shell_action("false")}), 409)
    assert_problem(server.post("/v1/operations", proposal, server.owner.token("tester")), 409)
    assert server.run(proposal).json == first


def test_only_the_owner_can_name_host_paths(server):
    owner = server.owner
    folder = str(owner.write("decoy", "DECOY").parent)
    before = snapshot(owner.workspace)
    action = shell_action(f"cat decoy {folder}/decoy; touch made")
    admin = owner.token("lead", role="admin")
    for environment in (
        {"workspace": folder},
        {"workspace": folder, "write": True},
        {"workspace": f"{folder}/no-such-folder"},
        {"mounts": [{"source": folder}]},
        {"tool_path": [folder]},
    ):
        for token in (server.agent, admin):
            proposal = {"action": action, "environment": environment}
            observation = server.post("/v1/operations", proposal, token).json
            assert (observation["state"], observation["result"]) == ("denied", None)
    assert snapshot(owner.workspace) == before
    allowed = owner.submit({"action": action, "environment": {"workspace": folder}})
    assert "DECOY" in allowed["result"]["stdout"]["text"]


def test_the_cli_works_against_a_url(server):
    owner = server.owner
    client_home = owner.make_folder("client-home")
    remote = {"PROVOST_URL": server.url, "PROVOST_HOME": str(client_home)}
    anonymous = owner.sh("true", env=remote)
    assert anonymous.returncode == 125
    assert b"PROVOST_TOKEN" in anonymous.stderr

    remote["PROVOST_TOKEN"] = server.agent
    done = owner.sh("tee made; exit 3", "--operation-id", "job", input=b"text\n", env=remote)
    assert (done.returncode, done.stdout) == (3, b"text\n")
    assert owner.operation("job")["identity"]["user"] == "coder"
    owner.output("apply", "job", env=remote)
    assert (owner.workspace / "made").read_text() == "text\n"
    assert not (client_home / "provost.db").exists()


def test_a_detached_operation_answers_at_once_and_goes_on(provost):
    script = "until test -e go; do sleep 0.01; done; echo done; exit 3"
    operation_id = provost.sh(script, "--write", "--detach").stdout.decode().strip()
    wait_for(lambda: provost.operation(operation_id)["state"] == "running", "the dispatch")
    provost.write("go", "")
    assert provost.cli("op", "wait", operation_id).returncode == 3
    assert provost.output("op", "logs", operation_id) == b"done\n"


def test_events_stream_while_it_runs_and_resume_after_the_last_id(provost):
    script = "echo one; until test -e go; do sleep 0.01; done; echo two; echo err >&2"
    provost.sh(script, "--write", "--detach", "--operation-id", "job")
    with contextlib.closing(events_of(provost, "/v1/operations/job/events")) as events:
        first = next(events)
    assert printed([first]) == b"one\n"
    provost.write("go", "")
    rest = list(events_of(provost, "/v1/operations/job/events", {"Last-Event-ID": first["id"]}))
    assert (printed(rest), printed(rest, "stderr")) == (b"two\n", b"err\n")
    assert (rest[-1]["event"], rest[-1]["data"]["state"]) == ("observation", "completed")


def test_output_is_read_from_any_offset(provost):
    output = provost.sh(r"seq 50000; printf '\377\000'", "--operation-id", "job").stdout
    for offset in (0, 1, 65_536, len(output) - 1, len(output), len(output) + 1):
        events = list(events_of(provost, f"/v1/operations/job/events?stdout_offset={offset}"))
        assert printed(events) == output[offset:]
        assert events[-1]["event"] == "observation"
        assert provost.output("op", "logs", "job", "--offset", str(offset)) == output[offset:]


def test_a_bad_request_gets_a_clear_error_and_changes_nothing(server):
    action = json.dumps(TRUE["action"]).encode()
    records = server.owner.audit_records()
    for body, naming in (
        (b"", "JSON"),
        (b'{"action": ', "JSON"),
        (b'{"action": %b} trailing' % action, "JSON"),
        (b'{"action": %b, "labels": {"a": "\xff"}}' % action, "JSON"),
        (b"[" * 100_000, "nest"),
        (b'{"action": %b, "labels": %b}' % (action, b'{"a":' * 999 + b"1" + b"}" * 999), "nest"),
        (b'{"action": %b, "action": %b}' % (action, action), "action"),
        (b'{"action": {"type": "exec", "argv": ["true"], "\\u0061rgv": ["false"]}}', "argv"),
        ({}, "action"),
        ({"action": {"type": "exec"}}, "argv"),
        ({"action": {"type": "exec", "argv": "true"}}, "argv"),
        ({"action": {"type": "exec", "argv": ["a\0b"]}}, "NUL"),
        (TRUE | {"timeout": 5}, "timeout_ms"),
        (TRUE | {"timeout_ms": -1}, "timeout"),
        (TRUE | {"operation_id": "../job"}, "operation id"),
        (TRUE | {"checks": [{"type": "file", "path": "../outside"}]}, "../outside"),
        (TRUE | {"checks": [{"type": "output", "matches": "("}]}, "("),
    ):
        assert_problem(server.run(body), 400, naming)
    assert_problem(server.run(TRUE, "?detatch=true"), 400, "detach")
    assert_problem(server.get("/v1/nothing", server.agent), 404)
    assert server.owner.audit_records() == records
    assert server.run(TRUE).json["state"] == "completed"


def test_a_request_may_be_as_large_as_the_limit_and_no_larger(server):
    largest = json.dumps(TRUE).encode().ljust(16 * 1024 * 1024)
    assert_problem(server.run(largest + b" "), 413, "16 MiB")
    with server.open_socket(server.head("POST /v1/operations", length=2**40)) as client:
        assert client.recv(100).startswith(b"HTTP/1.1 413")
    assert server.owner.json("op", "list") == []
    assert server.run(largest).json["state"] == "completed"


def test_stuck_clients_hold_up_nobody(server):
    loud = {"operation_id": "loud", "action": shell_action("head -c 30000000 /dev/zero")}
    assert server.run(loud, "?detach=true").status == 202
    beginnings = ["", "POST /v1/oper", server.head("POST /v1/operations", length=100) + "{"] * 40
    never_reading = [server.head("GET /v1/operations/loud/events")] * 8
    with contextlib.ExitStack() as stuck:
        for first_bytes in beginnings + never_reading:
            stuck.enter_context(server.open_socket(first_bytes))
        assert server.owner.json("op", "wait", "loud")["result"]["stdout"]["bytes"] == 30_000_000
        assert server.run(TRUE).json["state"] == "completed"
        assert server.owner.sh("true").returncode == 0
        server.owner.output("daemon", "stop")


def test_a_cli_whose_output_is_not_read_holds_up_nobody(provost):
    with provost.start_script("yes", "--operation-id", "loud", stdin=subprocess.PIPE) as stuck:
        assert provost.sh("true").returncode == 0
        assert provost.json("op", "cancel", "loud")["state"] == "cancelled"
        stuck.kill()
