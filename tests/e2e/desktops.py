"""A desktop environment, and the programs that its tests put on it."""

import os
import shlex
from pathlib import Path

import pytest

from conftest import live_as
from driver import wait_for

PANEL = Path(__file__).parent / "inside/panel.py"
# The longest wait for a still screen, so that a busy machine fails no test.
PATIENT = 60_000


def point(x, y):
    return {"x": x, "y": y}


class Desktop:
    def __init__(self, provost, *flags):
        self.provost = provost
        provost.write("panel.py", PANEL.read_text())
        self.id = provost.create_environment("--kind", "desktop", "--workspace", ".", *flags)
        self.programs = []

    def proposal(self, verb, timeout_ms=None, checks=(), **fields):
        action = {"type": "desktop", "verb": verb, **fields}
        limit = {"timeout_ms": timeout_ms} if timeout_ms else {}
        return {"action": action, "environment": self.id, "checks": list(checks), **limit}

    def send(self, verb, **fields):
        """The observation."""
        return self.provost.submit(self.proposal(verb, **fields))

    def detach(self, proposal):
        reply = self.provost.request("POST", "/v1/operations?detach=true", proposal)
        return reply.json["operation_id"]

    def do(self, verb, **fields):
        """The report of a step that must be done."""
        observation = self.send(verb, **fields)
        assert (observation["result"] or {}).get("exit_code") == 0, observation
        return observation["desktop"]

    def refusal(self, verb, **fields):
        observation = self.send(verb, **fields)
        assert observation["desktop"] and observation["result"]["exit_code"] == 1, observation
        return observation["desktop"]["refused"]

    def sh(self, script):
        return self.provost.output_in(self.id, script)

    def start(self, script):
        self.programs.append(self.provost.detach_in(self.id, script))

    def open(self, script, title):
        """Starts a program, and returns its window."""
        self.start(script)
        self.do("wait", window=title)
        return self.window(title)

    def window(self, title):
        (found,) = [w for w in self.do("windows")["windows"] if title in w["title"]]
        return found

    def signal(self, name, program):
        """To the processes of this name, which only the sandbox's own can be."""
        find = f"grep -lx {program} /proc/[0-9]*/comm | cut -d / -f 3"
        self.sh(f"kill -{name} $({find})")

    def clear(self):
        for operation_id in self.programs:
            self.provost.cli("op", "cancel", operation_id)
        self.programs.clear()
        wait_for(lambda: not self.do("windows")["windows"], "the windows to close")
        self.sh("rm -f ./*.log ./*.do ./*.txt")


class Panel:
    """Its controls' places count from its corner."""

    PAY = point(330, 40)

    def __init__(self, desktop, title="Ledger", x=100, y=100, is_seen=True):
        self.desktop = desktop
        self.title = title
        desktop.start(f"touch {title}.log; exec /usr/bin/python3 panel.py {title} {x} {y}")
        if is_seen:
            desktop.do("wait", window=title)
            self.window = desktop.window(title)
        else:
            self.order("root.wait_visibility() if not root.winfo_viewable() else None")
        # For a step that must go to it.
        self.here = {"window": title, "relative": True}

    def at(self, x, y):
        return point(self.window["x"] + x, self.window["y"] + y)

    def log(self, *words):
        """The lines that start with one of these words."""
        lines = self.desktop.sh(f"cat {self.title}.log 2>/dev/null || true").splitlines()
        return [line for line in lines if line.split()[0] in words]

    def order(self, statement):
        """Returns once it has run the statement, and so has handled all earlier input."""
        done = len(self.log("did"))
        pipe = f"{self.title}.do"
        self.desktop.sh(
            f"until [ -p {pipe} ]; do sleep 0.02; done"
            f"; printf '%s\\n' {shlex.quote(statement)} >{pipe}"
            f"; until [ $(grep -cx did {self.title}.log) -gt {done} ]; do sleep 0.02; done"
        )

    def got(self, *words):
        self.order("pass")
        return self.log(*words)


@pytest.fixture(scope="module")
def shared_desktop(programs):
    for provost in live_as(programs, os.geteuid()):
        yield Desktop(provost)


@pytest.fixture
def desktop(shared_desktop):
    """With no window on it."""
    yield shared_desktop
    shared_desktop.clear()
