"""Each example runs as its README says. Its script insists on the exit code of every step."""

import os
import re
import subprocess
from pathlib import Path

from driver import CACHE, PATIENCE, SYSTEM_PATH, processes_with, wait_for

ROOT = Path(__file__).parents[2]


def steps_of(example, programs, mocks):
    """What each step printed, by its heading."""
    readme = (ROOT / "examples" / example / "README.md").read_text()
    (command,) = re.findall(r"```sh\n(.*?)```", readme, re.DOTALL)
    scratch = mocks.folder / "scratch"
    scratch.mkdir()
    variables = {"PATH": SYSTEM_PATH, "PROVOST_BIN": programs, "TMPDIR": scratch}
    variables |= {"HOME": os.environ["HOME"], "XDG_CACHE_HOME": CACHE.parent}
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=ROOT,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0, done.stdout
    assert list(scratch.iterdir()) == []
    wait_for(lambda: not processes_with(str(scratch)), "the example's servers to end")
    steps = dict(step.split("\n", 1) for step in done.stdout.split("\n### ")[1:])

    def printed_by(words):
        (text,) = [text for heading, text in steps.items() if words in heading]
        return text

    return printed_by


def test_the_data_example_fails_valid_sql_that_answers_another_question(programs, mocks):
    printed_by = steps_of("data", programs, mocks)
    assert '{"orders":540}' in printed_by("no sandbox")
    assert "env_" not in printed_by("no sandbox")
    assert '{"orders":0}' in printed_by("stays data")
    assert '"row_count":3' in printed_by("confirms its rows")
    for fault in (
        'a row has day "2026-01-01"',
        'a row has region "us"',
        "the result lacks the row",
    ):
        assert fault in printed_by("wrong dates")
    assert "the rows were cut after 10" in printed_by("row limit")
    assert "read-only transaction" in printed_by("refuses a write")


def test_the_ops_example_fails_a_raised_error_rate_and_compensates_it(programs, mocks):
    printed_by = steps_of("ops", programs, mocks)
    assert "Read-only file system" in printed_by("cannot write")
    assert '"id": "CHG-1"' in printed_by("change system")
    assert "subject=agent:responder operation=deploy-v2" in printed_by("names the agent")
    assert re.search(r"it is 0\.(2|19)\d*.*, above 0\.01", printed_by("exits 0"))
    assert "compensated" in printed_by("Its compensation")
    assert '"deployment_id": "d4", "release": "v2"' in printed_by("Its compensation")
    assert '"status":"success"' in printed_by("High-risk")
    assert "builtin.grants" in printed_by("High-risk")


def test_the_coding_example_hands_back_a_verified_patch_and_pushes_nothing(programs, mocks):
    printed_by = steps_of("coding", programs, mocks)
    assert re.search(r"^provost_[0-9a-f]{40}$", printed_by("placeholder"), re.MULTILINE)
    assert re.search(r"^system +tools:1$", printed_by("read-only base"), re.MULTILINE)
    assert 'heading "Total: €13.50"' in printed_by("looks at the page")
    assert "verdict: verified" in printed_by("give the verdict")
    assert "403" in printed_by("A push") and "deploy.test" in printed_by("A push")
    exported = printed_by("exported")
    assert "item.cents * item.quantity" in exported and "1 file changed" in exported
    assert "pass 1" in exported
