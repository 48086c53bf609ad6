"""Stock clients reach an allowed host with no proxy settings, tunnelled or intercepted."""

import json
import os
import queue

import pytest

from driver import PATIENCE, wait_for
from mocks.services import basic, git_backend, postgresql
from mocks.tcp import echo
from sandbox import Sandbox, allow, install, set_secret

URLLIB = """
import ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen(sys.argv[1], context=context).read().decode(), end="")
"""
FETCH = "fetch(process.argv[1]).then(async (reply) => process.stdout.write(await reply.text()))"
GIT = "git -c user.name=test -c user.email=test@example.invalid"


def test_stock_clients_work_tunnelled_intercepted_and_in_the_clear(anyone, mocks):
    tunnelled, intercepted, plain = mocks.https(), mocks.https(), mocks.http()
    mocks.configure(anyone)
    install(anyone, "Fetch.java", "http2.js")
    rules = [tunnelled.at(), f"{intercepted.at()}/**", f"{plain.at()}/**"]
    with Sandbox(anyone, *allow(*rules)) as box:
        assert "proxy" not in box.output("env").lower()
        for server in (tunnelled, intercepted, plain):
            assert box.curl(server.url("/curl1"), "--http1.1") == "hello\n"
            assert box.output(f"python3 -c '{URLLIB}' {server.url('/python')}") == "hello\n"
            assert box.output(f"node -e '{FETCH}' {server.url('/node1')}") == "hello\n"
        for server in (tunnelled, intercepted):
            assert box.curl(server.url("/curl2"), "--http2") == "hello\n"
            request = json.dumps({":path": "/node2"})
            assert box.output(f"node http2.js {server.url()} '{request}'") == "[200]\n"
        urls = " ".join(server.url("/java") for server in (tunnelled, intercepted, plain))
        assert box.output(f"java Fetch.java {urls}") == "hello\n" * 3
    for server in (tunnelled, intercepted):
        versions = {request.target: request.version for request in server.requests}
        assert [versions[path] for path in ("/curl1", "/python")] == ["1.1"] * 2
        assert [versions[path] for path in ("/curl2", "/node2", "/java")] == ["2"] * 3
    assert plain.targets == ["/curl1", "/python", "/node1", "/java"]
    assert box.blocked == {}


def make_remote(user, mocks):
    """A bare repository named acme/app.git, in a folder of its own."""
    user.repository({"README": "from the server\n"})
    bare = mocks.folder / "git/acme/app.git"
    copy = user.user_home / "app.git"
    user.git("clone", "--quiet", "--bare", "--no-hardlinks", ".", copy)
    bare.parent.mkdir(parents=True)
    copy.rename(bare)
    # git serves only what belongs to its own user.
    for path in (bare, *bare.rglob("*")):
        os.chown(path, os.geteuid(), os.getegid())
    return bare


def test_git_clones_through_a_tunnel(provost, mocks):
    server = mocks.https(git_backend(make_remote(provost, mocks).parents[1]))
    mocks.configure(provost)
    script = (
        f"git clone --quiet {server.url('/acme/app.git', 'git.test')} ~/app && cat ~/app/README"
    )
    done = provost.sh(script, *allow(server.at("git.test")))
    assert (done.stdout, done.stderr) == (b"from the server\n", b"")


def test_git_clones_and_pushes_with_the_placeholder_as_its_password(anyone, mocks, canary):
    bare = make_remote(anyone, mocks)
    server = mocks.https(git_backend(bare.parents[1], basic("bot", canary)))
    mocks.configure(anyone)
    set_secret(anyone, "GIT_TOKEN", canary, "--host", "git.test")
    host = server.at("git.test")
    with Sandbox(anyone, "--secret", "GIT_TOKEN", *allow(f"{host}/acme/**")) as box:
        assert box.sh(f"git clone https://bot:wrong@{host}/acme/app.git /tmp/no").returncode != 0
        box.output(f"git clone https://bot:$GIT_TOKEN@{host}/acme/app.git /tmp/app")
        assert box.output("cat /tmp/app/README") == "from the server\n"
        # Beyond 1 MiB, git sends a push in chunks.
        box.output(
            "cd /tmp/app && head -c 3M /dev/urandom >large && git add large && "
            f"{GIT} commit --message Add && git push origin main"
        )
        pushed = box.output("git -C /tmp/app rev-parse HEAD")
        assert canary not in box.output("cat /tmp/app/.git/config")
        elsewhere = f"https://bot:$GIT_TOKEN@{host}/thief/app.git"
        assert box.sh(f"git -C /tmp/app push {elsewhere} main").returncode != 0
    assert (bare / "refs/heads/main").read_text() == pushed
    assert [target for target in server.targets if not target.startswith("/acme/")] == []


def test_psql_queries_a_real_server_with_and_without_tls(anyone, mocks):
    port = mocks.enter_context(postgresql(mocks.folder, mocks.certificate, "made-up"))
    mocks.configure(anyone)
    query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"

    def psql(host, settings):
        login = f"host={host} port={port} user=postgres password=made-up {settings}"
        return f"psql '{login}' --no-align --tuples-only --command '{query}'"

    with Sandbox(anyone, *allow(f"db.test:{port}")) as box:
        assert box.output(psql("db.test", "sslmode=disable")) == "f\n"
        verified = "sslmode=verify-full sslrootcert=/etc/ssl/certs/ca-certificates.crt"
        assert box.output(psql("db.test", verified)) == "t\n"
        assert box.sh(psql("other.test", "sslmode=disable")).returncode == 2
    assert box.blocked == {("other.test", port): "default-deny"}


def test_a_server_can_speak_first(anyone, mocks):
    def introduce(connection):
        connection.send(b"220 ready\r\n")
        echo(connection)

    server = mocks.tcp(introduce)
    mocks.configure(anyone)
    with Sandbox(anyone, *allow(server.at())) as box:
        stream = box.connect("api.test", server.port)
        assert stream.receive(until=b"\n") == b"220 ready\r\n"
        assert stream.ask(b"HELO\r\n", until=b"\n") == b"HELO\r\n"


def test_each_side_can_stop_sending_and_still_receive(anyone, mocks):
    heard = queue.Queue()

    def finish_first(connection):
        connection.send(b"that is all")
        connection.stop_sending()
        heard.put(connection.receive_all())

    patient = mocks.tcp(lambda connection: connection.send(connection.receive_all().upper()))
    hasty = mocks.tcp(finish_first)
    mocks.configure(anyone)
    with Sandbox(anyone, *allow(patient.at(), hasty.at())) as box:
        stream = box.connect("api.test", patient.port)
        stream.send(b"question")
        stream.stop_sending()
        assert stream.receive() == b"QUESTION"

        stream = box.connect("api.test", hasty.port)
        assert stream.receive() == b"that is all"
        stream.send(b"noted")
        stream.stop_sending()
        assert heard.get(timeout=PATIENCE) == b"noted"


@pytest.mark.parametrize("size", [5, 300_000])
def test_what_a_command_sends_just_before_it_exits_arrives(anyone, mocks, size):
    heard = queue.Queue()
    server = mocks.tcp(lambda connection: heard.put(connection.receive_all()))
    mocks.configure(anyone)
    script = f"exec head -c {size} /dev/zero >/dev/tcp/api.test/{server.port}"
    for _ in range(5):
        anyone.output("run", *allow(server.at()), "--", "bash", "-c", script)
        assert len(heard.get(timeout=PATIENCE)) == size


def test_many_connections_at_once_are_all_served(provost, mocks):
    tunnelled, intercepted = mocks.https(), mocks.https()
    mocks.configure(provost)
    flags = "--http1.1 --parallel --parallel-immediate --parallel-max 30"
    with Sandbox(provost, *allow(tunnelled.at(), f"{intercepted.at()}/**")) as box:
        for server in (tunnelled, intercepted):
            assert box.curl(server.url("/[1-30]"), flags) == "hello\n" * 30
            assert len(set(server.targets)) == 30


def test_urgent_data_does_not_cut_a_stream_short(provost, mocks):
    server = mocks.tcp(lambda connection: connection.receive_all())
    mocks.configure(provost)
    script = f"""
import socket
with socket.create_connection(("api.test", {server.port})) as stream:
    stream.send(b"\\0before"); stream.send(b"!", socket.MSG_OOB); stream.send(b"after")"""
    provost.output("run", *allow(server.at()), "--", "python3", "-c", script)
    wait_for(lambda: server.received == b"\0beforeafter", "all of the stream")
