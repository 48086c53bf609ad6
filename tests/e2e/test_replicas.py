"""Any replica answers any request."""

import json
import os
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import e2b
import pytest

from calling import ASK_EXEC, approve, in_background, pending
from driver import PATIENCE, processes_with, shell_action, wait_for
from e2b_cloud import all_items
from mcp_clients import Piped, Web, offered, sleepers
from mocks import images
from mocks.identity_provider import IdentityProvider
from replicas import Group, start, states_at, through
from sandbox import grant_token, set_secret

pytestmark = pytest.mark.needs_minio


def refusal(home, *words):
    done = home.cli(*words or ["daemon", "start"])
    assert done.returncode == 125, done
    return done.stderr.decode()


def test_empty_homes_start_at_once_and_share_records_keys_and_uploads(group):
    a, b, c = group.start(3)
    assert states_at(a) == dict.fromkeys([a.id, b.id, c.id], "present")
    assert f"replica: {b.id} at 127.0.0.1:" in a.output("daemon", "status").decode()
    token = a.token("ana")
    assert "replicas" not in a.request("GET", "/v1/daemon", token=token, url=b.url).json

    client = group.user
    client.repository({"note": "old\n"})
    flags = ["--operation-id", "fix", "--workspace", ".", "--check", "grep -q new note"]
    assert client.observe("echo new >note", *flags, **through(a, token))["verdict"] == "verified"
    again = client.observe("echo new >note", *flags, **through(b, token))
    assert (again["verdict"], len(c.json("op", "list"))) == ("verified", 1)
    (upload,) = client.request("GET", "/v1/uploads", token=token, url=c.url).json
    proposal = {"action": shell_action("cat note; git log --format=%s")}
    proposal["environment"] = {"workspace": upload["workspace"]}
    seen = client.request("POST", "/v1/operations", proposal, token, c.url).json
    assert seen["result"]["stdout"]["text"] == "old\nStart\n"
    client.output("apply", "fix", **through(c, token))
    assert (client.workspace / "note").read_text() == "new\n"
    receipt = client.write(client.folder / "receipt", b.output("receipt", "get", "fix"))
    c.output("receipt", "verify", receipt)
    c.output("audit", "verify")
    private = (a.home / "keys/tickets.pem").read_text().splitlines()[1]
    assert private not in group.query("SELECT * FROM store_keys")


def test_one_id_that_is_sent_to_all_at_once_runs_once(group, mocks):
    target = mocks.http()
    homes = group.start()

    def send(number):
        proposal = {"operation_id": f"once-{number // 4}"}
        proposal["action"] = shell_action(f"curl -s {target.url(f'/{number // 4}')}")
        proposal["environment"] = {"network": {"allow": [target.at()]}}
        return homes[number % 2].request("POST", "/v1/operations", proposal).json

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(send, range(32)))
    assert {one["result"]["stdout"]["text"] for one in answers} == {"hello\n"}
    assert sorted(target.targets) == [f"/{number}" for number in range(8)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda home: home.json("report")["operations"], homes)) == [8, 8]
    homes[1].output("audit", "verify")


def test_a_living_environment_is_used_through_another_replica(group):
    a, b = group.start()
    environment = a.create_environment("--name", "box")
    assert "is taken" in refusal(b, "env", "create", "--name", "box")
    data = os.urandom(20 << 20)
    assert b.sh_in("box", "cat", input=data).stdout == data
    b.write("file", "sent\n")
    b.output("cp", "file", "box:/workspace/file")
    assert b.request("GET", "/v1/environments/box/files?path=file").body == b"sent\n"
    steps = [{"name": "one", "run": "cat file"}]
    b.write("task.json", json.dumps({"environment": "box", "steps": steps}))
    assert b"sent" in b.output("task", "run", "task.json")
    for verb, state in [("pause", "paused"), ("resume", "ready")]:
        assert b.json("env", verb, "box")["state"] == state
    fork = b.output("env", "fork", "box").decode().strip()
    assert b.output_in(fork, "cat file") == "sent\n"
    assert b"+sent" in b.output("diff", "box")

    stranger = through(b, a.token("bo"))
    assert b"there is no environment" in group.user.sh_in("box", "true", **stranger).stderr
    assert b.environment_folders() == []
    b.output("env", "destroy", "box")
    assert a.environment(environment)["state"] == "destroyed"


def test_a_running_operation_is_followed_fed_and_cancelled_through_another(group, marker):
    a, b = group.start()
    proposal = {"operation_id": "echo", "action": shell_action("echo ready; cat")}
    a.request("POST", "/v1/operations?detach=true&input=true", proposal)
    with in_background(b, "op", "logs", "echo", "--follow") as logs:
        assert logs.stdout.readline() == b"ready\n"
        assert b.request("POST", "/v1/operations/echo/input?end=true", b"fed\n").status == 200
        assert logs.stdout.read() == b"fed\n"

    for name, words in [("one", ["one"]), ("two", ["--label", "job=two"])]:
        flags = ["--operation-id", name, "--label", f"job={name}"]
        with a.start_script(f"echo started; sleep {marker}", *flags):
            b.output("op", "cancel", *words)
            assert not processes_with(f"sleep\0{marker}")
        assert b.operation(name)["state"] == "cancelled"

    # A caller that is cut off takes its file action along, as it would without a relay.
    environment = a.create_environment()
    with b.start("file", "watch", environment, "--json") as client:
        assert json.loads(client.stdout.readline())["event"] == "watching"
        client.kill()
    latest = ["op", "list", "--environment", environment]
    wait_for(lambda: a.json(*latest)[0]["state"] == "cancelled", "the end of the watch")


@pytest.mark.parametrize("end", ["token", "tenant", "ticket"])
def test_a_revocation_ends_the_work_on_every_replica(group, marker, end):
    a, b = group.start()
    issued = a.json("token", "create", "--tenant", "default", "--user", "ana", "--role", "agent")
    agent = through(a, issued["token"])
    environment = group.user.create_environment(**agent)
    script = f"echo started; sleep {marker}"
    with group.user.start_script(script, "--operation-id", "long", **agent):
        if end == "ticket":
            body = {"nonce": b.operation("long")["ticket_nonce"]}
            assert b.request("POST", "/v1/tickets/revoke", body).json["operation_id"] == "long"
            b.cli("op", "wait", "long")
        elif end == "token":
            b.output("token", "revoke", issued["token_id"])
        else:
            ended = b.json("tenant", "stop", "default")
            assert (ended["operation_ids"], ended["environment_ids"]) == (["long"], [environment])
        assert not sleepers(marker)
    assert b.operation("long")["state"] == "cancelled"
    assert b.environment(environment)["state"] == ("ready" if end == "ticket" else "stopped")
    assert (group.user.sh("true", **agent).returncode == 0) == (end == "ticket")


def test_the_work_of_a_delegation_ends_with_it_on_another_replica(group, marker):
    a, b = group.start()
    words = ["token", "delegate", "--agent", "sub", "--ttl", "5s"]
    child = group.user.json(*words, **through(a, a.token("ana")))["token"]
    seen = group.user.observe(f"sleep {marker}", "--operation-id", "late", **through(b, child))
    assert (seen["state"], sleepers(marker)) == ("cancelled", [])


def test_a_secret_is_used_masked_and_dropped_by_all_at_once(group, mocks, canary):
    server = mocks.https()
    a, b = group.start()
    assert b.sh(f"echo {canary[:20]}").returncode == 0
    script = f'curl -s -H "Authorization: Bearer $TOKEN" {server.url("/")}'
    for value in (canary, canary[::-1]):
        flags = grant_token(a, value)
        assert b.sh(script, *flags).stdout == b"hello\n"
        assert server.requests[-1].headers["authorization"] == f"Bearer {value}"
    b.write("file", canary)
    assert canary.encode() not in b.sh("cat file").stdout
    b.output("secret", "remove", "TOKEN")
    assert a.sh(script, *flags).returncode != 0
    set_secret(a, "OTHER", canary[::2], "--host", "api.test")
    assert [secret["name"] for secret in b.json("secret", "list")] == ["OTHER"]


def test_an_approval_is_decided_on_any_replica_and_wakes_those_who_wait(group):
    group.configure(policy=[ASK_EXEC])
    a, b = group.start()
    agent, approver = through(a, a.token("ana")), through(b, a.token("lead", "approver"))
    for verb, code in [("approve", 0), ("deny", 120), ("withdraw", 125)]:
        words = ["run", "--operation-id", verb, "--", "echo", verb]
        with in_background(group.user, *words, **agent) as client:
            approval = pending(b)
            with in_background(b, "op", "wait", verb, "--json") as other:
                if verb == "approve":
                    approve(group.user, approval, **approver)
                else:
                    b.output("approval", verb, approval["approval_id"])
                state = json.loads(other.stdout.read())["state"]
            assert (client.wait() == code) or verb == "withdraw"
            assert client.stdout.read() == (b"approve\n" if verb == "approve" else b"")
        assert state == {"approve": "completed", "deny": "denied", "withdraw": "cancelled"}[verb]


ODD_FILES = r"""
rm gone; rm -r folder; mkdir folder; echo new >folder/new; ln -s /nowhere link; mkfifo pipe
echo x >one; ln one two; printf x >"$(printf 'caf\351')"; mkdir shut; echo in >shut/in; chmod 0 shut
truncate -s 1G sparse; echo home >~/note; echo tmp >/tmp/note; touch -d 2001-02-03 one
"""
LISTING = r"""
chmod 700 shut; find . -printf '%p %y %m %l\n' | sort | od -c | cksum; stat -c '%h %s %Y' one sparse
ls folder; cat shut/in ~/note /tmp/note; du -k sparse
"""


def test_snapshots_and_templates_start_on_a_replica_that_never_had_them(anyone, mocks):
    with Group(anyone, mocks) as group:
        a, b = group.start()
        a.write("gone", "gone")
        a.write("folder/old", "old")
        environment = a.create_environment("--workspace", ".")
        a.output_in(environment, ODD_FILES)
        a.output("env", "snapshot", environment)
        a.output_in(environment, "echo later >folder/later")
        snapshot = a.json("env", "snapshot", environment)["snapshot_id"]
        restored = b.create_environment("--snapshot", snapshot)
        assert [path.name for path in b.environment_folders()] == [restored]
        assert b.output_in(restored, LISTING) == a.output_in(environment, LISTING)
        assert b.output("diff", restored) == a.output("diff", environment)
        b.output_in(restored, "echo third >third")
        back = b.json("env", "snapshot", restored)["snapshot_id"]
        assert a.output_in(a.create_environment("--snapshot", back), "cat third") == "third\n"

        images.busybox_image().write(a.folder / "layout")
        a.output("template", "import", "base", a.folder / "layout")
        step = "echo built >/built; rm /etc/os-release"
        b.output("template", "build", "app", "--from", "base", "--run", step)
        script = "cat /built; ls /etc/os-release; ls /etc | grep -c release"
        assert a.sh(script, "--template", "app").stdout == b"built\n0\n"
        part = group.query("SELECT sealed_hash FROM shelf_parts LIMIT 1").replace(":", "-")
        assert group.bucket.curl(f"/team/one/blobs/{part}").stdout.startswith(b"provost-sealed")


def test_a_collection_keeps_what_another_replica_needs_and_frees_the_rest(group):
    a, b = group.start()
    environment = a.create_environment()
    a.output_in(environment, "echo kept >file")
    kept, dropped = (a.json("env", "snapshot", environment)["snapshot_id"] for _ in range(2))
    b.output("snapshot", "remove", dropped)
    group.query("UPDATE shelf_items SET shelved_at = '2001-01-01T00:00:00.000Z'")
    assert [home.json("gc")["problems"] for home in (b, a)] == [[], []]
    assert group.query("SELECT item_id FROM shelf_items") == kept
    assert b.output_in(b.create_environment("--snapshot", kept), "cat file") == "kept\n"
    assert a.output_in(environment, "cat file") == "kept\n"


def test_the_volumes_of_a_tenant_stay_with_one_replica(group):
    a, b = group.start()
    token, flags = a.token("ana"), ["--volume", "cache:/cache"]
    for home in (a, b, a):
        done = group.user.sh("echo x >>/cache/f; wc -l </cache/f", *flags, **through(home, token))
    assert done.stdout == b"3\n"
    assert [volume["name"] for volume in b.json("volume", "list")] == ["cache"]
    assert a.id in refusal(b, "run", *flags, "--", "true")


def test_an_mcp_client_may_reach_another_replica_with_each_request(group):
    a, b = group.start()
    token = a.token("ana")
    client = Web(a, token)
    for number, home in enumerate([b, a, b], 1):
        client.url = home.url
        assert client.output("echo x >>count; wc -l <count") == f"{number}\n"

    for home in (a, b):
        with Piped(group.user, "--name", "piped", **through(home, token)) as piped:
            counted = piped.output("echo x >>count; wc -l <count")
    assert counted == "2\n"

    with offered(a, "--name", "offer") as entry:
        keyed = Web(b, entry["headers"]["Authorization"].removeprefix("Bearer "))
        assert keyed.output("echo offered") == "offered\n"


@pytest.mark.uses_e2b
def test_the_e2b_sdk_may_reach_another_replica_with_each_request(group, monkeypatch):
    a, b = group.start()
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("E2B_API_KEY", a.token("ana", "admin"))

    def use(home):
        monkeypatch.setenv("E2B_API_URL", home.url)
        monkeypatch.setenv("E2B_SANDBOX_URL", home.url)

    use(a)
    first = e2b.Sandbox.create()
    use(b)
    second, same = e2b.Sandbox.create(), e2b.Sandbox.connect(first.sandbox_id)
    data = os.urandom(20 << 20)
    same.files.write("big", data)
    assert first.files.read("big", format="bytes") == data
    same.commands.run("python3 -m http.server 3000", background=True)
    preview = f"http://{same.get_host(3000).split(':')[0]}:{b.url.rpartition(':')[2]}/big"
    wait_for(lambda: group.user.host(["curl", "-fs", preview]).stdout == data, "the preview")
    signed = same.download_url("big")
    assert group.user.host(["curl", "-fs", signed]).stdout == data
    listed = {one.sandbox_id for one in all_items(e2b.Sandbox.list())}
    assert listed == {first.sandbox_id, second.sandbox_id}
    assert same.kill()
    assert not first.is_running()

    headers = {"X-API-KEY": os.environ["E2B_API_KEY"], "Idempotency-Key": "one"}
    made = set()
    for home in (a, b):
        connection = home.connect(home.url)
        connection.request("POST", "/sandboxes", '{"templateID": "base"}', headers)
        made.add(json.loads(connection.getresponse().read())["sandboxID"])
    assert len(made) == 1

    images.busybox_image().write(a.folder / "layout")
    a.output("template", "import", "tools", a.folder / "layout")
    for home, name in [(a, "one"), (b, "two")]:
        use(home)
        e2b.Template.build(
            e2b.Template().from_template("tools").run_cmd(f"touch /tmp/{name}"), name
        )
    assert e2b.Sandbox.create("one").files.exists("/tmp/one")


def test_a_sign_in_is_finished_on_another_replica(group, mocks):
    provider = IdentityProvider({"lead": ["ops"]})
    mocks.enter_context(provider.started())
    roles = [{"group": "ops", "role": "admin", "tenant": "shop"}]
    group.configure(oidc={"issuer": provider.issuer, "client_id": "RS256", "roles": roles})
    a, b = group.start()
    login = a.request("POST", "/v1/login").json
    provider.confirm(login["verification_uri_complete"], "lead")
    path = f"/v1/login/{login['login_id']}"
    assert [b.request("POST", path).status for _ in range(2)] == [201, 404]


def test_the_port_for_replicas_serves_nobody_without_their_key(group):
    a, b = group.start()
    (own,) = [one for one in a.json("daemon", "status")["replicas"] if one["replica_id"] == a.id]
    host, port = own["address"].split(":")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    request = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    for greeting in (b"", b"o\1" + bytes(32)):
        with context.wrap_socket(socket.create_connection((host, int(port)), PATIENCE)) as link:
            link.sendall(greeting + request)
            assert link.recv(100) == b""

    # Whoever is no owner at one replica is none at the other.
    environment = a.create_environment()
    path = f"/v1/environments/{environment}/heartbeat"
    assert (b.request("POST", path).status, b.request("POST", path, url=b.url).status) == (200, 401)


def test_a_lone_daemon_becomes_a_replica_and_a_replica_goes_on_alone(group):
    a, b = group.new_home(is_replica=False), group.new_home()
    environment = a.create_environment("--volume", "cache:/cache")
    a.output_in(environment, "echo before | tee file >/cache/file")
    snapshot = a.json("env", "snapshot", environment)["snapshot_id"]
    assert "another daemon is using" in refusal(b)
    a.output("daemon", "stop")
    assert "start that home as a replica first" in refusal(b)

    group.configure_one(a)
    start(a), start(b)
    assert b.output_in(environment, "cat file") == "before\n"
    assert [volume["name"] for volume in b.json("volume", "list")] == ["cache"]
    a.output("env", "destroy", environment)
    other = b.create_environment()
    b.output_in(other, "echo after >file")
    later = b.json("env", "snapshot", other)["snapshot_id"]
    b.output("env", "destroy", other)

    a.output("daemon", "stop")
    group.configure_one(a, is_replica=False)
    assert "another daemon is using" in refusal(a)
    b.output("daemon", "stop")
    assert "replicas" not in a.start_daemon()
    for kept, text in [(snapshot, "before\n"), (later, "after\n")]:
        assert a.output_in(a.create_environment("--snapshot", kept), "cat file") == text
    a.output("audit", "verify")


def test_mistakes_in_the_set_up_are_named(group):
    (a,) = group.start(1)
    b = group.new_home()
    other_key = b.write(b.folder / "other", "another key, which is long enough too")
    mistakes = {
        "the key that the first replica had": {"key_file": str(other_key)},
        "at least 32": {"key_file": str(b.write(b.folder / "short", "short"))},
        "PROVOST_REPLICA_ADDRESS must say": {"listen": "0.0.0.0:0"},
        "from 1s to 1m": {"lease": "10ms"},
        "HOST:PORT": {"listen": "7421"},
        "`lease`": {"leas": "5s"},
    }
    for complaint, changes in mistakes.items():
        group.configure_one(b, **changes)
        assert complaint in refusal(b)
    assert not (b.home / "keys").exists()
    group.mocks.configure(b, replica={"listen": "127.0.0.1:0", "key_file": "key"})
    assert "needs both" in refusal(b)

    group.mocks.configure(b)
    b.start_daemon(), b.output("daemon", "stop")
    group.configure_one(b)
    assert "provost store move" in refusal(b)
    (b.home / "provost.db").unlink()
    assert "give this one an empty home" in refusal(b)
    assert "is present" in refusal(a, "daemon", "forget", a.id)
    assert "there is no replica" in refusal(a, "daemon", "forget", "rep_0")


def test_going_alone_and_back_loses_no_environment(group):
    a, b = group.start()
    theirs = b.create_environment()
    a.output("daemon", "stop"), b.output("daemon", "stop")
    group.configure_one(a, is_replica=False)
    assert f"the replica {b.id} still has environments" in refusal(a)
    start(b).output("env", "destroy", theirs)
    b.output("daemon", "stop")

    own = a.create_environment()
    a.output_in(own, "echo kept >file")
    a.output("daemon", "stop")
    group.configure_one(a)
    assert states_at(start(b))[a.id] == "away"
    start(a)
    assert b.output_in(own, "cat file") == "kept\n"
