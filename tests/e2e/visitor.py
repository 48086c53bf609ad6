"""Sends operations to one living environment."""

import json
import os
import subprocess

from driver import wait_for
from sandbox import INSIDE, Sandbox


class Visitor:
    """Makes the environment. Its commands can wait at gates, which open without a daemon too."""

    def __init__(self, user, *flags, **options):
        self.user = user
        self.options = options
        if not options:
            self.gates = user.make_folder(f"gates-{os.urandom(4).hex()}")
            user.write(self.gates / "open", "")
            flags = (*flags, "--mount", f"{self.gates}:/mnt/gates")
        record = json.loads(user.output("env", "create", "--json", *flags, **options))
        self.id = record["environment_id"]
        self.creation_id = record["operation_id"]

    @staticmethod
    def at_gate(name):
        return f"until grep -qx {name} /mnt/gates/open; do sleep 0.05; done"

    def open_gate(self, name):
        # In place, since a mount need not show a file that is newer than a look for it.
        with (self.gates / "open").open("a") as names:
            names.write(f"{name}\n")

    def env(self, verb, *flags):
        return self.user.output("env", verb, self.id, *flags, **self.options)

    def record(self):
        return json.loads(self.env("show", "--json"))

    def sh(self, script, *flags):
        return self.user.cli("exec", self.id, *flags, "--", "sh", "-c", script, **self.options)

    def output(self, script, *flags):
        done = self.sh(script, *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def observe(self, script, *flags):
        done = self.sh(script, "--json", *flags)
        assert done.stdout, done.stderr
        return {**json.loads(done.stdout), "exit": done.returncode}

    def submit(self, action, **proposal):
        proposal = {"action": action, "environment": self.id, **proposal}
        return self.user.submit(proposal, **self.options)

    def verify(self, *checks, **proposal):
        return self.submit({"type": "verify"}, checks=checks, **proposal)

    def launch(self, operation_id, script, *flags):
        """Returns once the script has printed something."""
        self.output(script, "--detach", "--operation-id", operation_id, *flags)
        wait_for(lambda: self.logs(operation_id), "its first output")

    def logs(self, operation_id):
        return self.user.output("op", "logs", operation_id)

    def outcome(self, operation_id):
        return self.user.json("op", "wait", operation_id)

    def probe(self):
        return Probe(self)


class Probe(Sandbox):
    """A Sandbox that is one command of a living environment."""

    def __init__(self, visitor):
        self.user = visitor.user
        self.options = visitor.options
        self.operation_id = f"probe-{os.urandom(6).hex()}"
        words = ["exec", visitor.id, "--operation-id", self.operation_id, "--", "python3", "-c"]
        program = (INSIDE / "probe.py").read_text()
        self.process = self.user.start(*words, program, stdin=subprocess.PIPE, **self.options)
