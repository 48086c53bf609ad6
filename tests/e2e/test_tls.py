"""TLS on `listen`, and the CLI's side of it."""

import contextlib
import json
import os
import resource
import signal
import ssl
from pathlib import Path

import pytest

from driver import processes_with, shell_action, snapshot, wait_for
from mocks.certificates import Authority
from remote import Remote
from terminal import Terminal


@pytest.fixture
def remote(provost):
    return Remote(provost)


def count_of(provost, what):
    """The daemon's threads (`task`) or descriptors (`fd`)."""
    return len(list(Path(f"/proc/{provost.json('daemon', 'status')['pid']}/{what}").iterdir()))


def test_streams_and_copies_work_over_tls(provost, remote):
    assert remote.url.startswith("https://localhost:")
    agent = {"env": remote.caller()}
    data = os.urandom(8 << 20)
    done = provost.sh("cat; echo said >&2; exit 3", input=data, **agent)
    assert (done.returncode, done.stdout == data, done.stderr) == (3, True, b"said\n")

    box = provost.create_environment(**agent)
    provost.write("tree/large", data)
    provost.output("cp", "tree", f"{box}:/workspace/tree", **agent)
    provost.output("cp", f"{box}:/workspace/tree", "back", **agent)
    assert snapshot(provost.workspace / "back") == snapshot(provost.workspace / "tree")
    with Terminal(
        provost, "exec", box, "-t", "--", "sh", "-c", "read a; echo $a$a", **agent
    ) as tty:
        tty.await_raw_mode()
        tty.type("ping\r")
        tty.expect("pingping")
        assert tty.finish() == 0


def test_events_arrive_over_tls_as_they_happen(provost, remote):
    agent = remote.caller()
    provost.sh("echo first; read a", "--detach", "-i", "--operation-id", "job", env=agent)
    headers = {"Authorization": f"Bearer {agent['PROVOST_TOKEN']}"}
    with contextlib.closing(remote.connect()) as connection:
        connection.request("GET", "/v1/operations/job/events", headers=headers)
        events = connection.getresponse()
        assert b"event: stdout\n" in iter(events.readline, b"")
        assert remote.curl(agent, "/v1/operations/job/input?end=true", "-d", "x")[0] == 200
        assert b"event: observation" in events.read()
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200


def test_signals_and_hang_ups_cross_tls(provost, remote, marker):
    agent = remote.caller()
    trapping = "trap 'exit 7' INT; echo up; sleep 100 & wait"
    with provost.start_script(trapping, env=agent) as cli:
        cli.send_signal(signal.SIGINT)
        assert cli.wait() == 7
    with provost.start_script(
        f"echo up; sleep {marker}", "--operation-id", "job", env=agent
    ) as cli:
        cli.kill()
    wait_for(lambda: provost.operation("job")["state"] == "cancelled", "the cancellation")
    assert not processes_with(marker)


def test_a_peer_over_tls_is_never_the_owner(provost, remote):
    proposal = json.dumps({"action": shell_action("true")})
    assert remote.curl(None, "/v1/operations", "-d", proposal)[0] == 401
    assert remote.curl(None, "/v1/daemon/stop", "-X", "POST")[0] == 401
    assert remote.curl(remote.caller(), "/v1/operations", "-d", proposal)[0] == 200


def test_the_cli_talks_only_to_a_server_that_proves_its_name(provost, remote):
    agent = remote.caller()
    other = Authority(provost.make_folder("other"))

    def complaint(**changes):
        return provost.sh("true", env=agent | changes).stderr

    assert b"PROVOST_CA_FILE" in complaint(PROVOST_CA_FILE="")
    assert b"certificate is refused" in complaint(PROVOST_CA_FILE=str(other.file))
    assert b"missing.pem" in complaint(PROVOST_CA_FILE="missing.pem")
    assert b"IP address mismatch" in complaint(PROVOST_URL=f"https://127.0.0.1:{remote.port}")
    assert b"speaks TLS" in complaint(PROVOST_URL=f"http://localhost:{remote.port}")
    remote.renew(["other.test"])
    assert b"hostname mismatch" in complaint()
    remote.renew(days_left=-1)
    assert b"expired" in complaint()
    assert provost.json("op", "list") == []

    remote.renew()
    assert complaint() == b""
    assert complaint(PROVOST_CA_FILE="", SSL_CERT_FILE=str(remote.authority.file)) == b""
    assert len(provost.json("op", "list")) == 2


def test_the_cli_never_falls_back_to_plain_http(provost):
    provost.configure("listen: localhost:0")
    url = provost.start_daemon()["url"]
    agent = {"PROVOST_URL": url.replace("http:", "https:"), "PROVOST_TOKEN": provost.token("ci")}
    refused = provost.sh("true", env=agent)
    assert (refused.returncode, b"cannot speak TLS" in refused.stderr) == (125, True)
    assert provost.json("op", "list") == []
    assert provost.sh("true", env=agent | {"PROVOST_URL": url}).returncode == 0


def test_a_renewed_certificate_is_used_without_a_restart(provost, remote):
    def served():
        with remote.shake_hands() as connection:
            return connection.getpeercert(binary_form=True)

    assert served() == remote.certificate.der
    with contextlib.closing(remote.connect()) as earlier:
        renewed = remote.renew()
        assert served() == renewed.der
        earlier.request("GET", "/healthz")
        assert earlier.getresponse().status == 200
    # A renewal that has written only one of the two files.
    (provost.home / "tls.pem").write_bytes(remote.authority.issue(["localhost"]).file.read_bytes())
    assert served() == renewed.der
    assert "the earlier certificate stays" in (provost.home / "daemon.log").read_text()


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1")
def test_tls_1_2_is_the_oldest_version(remote):
    context = remote.context()
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    context.minimum_version = ssl.TLSVersion.TLSv1
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with remote.shake_hands(context) as connection:
        assert connection.version() == "TLSv1.2"
    context.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        remote.shake_hands(context)


def test_silent_handshakes_hold_no_thread_and_lock_nobody_out(provost, remote):
    agent = remote.caller()
    threads, descriptors = count_of(provost, "task"), count_of(provost, "fd")
    assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= 1024
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(remote.dial()) for _ in range(700)]
        silent[-1].sendall(b"\x16\x03\x01")
        assert silent[0].recv(1) == b""
        assert count_of(provost, "task") <= threads + 2
        assert provost.sh("echo served", env=agent).stdout == b"served\n"
    wait_for(lambda: count_of(provost, "fd") < descriptors + 50, "their descriptors to close")


def test_the_key_cannot_be_shown_to_a_sandbox(provost):
    certificate = Authority(provost.make_folder("keys")).issue(["localhost"])
    files = f"certificate: {certificate.file}, key: {certificate.key_file}"
    provost.configure(f"listen: localhost:0\ntls: {{{files}}}")
    assert provost.sh("true", "--mount", f"{certificate.file}:/mnt/file").returncode == 0
    assert provost.sh("true", "--mount", f"{certificate.key_file}:/mnt/file").returncode == 120


def test_a_daemon_with_unusable_tls_settings_does_not_start(provost):
    authority = Authority(provost.make_folder("keys"))
    one, other = authority.issue(["localhost"]), authority.issue(["localhost"])
    listen = "listen: localhost:0\n"
    for config, complaint in [
        (listen + f"tls: {{certificate: {one.file}, key: {other.key_file}}}", "mismatch"),
        (listen + f"tls: {{certificate: absent.pem, key: {one.key_file}}}", "absent.pem"),
        (listen + f"tls: {{certificate: {one.file}}}", "key"),
        (listen + "tls:", "needs a `certificate`"),
        (f"tls: {{certificate: {one.file}, key: {one.key_file}}}", "`listen`"),
    ]:
        provost.configure(config)
        refused = provost.cli("daemon", "start")
        assert refused.returncode == 125
        assert complaint in refused.stderr.decode()


# In the network of `mocks`, nobody else can reach an address that is not loopback.
@pytest.mark.needs_root
@pytest.mark.parametrize(("host", "warns"), [("127.0.0.1", False), ("0.0.0.0", True)])
def test_doctor_warns_of_plain_http_beyond_loopback(provost, mocks, host, warns):
    provost.configure(f"listen: {host}:0")
    assert ("tls" in [finding["name"] for finding in provost.json("doctor")]) == warns
