"""The programs work with cgroup v2 on the distribution's kernel, whatever this machine has.

cgroup_v2_cases.sh runs once, in a virtual machine. These tests judge what it recorded.
"""

import fcntl
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

import virtual_machine
from driver import changes_of

CASES = Path(__file__).with_name("cgroup_v2_cases.sh")


@dataclass
class Cases:
    """What was recorded in one setting."""

    results: dict
    setting: str

    def exit(self, case):
        return int(self.results[f"{self.setting}/{case}.exit"])

    def output(self, case, exit=0):
        stdout = self.results[f"{self.setting}/{case}.out"]
        assert self.exit(case) == exit, stdout + self.results[f"{self.setting}/{case}.err"]
        return stdout

    def json(self, case, exit=0):
        return json.loads(self.output(case, exit))

    def result(self, case, exit=0):
        return self.json(case, exit)["result"]


@pytest.fixture(scope="session")
def results(programs, tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "virtual-machine"
    # The first worker boots the machine, and the others wait for it.
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            folder.mkdir()
            virtual_machine.run_script(folder, programs, CASES)
    return virtual_machine.read_results(folder)


@pytest.fixture(params=["root", "ordinary"])
def alone(request, results):
    """The daemon has a cgroup to itself, which the ordinary user was delegated."""
    return Cases(results, request.param)


@pytest.fixture
def shared(results):
    """An ordinary user's daemon shares its cgroup with a shell."""
    return Cases(results, "shared")


def test_doctor_finds_every_protection(alone):
    findings = {finding["name"]: finding for finding in alone.json("doctor")}
    lacking = {name for name, finding in findings.items() if finding["status"] != "enforced"}
    assert lacking <= {"security_module", "browser", "desktop", "e2b_desktop"}
    for controller in ("cpu", "memory", "pids"):
        assert f"cgroup v2 {controller}" in findings[f"{controller}_limit"]["detail"]


@pytest.mark.parametrize("case", ["patch", "patch_hiding"])
def test_a_patch_is_collected_and_verified(alone, case):
    observation = alone.json(case)
    assert observation["verdict"] == "verified"
    assert ("hidden" in observation["result"]["stdout"]["text"]) == (case == "patch")
    assert changes_of(observation) == {
        "edited": "modified",
        "remade/old": "deleted",
        "remade/new": "added",
        "before/moved": "deleted",
        "after/moved": "added",
        "after/added": "added",
    }


def test_the_workspace_stays_untouched(alone):
    names = ["before/moved", "edited", "hidden", "remade/old"]
    assert sorted(alone.output("workspace").split()) == [f"./{name}:{name}" for name in names]


def test_an_image_runs_with_its_own_folder_as_the_workspace(alone):
    observation = alone.json("image")
    assert observation["verdict"] == "verified"
    owner = "5" if alone.setting == "root" else "0"
    assert observation["result"]["stdout"]["text"].split() == ["0", owner]
    assert changes_of(observation) == {"before/moved": "deleted", "after/moved": "added"}


def test_too_much_memory_is_stopped(alone):
    assert alone.result("memory_over", exit=137)["reason"] == "memory_limit"
    within = alone.result("memory_within")
    assert within["reason"] == "exited"
    assert 16 <= within["usage"]["peak_memory_mb"] <= 32


def test_spawning_stops_at_the_process_limit(alone):
    result = alone.result("pids", exit=2)
    assert result["reason"] == "pids_limit"
    assert result["stdout"]["text"].split()[-1] == "7"


def test_a_busy_loop_is_held_to_its_share(alone):
    usage = alone.result("cpu", exit=124)["usage"]
    assert 0 < usage["cpu_ms"] <= 0.1 * usage["wall_ms"] + 100


def test_one_large_file_meets_the_disk_limit_and_the_rest_is_exported(alone):
    observation = alone.json("disk_file", exit=1)
    assert observation["result"]["reason"] == "disk_limit"
    assert changes_of(observation) == {"small": "added"}


def test_many_files_meet_the_disk_limit(alone):
    assert alone.result("disk_files", exit=143)["reason"] == "disk_limit"


def test_the_disk_is_measured_where_a_tmpfs_cannot_hold_an_overlay(alone, results):
    version = [int(number) for number in results["kernel"].split(".")[:2]]
    limits = alone.json("disk_operation")["boundary"]["limits"]
    (disk,) = [limit for limit in limits if limit["name"] == "disk"]
    assert ("measuring" if version < [6, 6] else "tmpfs") in disk["enforced_by"]


def test_the_limits_can_be_read_inside_but_not_changed(alone):
    result = alone.result("inside", exit=1)
    # The guest takes one of the pids.
    assert result["stdout"]["text"].splitlines() == [str(64 << 20), "50000 100000", "31"]
    assert "Read-only file system" in result["stderr"]["text"]


def test_a_timeout_leaves_no_survivor(alone):
    assert alone.result("timeout", exit=124)["reason"] == "timeout"
    assert "provostd" in alone.output("after_timeout")
    assert "sleep 601" not in alone.output("after_timeout")


def test_killing_the_daemon_leaves_no_cgroup_after_a_restart(alone):
    assert alone.output("crash", exit=123) == "up\n"
    assert alone.json("crash_operation")["state"] == "unknown"
    assert alone.output("cgroups_before_crash") != ""
    assert alone.output("cgroups_after_restart") == ""
    assert "sleep 602" not in alone.output("after_restart")


def test_a_command_in_a_living_environment_has_limits_of_its_own(alone):
    assert alone.result("own_memory", exit=137)["reason"] == "memory_limit"
    assert alone.result("no_own_memory")["reason"] == "exited"
    assert alone.result("shared_memory", exit=137)["reason"] == "memory_limit"
    spawner = alone.result("own_pids", exit=2)
    assert (spawner["reason"], spawner["stdout"]["text"].split()[-1]) == ("pids_limit", "7")


def test_a_living_environment_outlives_a_daemon_in_another_cgroup(alone):
    assert alone.exit("pause") == alone.exit("resume") == 0
    usage = alone.result("own_cpu", exit=124)["usage"]
    assert 0 < usage["cpu_ms"] <= 0.1 * usage["wall_ms"] + 100
    survivors = alone.result("survivors")["stdout"]["text"]
    assert "sleep 603" in survivors
    assert "sleep 604" not in survivors
    assert alone.exit("destroy") == 0
    assert alone.output("cgroups_after_destroy") == ""


def test_in_a_shared_cgroup_a_plain_run_says_what_is_not_enforced(shared):
    observation = shared.json("plain")
    assert observation["result"]["stdout"]["text"] == "hello\n"
    assert any("memory" in text and "not enforced" in text for text in observation["warnings"])


def test_in_a_shared_cgroup_a_memory_limit_is_refused_with_the_fix(shared):
    observation = shared.json("memory", exit=125)
    assert (observation["state"], observation["result"]) == ("not_executed", None)
    assert "--memory" in observation["reason"]
    assert "systemd-run --user -p Delegate=yes provostd" in observation["reason"]


def test_connections_are_captured_on_this_kernel_too(shared):
    assert shared.result("carried")["stdout"]["text"] == "edited\n"
    (blocked,) = shared.json("refused", exit=1)["blocked"]
    assert (blocked["host"], blocked["port"]) == ("api.test", 8080)
