"""Files and tasks through the Python SDK."""

import io
import os
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

import provost_sdk as sdk
from mocks.lossy_proxy import LossyProxy
from sdk_clients import blocking_only
from sdk_scenes import store_secret


@blocking_only
def test_a_large_file_does_not_pass_through_memory_whole(provost, connect):
    dev = connect().create_environment()
    large = os.urandom(2**20) * 24
    provost.write("large", large, 0o750)
    tracemalloc.start()
    try:
        dev.upload_file("large", "/tmp/large")
        dev.download_file("/tmp/large", Path("copy"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < len(large)
    assert Path("copy").read_bytes() == large
    assert dev.stat("/tmp/large")["mode"] == "0750"
    assert dev.read_file("/tmp/large", offset=len(large) - 5) == large[-5:]


def test_a_transfer_outlasts_cuts(provost, mocks, connect):
    proxy = LossyProxy(mocks, provost)
    dev = connect(proxy.url, provost.token("ci")).create_environment()
    content, copy = os.urandom(300_000), io.BytesIO()
    proxy.lose("/input.*False")
    proxy.lose("/input.*True")
    proxy.lose("/logs", after=100_000, times=2)
    dev.upload_file(io.BytesIO(content), "file")
    dev.download_file("file", copy)
    assert copy.getvalue() == content and proxy.losses == []


@blocking_only
def test_a_failed_transfer_names_its_cause_and_leaves_no_file(provost, connect):
    write_secret = store_secret(provost)
    dev = connect().create_environment()
    dev.exec(write_secret)
    for size in (1, 5 * 2**20):
        with pytest.raises(sdk.ForbiddenError, match="/usr/x"):
            dev.write_file("/usr/x", bytes(size))
    with pytest.raises(sdk.NotFoundError, match="absent"):
        dev.download_file("absent", "copy")
    with pytest.raises(sdk.ConflictError, match="secret"):
        dev.download_file("key", "copy")
    assert os.listdir() == []

    latin, copy = os.fsdecode(b"\xe9"), io.BytesIO()
    dev.upload_file(io.BytesIO(), "empty")
    dev.write_file(latin, "a")
    dev.edit_file(latin, "a", "b")
    for name in ("empty", latin):
        dev.download_file(name, copy)
    assert copy.getvalue() == b"b"


def test_folders_and_watches(connect):
    client = connect()
    dev = client.create_environment()
    with closing(dev.watch(recursive=True)) as events:
        assert next(events)["event"] == "watching"
        dev.make_folder("a")
        assert next(events) == {"event": "created", "path": "a"}
    assert client.operations(state="running") == []
    dev.make_folder("a")
    dev.write_file("a/file", "")
    with pytest.raises(sdk.ConflictError, match="a/file"):
        dev.make_folder("a/file")
    assert sdk.FileDetails.__required_keys__ == set(dev.stat("a"))
    with pytest.raises(sdk.NotFoundError, match="absent"):
        next(dev.watch("absent"))
    assert {event["event"] for event in dev.watch(timeout_ms=100)} <= {"watching"}


@blocking_only
def test_a_task_runs_each_step_once(provost, mocks, connect):
    proxy = LossyProxy(mocks, provost)
    client = connect(proxy.url, provost.token("ci"))
    dev = client.create_environment()
    steps = [
        {"name": "add", "command": "echo >>runs"},
        {"name": "look", "action": {"type": "exec", "argv": ["true"]}, "checks": ["test -s runs"]},
    ]
    proxy.lose("POST /v1/runs")
    report = dev.run_task(steps)
    assert (report["state"], report["verdict"]) == ("completed", "verified")
    assert report == client.report(report["run_id"]) and dev.read_file("runs") == b"\n"

    failing = [{"name": "fail", "command": ["false"]}]
    assert client.run_task(failing, run_id="again", memory_mb=64)["state"] == "stopped"
    proxy.lose("POST /v1/runs")
    with pytest.raises(sdk.ReplyLostError):
        client.run_task(failing, run_id="again", memory_mb=64, resume=True)
    assert len(client.operations(run_id="again")) == 2
    with pytest.raises(sdk.InvalidError, match="command"):
        client.run_task([steps[0] | steps[1]])
