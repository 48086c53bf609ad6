"""Work keeps an environment from idling out, and nothing keeps it past its hard lifetime."""

from driver import processes_with, wait_for
from lifecycle import create, has_passed, moment, refusal, restart_daemon
from residue import holdings, running

IDLE_MS = 300


def shorten_idle_lifetime(environment):
    """Returns when it would have idled out three times over."""
    since = environment.update(idle_ttl_ms=IDLE_MS)["last_active_at"]
    wait_for(lambda: has_passed(since, 3 * IDLE_MS / 1000), "three idle lifetimes")


def test_an_idle_environment_stops_however_often_it_is_read_and_a_command_resumes_it(anyone):
    environment = create(anyone)
    environment.run("echo work >file")
    environment.update(idle_ttl_ms=IDLE_MS)
    record = environment.await_state("stopped")
    assert "idle" in record["stop_reason"]
    assert record["idle_ms"] >= IDLE_MS
    assert running(anyone) == []
    assert b"+work" in environment.patch()
    wait_for(lambda: not running(anyone), "the end of the sandbox that made the patch")
    assert environment.state == "stopped"
    assert environment.run("cat file") == "work\n"


def test_a_silent_job_outlasts_the_idle_lifetime_and_a_restart_and_then_it_is_reclaimed(anyone):
    environment = create(anyone)
    environment.leave_running("until test -e go; do sleep 0.02; done; echo built >result")
    shorten_idle_lifetime(environment)
    assert environment.record["busy_ms"] >= 2 * IDLE_MS
    anyone.kill_daemon()
    anyone.start_daemon()
    shorten_idle_lifetime(environment)
    assert environment.state == "ready"
    environment.run("touch go")
    environment.await_state("stopped")
    restart_daemon(anyone)
    assert environment.run("cat result") == "built\n"


def test_heartbeats_hold_off_the_idle_lifetime_but_not_the_hard_one(provost):
    environment = create(provost, idle_ttl_ms=2000, hard_ttl_ms=4000)
    wait_for(lambda: environment.attempt("heartbeat").status == 409, "a refused heartbeat")
    record = environment.await_state("destroyed")
    assert (record["stop_reason"], "hard lifetime" in record["end_reason"]) == (None, True)
    assert record["destroyed_at"] > record["expires_at"]


def test_a_busy_environment_ends_at_its_hard_lifetime_and_its_work_can_be_applied(anyone, marker):
    environment = create(anyone, workspace=str(anyone.workspace))
    environment.leave_running(f"echo unapplied >file; sleep {marker}")
    shorten_idle_lifetime(environment)
    record = environment.record
    age_ms = 1000 * (moment(record["last_active_at"]) - moment(record["created_at"]))
    assert "is over" in refusal(environment.request("PATCH", body={"hard_ttl_ms": 100}), 400)
    environment.update(hard_ttl_ms=int(age_ms) + 1500)
    assert environment.await_state("destroyed")["stop_reason"] is None
    assert (processes_with(marker), holdings(anyone)) == ([], [])
    anyone.output("apply", environment.id)
    assert (anyone.workspace / "file").read_text() == "unapplied\n"


def test_an_update_extends_the_hard_lifetime(provost, marker):
    environment = create(provost, hard_ttl_ms=2500, start=f"sleep {marker}")
    first_end = environment.record["expires_at"]
    assert environment.update(hard_ttl_ms=600_000)["expires_at"] > first_end
    wait_for(lambda: has_passed(first_end, 0.3), "the first end")
    assert (environment.state, bool(processes_with(marker))) == ("ready", True)


def test_the_hard_lifetime_ends_processes_without_a_daemon_and_keeps_the_work(provost, marker):
    environment = create(provost, hard_ttl_ms=3000)
    environment.run("echo work >file")
    environment.leave_running(f"sleep {marker}")
    provost.kill_daemon()
    wait_for(lambda: not processes_with(marker), "the end of its processes")
    provost.start_daemon()
    environment.await_state("destroyed")
    assert b"+work" in environment.final_patch()


def test_a_paused_environment_does_not_idle_out(provost):
    environment = create(provost)
    environment.do("pause")
    shorten_idle_lifetime(environment)
    assert environment.state == "paused"
    environment.do("resume")
    environment.await_state("stopped")


def test_an_ephemeral_environment_is_destroyed_when_idle_and_its_patch_is_saved(provost):
    environment = create(provost, persistence="ephemeral")
    environment.run("echo work >file")
    environment.update(idle_ttl_ms=IDLE_MS)
    assert "idle" in environment.await_state("destroyed")["end_reason"]
    assert b"+work" in environment.final_patch()
    assert holdings(provost) == []


def test_snapshot_persistence_leaves_a_snapshot_to_start_from(provost):
    environment = create(provost, persistence="snapshot")
    environment.run("echo work >~/file")
    environment.update(idle_ttl_ms=IDLE_MS)
    environment.await_state("stopped")
    snapshot_id = environment.destroy()["final_snapshot_id"]
    assert create(provost, snapshot_id=snapshot_id).run("cat ~/file") == "work\n"


def test_the_config_gives_the_default_lifetimes(provost):
    provost.configure("environments: {idle_ttl: 5m, hard_ttl: 2h}")
    record = create(provost).record
    assert (record["idle_ttl_ms"], record["hard_ttl_ms"]) == (300_000, 7_200_000)


def test_the_checks_on_a_stopped_environment_do_not_hold_up_its_resume(provost, marker):
    environment = create(provost, idle_ttl_ms=IDLE_MS)
    environment.await_state("stopped")
    check = f"sleep\0{marker}"
    with provost.start("verify", environment.id, "--check", f"sleep {marker}"):
        wait_for(lambda: processes_with(check), "the check")
        assert environment.run("echo on") == "on\n"
        assert processes_with(check)
        environment.destroy()
        assert not processes_with(check)
