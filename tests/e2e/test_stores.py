"""A daemon whose records are in PostgreSQL and whose blobs are in S3."""

import json
import os
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver import PATIENCE, Provost, content_hash, processes_with, shell_action, wait_for
from mocks.database import breaking_link
from mocks.shop import http_route
from mocks.stores import Minio, Postgresql
from sandbox import set_secret


@pytest.fixture
def database(provost, mocks):
    with Postgresql(mocks.folder, mocks.certificate) as server:
        yield server
        provost.cli("daemon", "stop")


@pytest.fixture
def bucket(provost, mocks):
    with Minio(mocks.folder) as server:
        yield server
        provost.cli("daemon", "stop")


def over_tcp(
    user, database, port=None, options="sslmode=disable&gssencmode=disable", name="127.0.0.1"
):
    file = user.write(user.folder / "password", f"\ufeff{database.password}\r\n", 0o600)
    url = f"postgresql://provost@{name}:{port or database.port}/provost?{options}"
    return {"url": url, "password_file": str(file)}


def refusal(user, *words):
    done = user.cli(*words or ["daemon", "start"])
    assert done.returncode == 125, done
    return done.stderr.decode()


def on_another_machine(provost):
    """It has only the keys and the config."""
    other = Provost(provost.programs, provost.make_folder("other"), provost.uid)
    shutil.copytree(provost.home / "keys", other.home / "keys")
    shutil.copy(provost.home / "config.yaml", other.home)
    return other


def history_of(user, operation_id):
    record = user.operation(operation_id)
    files = {one["path"]: user.artifact(record, one["path"]) for one in record["artifacts"]}
    return record, files, user.output("receipt", "get", operation_id), user.json("op", "list")


@pytest.mark.needs_minio
def test_a_home_moves_whole_and_another_machine_goes_on_with_it(
    provost, mocks, database, bucket, canary
):
    script = r"head -c 9000000 /dev/urandom; printf 'a\0b\377' >&2; echo new >file"
    provost.sh(script, "--operation-id", "first", "--label", "team=é")
    set_secret(provost, "KEY", canary, "--host", "api.test")
    token = {"PROVOST_TOKEN": provost.token("ana")}
    environment = provost.create_environment()
    provost.output_in(environment, "echo kept >note")
    before, audit = history_of(provost, "first"), provost.audit_records()

    store = {"postgresql": over_tcp(provost, database), "s3": bucket.section(provost)}
    mocks.configure(provost, store=store)
    assert "daemon stop" in refusal(provost, "store", "move")
    provost.output("daemon", "stop")
    assert "provost store move" in refusal(provost)
    moved = provost.json("store", "move")
    assert moved["rows"] > len(audit) and moved["blob_bytes"] > 9_000_000
    assert moved["old_database"] == f"{provost.home}/provost.db.moved"
    assert not [*provost.home.glob("blobs/*"), *provost.home.glob("provost.db")]
    assert provost.output("store", "move") == b"there was nothing to move\n"

    assert history_of(provost, "first") == before
    assert provost.audit_records()[: len(audit)] == audit
    assert provost.output_in(environment, "cat note") == "kept\n"
    provost.output("env", "destroy", environment)
    left = provost.create_environment("--idle-ttl", "100ms")
    wait_for(lambda: provost.environment(left)["state"] == "stopped", "its stop")
    assert provost.json("gc")["problems"] == []
    key = "team/one/blobs/" + content_hash(before[1]["patch.diff"]).replace(":", "-")
    assert bucket.curl(f"/{key}").stdout == before[1]["patch.diff"]

    other = on_another_machine(provost)
    assert "another daemon is using" in refusal(other)
    provost.kill_daemon()
    try:
        assert history_of(other, "first")[:3] == before[:3]
        assert other.sh("echo hello", env=token).stdout == b"hello\n"
        assert [secret["name"] for secret in other.json("secret", "list")] == ["KEY"]
        assert "are gone" in refusal(other, "exec", left, "--", "true")
        other.output("env", "destroy", left)
        assert other.json("gc")["problems"] == []
        other.output("audit", "verify")
    finally:
        other.cli("daemon", "stop")


@pytest.mark.needs_minio
def test_restarts_of_both_under_load_lose_nothing_and_repeat_nothing(
    provost, mocks, database, bucket
):
    target = mocks.http()
    route = http_route("POST", target.url("/{operation_id}"))
    store = {"postgresql": over_tcp(provost, database), "s3": bucket.section(provost)}
    mocks.configure(
        provost, store=store, capabilities={"note.add": {"risk": "low", "routes": [route]}}
    )
    pid = provost.start_daemon()["pid"]
    answers, is_over = {}, threading.Event()

    def load(worker):
        while not is_over.is_set():
            name = f"w{worker}-{len(answers)}"
            words = ["call", "note.add"] if worker % 2 else ["run"]
            command = [] if worker % 2 else ["--", "echo", name]
            done = provost.cli(*words, "--operation-id", name, "--json", *command)
            answers[name] = json.loads(done.stdout or "null") or done.stderr

    def await_more():
        goal = len(answers) + 12
        wait_for(lambda: len(answers) > goal, "more answers")

    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(load, number) for number in range(4)]
        try:
            for server, end in [(database, "crash"), (bucket, "crash"), (database, "stop")] * 2:
                await_more()
                getattr(server, end)()
                server.start()
            await_more()
        finally:
            is_over.set()
    assert [worker.result() for worker in workers] == [None] * 4
    assert provost.json("daemon", "status")["pid"] == pid
    assert {name: one for name, one in answers.items() if "state" not in str(one)} == {}
    assert {one["state"] for one in answers.values()} == {"completed"}
    calls = [f"/{name}" for name in answers if int(name[1]) % 2]
    assert sorted(target.targets) == sorted(calls)

    provost.kill_daemon()
    shutil.rmtree(provost.home / "blob-cache")
    for name, answer in answers.items():
        assert provost.operation(name)["state"] == "completed"
        if f"/{name}" not in calls:
            output = provost.output("artifact", "get", answer["result"]["stdout"]["artifact_id"])
            assert output.decode() == f"{name}\n"
    provost.output("audit", "verify")
    wait_for(lambda: not provost.environment_folders(), "the clean-up")


def test_a_daemon_that_has_lost_its_database_ends_with_its_commands(
    provost, mocks, database, marker
):
    mocks.configure(provost, store={"postgresql": over_tcp(provost, database)})
    script = f"echo kept >file; echo started; sleep {marker}"
    with provost.start_script(script, "--operation-id", "cut") as client:
        wait_for(lambda: provost.operation("cut")["state"] == "running", "its record")
        # As when a replica that was behind has taken over.
        pid = provost.json("daemon", "status")["pid"]
        os.kill(pid, signal.SIGSTOP)
        try:
            database.stop()
            database.start()
            database.query("UPDATE provost.store_claim SET last_commit = 'earlier'")
        finally:
            os.kill(pid, signal.SIGCONT)
        assert client.wait(PATIENCE) != 0
    wait_for(lambda: not processes_with(marker), "the command's end")
    assert "lost commits; the daemon ends" in (provost.home / "daemon.log").read_text()
    assert provost.operation("cut")["state"] == "unknown"
    assert b"+kept" in provost.output("diff", "cut")


@pytest.mark.parametrize("arrives", [True, False])
def test_a_commit_whose_answer_is_lost_counts_once(provost, mocks, database, arrives):
    armed, broken = threading.Event(), []
    breaking = breaking_link(database.port, b"UPDATE store_claim SET last_commit", arrives)

    def serve(connection):
        # The daemon's next session for writing breaks at its first commit.
        if armed.is_set() and b"provostd_" in connection.stream.recv(4096, socket.MSG_PEEK):
            armed.clear()
            breaking(connection)
            broken.append(True)
        else:
            breaking_link(database.port)(connection)

    mocks.configure(
        provost, store={"postgresql": over_tcp(provost, database, mocks.tcp(serve).port)}
    )
    provost.token("first")
    before = len(provost.audit_records())
    armed.set()
    database.query(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
        " WHERE application_name LIKE 'provostd\\_%'"
    )
    provost.token("second")
    wait_for(lambda: broken, "the break")
    assert len(provost.json("token", "list")) == 2
    assert len(provost.audit_records()) == before + 1
    provost.output("audit", "verify")


@pytest.mark.needs_minio
def test_a_home_never_starts_on_a_store_that_lacks_its_past(provost, mocks, database, bucket):
    good = {"postgresql": database.section(), "s3": bucket.section(provost)}

    def refusal_of(store, user=provost):
        mocks.configure(user, store=store)
        return refusal(user)

    mocks.configure(provost, store=good)
    assert provost.observe("echo once", "--operation-id", "once")["exit"] == 0
    provost.output("daemon", "stop")
    assert "records are in PostgreSQL" in refusal_of({"s3": good["s3"]})
    assert "blobs are in S3" in refusal_of({"postgresql": good["postgresql"]})
    assert "`store.postgresql` is empty" in refusal_of(good | {"postgresql": database.section()})
    assert "is not where this home's blobs are" in refusal_of(
        good | {"s3": bucket.section(provost, "typo")}
    )
    assert "typo/owner" not in bucket.listing()

    stranger = Provost(provost.programs, provost.make_folder("stranger"), provost.uid)
    assert "belongs to another home" in refusal_of({"postgresql": good["postgresql"]}, stranger)
    assert "blobs of other records" in refusal_of({"s3": good["s3"]}, stranger)

    mocks.configure(provost, store=good)
    other = on_another_machine(provost)
    elsewhere = good | {"postgresql": database.section()}
    assert "`store.postgresql` is empty" in refusal_of(elsewhere, other)
    assert "blobs are in S3" in refusal_of({"postgresql": good["postgresql"]}, other)
    (other.home / "keys/uses-postgresql").unlink()
    assert "blobs of other records" in refusal_of(elsewhere, other)

    # As after a backup was put back in the wrong place.
    shutil.copy(stranger.home / "provost.db", provost.home)
    mocks.configure(provost, store=good)
    assert "its records would be lost" in refusal(provost, "store", "move")
    (provost.home / "provost.db").unlink()
    assert provost.operation("once")["state"] == "completed"


@pytest.mark.needs_minio
def test_a_move_that_fails_can_be_run_again(provost, mocks, database, bucket):
    records = [provost.observe(f"echo {word}") for word in ("one", "two")]
    provost.output("daemon", "stop")
    assert "neither" in refusal(provost, "store", "move")
    mocks.configure(
        provost, store={"postgresql": database.section(), "s3": bucket.section(provost)}
    )
    bucket.crash()
    assert "cannot use s3://blobs/team/one/" in refusal(provost, "store", "move")
    assert (provost.home / "provost.db").exists()
    bucket.start()

    blob = provost.home / "blobs" / content_hash(b"two\n").replace(":", "-")
    blob.write_text("rot\n")
    assert "was altered" in refusal(provost, "store", "move")
    assert "blobs are still in" in refusal(provost)
    blob.write_text("two\n")
    provost.output("store", "move")
    outputs = [one["result"]["stdout"]["artifact_id"] for one in records]
    assert [provost.output("artifact", "get", one) for one in outputs] == [b"one\n", b"two\n"]


@pytest.mark.needs_minio
def test_both_servers_are_verified_and_wrong_credentials_are_named(provost, mocks, database):
    def start_with(**store):
        mocks.configure(provost, store=store)
        return provost.cli("daemon", "start").stderr.decode()

    verified = f"sslmode=verify-full&sslrootcert={mocks.authority.file}&hostaddr=127.0.0.1"
    wrong_name = over_tcp(provost, database, options=verified, name="elsewhere.test")
    assert "does not match host name" in start_with(postgresql=wrong_name)
    records = over_tcp(provost, database, options=verified, name="db.test")
    wrong = str(provost.write("wrong", "made-up-wrong"))
    said = start_with(postgresql=records | {"password_file": wrong})
    assert "password authentication failed" in said and "made-up-wrong" not in said

    with Minio(mocks.folder, mocks.authority.issue(["localhost"])) as bucket:
        blobs = bucket.section(provost)
        blobs["endpoint"] = blobs["endpoint"].replace("127.0.0.1", "localhost")
        assert "cannot speak TLS" in start_with(postgresql=records, s3=blobs)
        blobs["ca_file"] = str(mocks.authority.file)
        assert "NoSuchBucket" in start_with(postgresql=records, s3=blobs | {"bucket": "other"})
        said = start_with(postgresql=records, s3=blobs | {"credentials_file": wrong})
        assert "`secret_access_key`" in said and "made-up-wrong" not in said
        assert start_with(postgresql=records, s3=blobs) == ""
        assert len(provost.sh("head -c 20000000 /dev/zero").stdout) == 20_000_000
        assert len(bucket.listing()) > 1


def test_a_sandbox_gets_neither_the_database_nor_its_password(provost, mocks, database):
    records = over_tcp(provost, database)
    mocks.configure(provost, store={"postgresql": records})
    other = mocks.http()

    def blocked_at(port):
        script = f"curl -s --max-time 60 http://db.test:{port}/"
        record = provost.observe(script, "--allow", f"db.test:{port}")
        return [one["rule"] for one in record["blocked"]]

    assert not blocked_at(other.port) and len(other.requests) == 1
    assert blocked_at(database.port) == ["protected"]
    assert provost.sh("true", "--mount", f"{records['password_file']}:/mnt/p").returncode == 120


def test_odd_bytes_in_an_id_or_an_output_are_no_fault(provost, mocks, database):
    mocks.configure(
        provost, store={"postgresql": database.section()}, retention={"operations": "1s"}
    )
    record = provost.submit({"action": shell_action(r"printf '\0\1\377'")})
    for odd in ("%00", "%ff", "%01", "%ed%a0%80"):
        assert provost.request("GET", f"/v1/operations/{odd}").status in (400, 404, 422)
    wait_for(lambda: provost.json("gc")["operations"], "the expiry")
    assert provost.operation(record["operation_id"])["expired_at"]


@pytest.mark.parametrize(
    ("store", "complaint"),
    [
        ("postgresql:", "expected keys"),
        ("postgres: {}", "postgresql"),
        ("postgresql: {url: 'postgresql://u:made-up@db.test/p'}", "password_file"),
        ("postgresql: {url: 'postgresql://db.test/p', schema: 'a\"b'}", "small letters"),
        ("s3: {endpoint: 'https://s3.test/b', bucket: b, credentials_file: c}", "a bucket"),
        ("s3: {endpoint: 'https://s3.test', bucket: b, credentials_file: c, prefix: ../x}", "`..`"),
    ],
)
def test_a_bad_section_is_refused_with_its_place(provost, store, complaint):
    file = provost.write("config.yaml", f"store:\n  {store}\n")
    said = refusal(provost, "policy", "check", file)
    assert complaint in said and "config.yaml:2" in said and "made-up" not in said
