"""A batch that retries faults still shows what another attempt must not cover up."""

import json

from driver import shell_action
from sandbox import set_secret


def submit(provost, proposal, retry=True):
    """The exit code and the result of a batch of one line."""
    batch = provost.write(provost.folder / "batch.jsonl", json.dumps(proposal) + "\n")
    done = provost.cli("submit", batch, *["--retry"] * retry, "--json")
    (result,) = json.loads(done.stdout)
    return done.returncode, result


def attempts(provost):
    return len(provost.json("op", "list"))


def test_no_retry_settles_for_a_weaker_isolation(provost):
    def isolated(level):
        environment = {"workspace": str(provost.workspace), "write": True, "isolation": level}
        return submit(provost, {"action": shell_action("touch ran"), "environment": environment})

    code, result = isolated("microvm")
    assert (code, result["state"]) == (123, "not_executed")
    assert "cannot give microvm isolation" in result["summary"]
    assert not (provost.workspace / "ran").exists() and attempts(provost) == 1
    assert isolated("container")[0] == 0 and (provost.workspace / "ran").exists()


def test_a_leaked_secret_is_told_after_one_attempt(provost, canary):
    provost.write("source", canary)
    set_secret(provost, "TOKEN", canary, "--host", "api.test")

    def warnings(script):
        environment = {"workspace": str(provost.workspace)}
        _, result = submit(provost, {"action": shell_action(script), "environment": environment})
        return " ".join(result["warnings"])

    assert "TOKEN" in warnings("cp source copy") and attempts(provost) == 1
    assert "TOKEN" not in warnings("echo harmless >copy")


def test_a_retry_does_not_hide_the_leak_of_an_earlier_attempt(provost, canary):
    provost.write("source", canary)
    provost.start_daemon(faults="check_site=fail")
    set_secret(provost, "TOKEN", canary, "--host", "api.test")
    proposal = {
        "action": shell_action("cp source copy"),
        "environment": {"workspace": str(provost.workspace)},
        "checks": [{"type": "command", "command": "true"}],
    }
    code, result = submit(provost, proposal)
    assert (code, attempts(provost)) == (123, 1) and "TOKEN" in " ".join(result["warnings"])
