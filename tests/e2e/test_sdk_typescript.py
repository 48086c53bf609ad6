"""The TypeScript SDK against a real daemon, on the system's Node. Its cases: sdk/cases.mjs."""

import json
import os

import pytest

from mocks.lossy_proxy import LossyProxy
from remote import Remote
from sdk_scenes import (
    COUNTED,
    COUNTING,
    HIDE,
    LISTING,
    MORE_THAN_AN_EVENT,
    PROXY_GAVE_UP,
    SCRIPTS,
    STOPPING,
    awkward_folder,
    set_the_scene,
    store_secret,
    with_cli,
)


def run_case(user, name, env=None, **given):
    argv = ["node", SCRIPTS / "cases.mjs", name, json.dumps(given)]
    done = user.host(argv, env=with_cli(user) | (env or {}))
    assert done.returncode == 0, done.stderr.decode()
    return done


@pytest.fixture
def proxy(provost, mocks):
    proxy = LossyProxy(mocks, provost)
    proxy.env = {"PROVOST_URL": proxy.url, "PROVOST_TOKEN": provost.token("ci")}
    return proxy


@pytest.mark.parametrize(
    "name",
    [
        "a_run_gives_its_outcome_and_its_records",
        "an_environment_through_its_life",
        "a_running_command_can_be_reached",
        "a_caller_that_leaves_stops_its_command",
        "folders_and_watches",
        "approvals",
        "profiles",
        "bad_input_is_refused_with_its_cause",
    ],
)
def test_the_client(provost, mocks, name):
    shop = set_the_scene(provost, mocks)
    run_case(provost, name)
    assert [order["sku"] for order in shop.orders] == (["B"] if name == "approvals" else [])


def test_a_home_of_any_length_is_found(provost):
    state = provost.make_folder("long" * 30)
    provost.env["PROVOST_HOME"] = str(state / "provost")
    done = run_case(provost, "print_pid", {"PROVOST_HOME": "", "XDG_STATE_HOME": str(state)})
    assert int(done.stdout) == provost.json("daemon", "status")["pid"]


def test_a_remote_daemon_gets_the_folder_as_the_owner_would_see_it(provost):
    caller = Remote(provost).caller()
    expected = awkward_folder(provost)
    os.mkfifo(provost.workspace / "pipe")
    done = run_case(provost, "upload", caller, listing=LISTING, hide=HIDE, expected=expected)
    assert b"left out of the upload: pipe" in done.stderr


def test_lost_replies_cause_one_execution_and_every_line_once(provost, proxy):
    provost.write("a", "a")
    for request in ("POST /v1/uploads", "POST /v1/environments$", "POST .*/files", "DELETE"):
        proxy.lose(request)
    proxy.lose("POST /v1/operations")
    proxy.lose("POST /v1/operations", instead=PROXY_GAVE_UP)
    proxy.lose("/events", after=1500, times=4)
    proxy.lose("/content", after=500)
    run_case(provost, "repeat", proxy.env, counting=COUNTING, counted=COUNTED)
    assert proxy.losses == []


def test_a_stream_that_makes_progress_never_runs_out_of_tries(provost, proxy):
    proxy.lose("/events", after=MORE_THAN_AN_EVENT, times=4)
    run_case(provost, "stream_through_cuts", proxy.env)
    assert proxy.losses == []


def test_what_could_happen_twice_is_sent_once(provost, proxy):
    proxy.lose(r"POST /v1/operations\?", times=2)
    proxy.lose("/input")
    proxy.lose("/fork")
    run_case(provost, "do_not_repeat", proxy.env)
    assert (proxy.count("/input"), proxy.count("/fork")) == (1, 1)


def test_no_error_says_that_nothing_ran_when_it_may_have(provost, proxy):
    proxy.lose("POST /v1/operations")
    proxy.lose("POST /v1/operations", instead=STOPPING)
    run_case(provost, "may_have_run", proxy.env)
    proxy.lose("/events", instead=STOPPING)
    run_case(provost, "may_have_run", proxy.env)


def test_large_files_are_streamed_through_cuts(provost, proxy):
    proxy.lose("/input")
    proxy.lose("/logs", after=2**20)
    run_case(provost, "transfers", proxy.env, write_secret=store_secret(provost))
    assert proxy.losses == []


def test_a_task_runs_each_step_once(provost, proxy):
    proxy.lose("POST /v1/runs")
    run_case(provost, "tasks", proxy.env)
    assert proxy.losses == []


def test_retry_after_is_waited_for(provost, proxy):
    problem = b'{"status": 429, "detail": "the quota is used up"}'
    head = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nConnection: close\r\n\r\n"
    proxy.lose(r"POST /v1/operations\?", times=3, instead=head + problem)
    run_case(provost, "retry_after", proxy.env)
    assert proxy.count(r"POST /v1/operations\?") == 4
