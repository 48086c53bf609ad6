"""The SSH channel, through `provost call`, against OpenSSH's server."""

import json
import re
import socket
import subprocess
from datetime import datetime

import pytest

from driver import wait_for
from mocks.sshd import Key, SshServer
from mocks.web import Response
from routes import call, capability, deliveries, problem, store_secret

# Counts lines of a file in the user's home, which is the mocks' folder.
RESTARTS = 'echo "{\\"count\\": $(cat restarts 2>/dev/null | grep -cxF -- "$1")}"'


class Host:
    def __init__(self, provost, mocks):
        self.provost, self.mocks = provost, mocks
        self.host_key, self.authority, self.user_key = (
            Key(mocks.folder / name) for name in ("host", "authority", "user")
        )
        self.second_host_key = Key(mocks.folder / "second", "-t ecdsa")
        settings = [f"TrustedUserCAKeys {self.authority.file}.pub", "ExposeAuthInfo yes"]
        settings += [f"HostKey {self.second_host_key.file}"]
        self.sshd = SshServer(mocks, self.host_key, [self.user_key], *settings)
        store_secret(provost, "CA", self.authority.private, self.sshd.at())

    def request(self, *command, **changes):
        usual = {"host": self.sshd.at(), "user": "git", "host_keys": [self.host_key.public]}
        return usual | {"certificate_authority": "CA", "command": command} | changes

    def declare(self, request, arguments=(), **more):
        declared = capability("ssh", request, arguments, **more)
        self.mocks.configure(self.provost, capabilities={"act": declared})

    def declare_restart(self, script, settle, **more):
        status = self.request("sh", "-c", RESTARTS, "sh", "{operation_id}")
        status |= {"applied": {"/count": 1}, "absent": {"/count": 0}, "settle": settle}
        self.declare(
            self.request("sh", "-c", script, "sh", "{operation_id}"), status=status, **more
        )


@pytest.fixture
def host(provost, mocks):
    return Host(provost, mocks)


def test_words_reach_the_remote_program_as_data(provost, mocks, host):
    host.declare(host.request("printf", "[%s]", "{word}", "in {word}"), ["word"])
    word = "'; touch made; ' $(touch made) `touch made` \\ * ~ \"\n#"
    record = call(provost, "act", word=word)
    assert record["text"] == f"[{word}][in {word}]"
    assert (record["channel"], record["environment_id"]) == ("ssh", None)
    assert not (mocks.folder / "made").exists()


def test_the_exit_code_and_both_outputs_come_back(provost, host):
    host.declare(host.request("sh", "-c", "cat; echo out; echo err >&2; exit 3"))
    done = provost.cli("call", "act", "--operation-id", "three")
    assert (done.returncode, done.stdout) == (3, b"out\n")
    assert done.stderr.startswith(b"err\n")
    record = provost.operation("three")
    assert (deliveries(record), record["applied"]) == (["failed"], None)


def test_each_log_in_has_a_certificate_for_one_command_and_one_minute(provost, mocks, host):
    host.declare(host.request("sh", "-c", 'cat "$SSH_USER_AUTH"'))
    records = [call(provost, "act", "--operation-id", name) for name in ("first", "second")]
    keys = set()
    for record in records:
        certificate = record["text"].removeprefix("publickey ")
        shown = subprocess.check_output(["ssh-keygen", "-Lf-"], input=certificate, text=True)
        assert f"subject=owner:owner operation={record['operation_id']}" in shown
        assert re.search(r"Principals: \s+git\s+Critical", shown)
        assert "force-command sh -c 'cat \"$SSH_USER_AUTH\"'\n" in shown
        assert "Extensions: (none)" in shown
        start, end = map(datetime.fromisoformat, re.search(r"from (\S+) to (\S+)", shown).groups())
        assert (end - start).total_seconds() == 90
        keys.add(re.search(r"Public key: .*", shown)[0])
    assert len(keys) == 2
    assert host.sshd.log_ins == 2


def test_only_a_pinned_host_key_gets_a_log_in(provost, mocks, host):
    for kind in ("ed25519", "rsa"):
        stranger = Key(mocks.folder / kind, f"-t {kind}")
        host.declare(host.request("true", host_keys=[stranger.public]))
        record = call(provost, "act")
        assert (record["state"], deliveries(record)) == ("not_executed", ["not_sent"])
        assert "is not pinned" in problem(record)
    assert host.sshd.log_ins == 0
    host.declare(host.request("true", host_keys=[stranger.public, host.second_host_key.public]))
    assert call(provost, "act")["exit"] == 0


def test_a_stored_key_logs_in_and_the_daemons_own_does_not(provost, mocks, host):
    provost.write(provost.user_home / ".ssh/id_ed25519", host.user_key.private, 0o600)
    host.declare(host.request("true", certificate_authority=None, key="KEY"))
    store_secret(provost, "KEY", Key(mocks.folder / "stranger").private, host.sshd.at())
    assert "does not let `git` in" in problem(call(provost, "act"))
    store_secret(provost, "KEY", host.user_key.private, "other.test")
    assert "only for other.test" in problem(call(provost, "act"))
    store_secret(provost, "KEY", host.user_key.private, host.sshd.at())
    assert call(provost, "act")["exit"] == 0


def test_a_restart_that_times_out_happens_once(provost, mocks, host):
    # It has its effect only after Provost has stopped waiting.
    script = 'until [ -e go ]; do sleep 0.02; done; echo "$1" >>restarts'
    host.declare_restart(script, settle="60s", timeout="2s")
    provost.output("call", "act", "--operation-id", "restart", "--detach")
    try:
        wait_for(lambda: provost.operation("restart")["state"] == "unknown", "the timeout")
    finally:
        (mocks.folder / "go").touch()
    wait_for(lambda: provost.operation("restart")["state"] == "completed", "the host's answer")
    record = call(provost, "act", "--operation-id", "restart")
    assert (deliveries(record), record["applied"]) == (["unknown"], True)
    assert (mocks.folder / "restarts").read_text() == "restart\n"


def test_a_restart_whose_connection_breaks_happens_once(provost, mocks, host):
    script = 'echo "$1" >>restarts; until [ -e go ] || [ ! -e restarts ]; do sleep 0.02; done'
    host.declare_restart(script, settle="60s")
    provost.output("call", "act", "--operation-id", "restart", "--detach")
    try:
        wait_for((mocks.folder / "restarts").exists, "the restart")
        host.sshd.server.connections[0].stream.shutdown(socket.SHUT_RDWR)
        wait_for(lambda: provost.operation("restart")["state"] == "completed", "the host's answer")
    finally:
        (mocks.folder / "go").touch()
    record = provost.operation("restart")
    assert (deliveries(record), record["applied"]) == (["unknown"], True)
    assert "connection was lost" in problem(record)
    assert (mocks.folder / "restarts").read_text() == "restart\n"


def test_a_deployment_that_is_accepted_and_unhealthy_fails(provost, mocks, host):
    health = mocks.http(lambda request: Response(b"", 200 if request.target == "/good" else 503))
    host.declare(
        host.request("printf", '{"id": "%s"}', "{release}"),
        ["release"],
        route={"resource_id": "/id"},
        checks=[{"type": "http", "url": health.url("/{resource_id}")}],
    )
    for release, verdict in (("good", "verified"), ("bad", "failed")):
        record = call(provost, "act", release=release)
        assert json.loads(record["text"]) == {"id": release}
        assert (record["resource_id"], record["verdict"]) == (release, verdict)


def test_output_that_is_cut_does_not_end_in_a_part_of_a_secret(provost, mocks, host, canary):
    store_secret(provost, "TOKEN", canary, "api.test")
    (mocks.folder / "held").write_text(canary)
    host.declare(host.request("sh", "-c", f"yes | head -c {(16 << 20) - 20}; cat held"))
    output = provost.cli("call", "act").stdout
    assert len(output) > 15 << 20
    assert canary[:10].encode() not in output[-100:]
