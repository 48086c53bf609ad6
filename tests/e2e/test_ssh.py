"""An SSH key logs in to its own hosts, signs nothing else, and is never inside the sandbox."""

import base64
import subprocess

import pytest

from mocks.sshd import Key, SshServer
from sandbox import Sandbox, allow, set_secret, stored_files

# How the user's key and the host's are made.
KINDS = {
    "ed25519": ("-t ed25519", "-t ed25519"),
    "p256": ("-t ecdsa -b 256", "-t ecdsa -b 521"),
    "p384-pkcs8": ("-t ecdsa -b 384 -m PKCS8", "-t ecdsa -b 256"),
    "p521": ("-t ecdsa -b 521", "-t ecdsa -b 384"),
    "rsa": ("-t rsa -b 2048", "-t rsa -b 2048"),
    "rsa-pem": ("-t rsa -b 2048 -m PEM", "-t ed25519"),
}
KEY_EXCHANGES = [
    "curve25519-sha256",
    "ecdh-sha2-nistp256",
    "sntrup761x25519-sha512@openssh.com",
    "diffie-hellman-group14-sha256",
    "diffie-hellman-group-exchange-sha256",
]
EVERYTHING_INSIDE = """
env
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
find /etc /run /tmp /var /workspace /dev/shm "$HOME" -xdev -type f -exec cat {} +
"""


@pytest.fixture
def key(mocks):
    return Key(mocks.folder / "key")


@pytest.fixture
def host_key(mocks):
    return Key(mocks.folder / "host-key")


def grant_key(user, mocks, text, *flags):
    mocks.configure(user)
    set_secret(user, "DEPLOY", text, "--host", "git.test", *flags)
    return ["--ssh-key", "DEPLOY", *allow("git.test:*", "other.test:*")]


def logs_in(box, url, flags=""):
    return box.sh(f"ssh {flags} {url} echo welcome").stdout == b"welcome\n"


def refusals(box):
    return " ".join(event["reason"] for event in box.record["network_events"])


@pytest.mark.parametrize("kind", KINDS)
def test_git_clones_and_pushes_with_no_set_up(provost, mocks, kind):
    key_flags, host_flags = KINDS[kind]
    key = Key(mocks.folder / "key", key_flags)
    host_key = Key(mocks.folder / "host-key", host_flags)
    server = SshServer(mocks, host_key, [key])
    provost.repository({"README": "first"})
    origin = mocks.folder / "origin.git"
    provost.git("clone", "--quiet", "--bare", ".", origin)
    script = f"""
        git clone {server.url()}{origin} /tmp/clone && cd /tmp/clone &&
        echo ' and second' >>README && git commit --all --message Add && git push"""
    done = provost.sh(script, *grant_key(provost, mocks, key.private))
    assert done.returncode == 0, done.stderr
    assert provost.git("show", "main:README", cwd=origin) == "first and second\n"
    assert server.log_ins == 2


def test_every_kind_of_key_exchange_is_understood(provost, mocks, key, host_key):
    server = SshServer(mocks, host_key, [key], "KexAlgorithms " + ",".join(KEY_EXCHANGES))
    with Sandbox(provost, *grant_key(provost, mocks, key.private)) as box:
        for exchange in KEY_EXCHANGES:
            assert logs_in(box, server.url(), f"-o KexAlgorithms={exchange}"), exchange


def test_another_host_that_takes_the_key_gets_no_signature(anyone, mocks, key, host_key):
    # The two even have the same host key.
    own, other = (SshServer(mocks, host_key, [key]) for _ in range(2))
    anyone.write("key.pub", key.public, 0o600)
    with Sandbox(anyone, *grant_key(anyone, mocks, key.private)) as box:
        for flags in ("", "-i key.pub", "-o PubkeyAuthentication=unbound"):
            assert logs_in(box, own.url(), flags)
            assert not logs_in(box, other.url("other.test"), flags)
    assert (own.log_ins, other.log_ins) == (3, 0)
    assert ["DEPLOY"] in [event["secrets"] for event in box.record["network_events"]]
    assert "none of the key's hosts" in refusals(box)


def test_the_agent_signs_no_file_and_cannot_be_changed(provost, mocks, key, host_key):
    server = SshServer(mocks, host_key, [key])
    provost.write("key.pub", key.public)
    with Sandbox(provost, *grant_key(provost, mocks, key.private)) as box:
        box.output("ssh-keygen -q -t ed25519 -N '' -f /tmp/own && echo text >/tmp/text")
        sign = "ssh-keygen -Y sign -n git -f {} </tmp/text"
        assert "SSH SIGNATURE" in box.output(sign.format("/tmp/own"))
        assert b"agent refused operation" in box.sh(sign.format("key.pub")).stderr
        for flags in ("/tmp/own", "-d key.pub", "-D", "-T key.pub"):
            assert box.sh(f"ssh-add {flags}").returncode == 1
        assert box.output("ssh-add -L").split() == [*key.public.split()[:2], "DEPLOY"]
        assert logs_in(box, server.url())


def test_a_forwarded_agent_offers_no_key(provost, mocks, key, host_key):
    server = SshServer(mocks, host_key, [key])
    with Sandbox(provost, *grant_key(provost, mocks, key.private)) as box:
        assert box.sh(f"ssh -A {server.url()} ssh-add -L").stdout.endswith(b"no identities.\n")
        assert "DEPLOY" in box.output("ssh-add -L")


def test_only_a_pinned_host_key_gets_a_signature(provost, mocks, key, host_key):
    right = SshServer(mocks, host_key, [key])
    wrong = SshServer(mocks, Key(mocks.folder / "wrong-key"), [key])
    lines = [f"[git.test]:{server.port} {host_key.public}" for server in (right, wrong)]
    known_hosts = provost.write("known_hosts", "".join(lines))
    flags = grant_key(provost, mocks, key.private, "--known-hosts", known_hosts)
    careless = "-o GlobalKnownHostsFile=/dev/null -o UserKnownHostsFile=/dev/null"
    with Sandbox(provost, *flags) as box:
        assert logs_in(box, right.url(), "-o StrictHostKeyChecking=yes")
        assert b"Host key verification failed" in box.sh(f"ssh {wrong.url()} true").stderr
        assert logs_in(box, right.url(), careless)
        assert not logs_in(box, wrong.url(), careless)
    assert (right.log_ins, wrong.log_ins) == (2, 0)
    assert "not in the secret's known hosts" in refusals(box)


def test_a_host_may_present_a_certificate(provost, mocks, key, host_key):
    authority = Key(mocks.folder / "authority-key")
    certify = ["ssh-keygen", "-q", "-s", authority.file, "-h", "-I", "host", host_key.file]
    subprocess.run(certify, check=True)
    server = SshServer(mocks, host_key, [key], f"HostCertificate {host_key.file}-cert.pub")
    with Sandbox(provost, *grant_key(provost, mocks, key.private)) as box:
        assert logs_in(box, server.url(), "-o HostKeyAlgorithms=ssh-ed25519-cert-v01@openssh.com")


def test_removing_the_secret_stops_log_ins_at_once(provost, mocks, key, host_key):
    server = SshServer(mocks, host_key, [key])
    with Sandbox(provost, *grant_key(provost, mocks, key.private.replace("\n", "\r\n"))) as box:
        assert logs_in(box, server.url())
        provost.output("secret", "remove", "DEPLOY")
        assert not logs_in(box, server.url())
    assert server.log_ins == 1


def test_a_key_with_a_passphrase_is_refused_with_the_fix(provost, mocks):
    key = Key(mocks.folder / "key", "-t ed25519 -a 1 -N made-up")
    done = provost.sh("echo started", *grant_key(provost, mocks, key.private))
    assert done.returncode != 0
    assert done.stdout == b""
    assert b"DEPLOY" in done.stderr
    assert b"ssh-keygen -p" in done.stderr


def test_the_private_key_is_nowhere_inside_or_in_provost_home(anyone, mocks, key, host_key):
    server = SshServer(mocks, host_key, [key])
    with Sandbox(anyone, *grant_key(anyone, mocks, key.private)) as box:
        assert logs_in(box, server.url())
        inside = box.sh(EVERYTHING_INSIDE).stdout
    anyone.output("daemon", "stop")
    stored = b"".join(stored_files(anyone.home).values())
    assert b"SSH_AUTH_SOCK=" in inside
    assert b"DEPLOY" in stored

    lines = key.private.splitlines()[1:-1]
    public = base64.b64decode(key.public.split()[1])[-32:]
    # The file has the private half just before the last copy of the public one.
    seed = base64.b64decode("".join(lines)).rpartition(public)[0][-32:]
    for form in (seed, seed.hex().encode(), base64.b64encode(seed)[:-2], lines[3].encode()):
        assert form not in inside
        assert form not in stored
