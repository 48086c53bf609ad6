"""Each adapter in its real framework's agent loop, with a scripted model.

A framework takes seconds to import, so one script holds all of its scenarios. Each is installed
as the README says, and runs the README's snippet too.
"""

import pytest

from sdk_scenes import (
    FRAMEWORKS,
    OFFLINE,
    OPENHANDS,
    PYTHON_README,
    SCRIPTS,
    install_with_pip,
    set_the_scene,
    with_cli,
)
from snippets import snippets


@pytest.mark.parametrize(
    ("heading", "script", "packages"),
    [
        pytest.param("OpenAI Agents SDK", "with_openai_agents.py", FRAMEWORKS, id="openai-agents"),
        pytest.param("Google ADK", "with_adk.py", FRAMEWORKS, id="adk"),
        pytest.param(
            "OpenHands",
            "with_openhands.py",
            OPENHANDS,
            id="openhands",
            marks=pytest.mark.needs_python3_12,
        ),
    ],
)
def test_an_agent_works_in_a_sandbox_and_leaves_nothing(provost, mocks, heading, script, packages):
    set_the_scene(provost, mocks)
    installation, example = snippets(PYTHON_README, heading=heading)
    python = install_with_pip(provost, installation, packages)
    done = provost.host([python, SCRIPTS / script, example.code], env=with_cli(provost) | OFFLINE)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    assert provost.json("op", "list", "--state", "denied")
    assert provost.json("env", "list") == []
    assert provost.git("status", "--porcelain") == ""
