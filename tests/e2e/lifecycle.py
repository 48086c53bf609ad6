"""A living environment, driven through the REST API."""

import contextlib
import json
import os
import socket
import time
from datetime import datetime

from driver import PATIENCE, Reply, shell_action, wait_for

WEB_SERVER = "exec python3 -m http.server 8000 --bind 127.0.0.1"


def request(user, method, path, body=None, token=None):
    """Only a process of the daemon's own uid is the owner."""
    if not (user.home / "provost.sock").exists():
        user.start_daemon()
    if token or user.uid == os.geteuid():
        return user.request(method, path, body, token)
    words = ["curl", "--silent", "--unix-socket", user.home / "provost.sock", "--request", method]
    words += ["--header", "Content-Type: application/json", "--write-out", "%{http_code}"]
    words += [] if body is None else ["--data-binary", json.dumps(body)]
    output = user.host([*words, f"http://localhost{path}"]).stdout
    return Reply(int(output[-3:]), {}, output[:-3])


def accepted(reply):
    assert reply.status == 200, reply.body
    return reply.json


def refusal(reply, status):
    assert reply.status == status, reply.body
    return reply.json["detail"]


def try_create(user, token=None, detach=False, **fields):
    return request(user, "POST", f"/v1/environments?detach={int(detach)}", fields, token)


def create(user, token=None, **fields):
    reply = try_create(user, token, **fields)
    return Living(user, accepted(reply)["environment_id"], token)


def restart_daemon(user, faults=""):
    user.output("daemon", "stop")
    user.start_daemon(faults)


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def has_passed(since, seconds):
    return time.time() > moment(since) + seconds


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)


def is_listening(port):
    try:
        with contextlib.suppress(ConnectionResetError):
            connect(port).close()
    except ConnectionRefusedError:
        return False
    return True


class Living:
    def __init__(self, user, reference, token=None):
        self.user = user
        self.id = reference
        self.token = token

    def request(self, method, suffix="", body=None):
        return request(self.user, method, f"/v1/environments/{self.id}{suffix}", body, self.token)

    def attempt(self, verb, **fields):
        return self.request("POST", f"/{verb}", fields)

    def do(self, verb, **fields):
        return accepted(self.attempt(verb, **fields))

    def update(self, **fields):
        return accepted(self.request("PATCH", body=fields))

    def destroy(self):
        return accepted(self.request("DELETE"))

    def fork(self, **fields):
        return Living(self.user, self.do("fork", **fields)["environment_id"], self.token)

    @property
    def record(self):
        return accepted(self.request("GET"))

    @property
    def state(self):
        return self.record["state"]

    def await_state(self, state):
        wait_for(lambda: self.state == state, f"the state {state}")
        return self.record

    def submit(self, script, detach=False, **fields):
        proposal = {"action": shell_action(script), "environment": self.id, **fields}
        path = f"/v1/operations?detach={int(detach)}"
        return request(self.user, "POST", path, proposal, self.token)

    def run(self, script):
        """The standard output of a script that must succeed."""
        observation = accepted(self.submit(script))
        assert (observation["result"] or {}).get("exit_code") == 0, observation
        return observation["result"]["stdout"]["text"]

    def refuses_commands(self):
        """Why it does, whether at admission or later."""
        reply = self.submit("true")
        if reply.status != 200:
            return reply.json["detail"]
        assert reply.json["state"] == "not_executed", reply.body
        return reply.json["reason"]

    def leave_running(self, script):
        self.run(f"({script}) >/dev/null 2>&1 </dev/null &")

    def patch(self):
        """The patch.diff of all that it has changed so far."""
        proposal = {"action": {"type": "verify"}, "environment": self.id}
        observation = accepted(request(self.user, "POST", "/v1/operations", proposal, self.token))
        return self.user.artifact(observation, "patch.diff")

    def final_patch(self):
        operation = self.user.operation(self.record["final_operation_id"])
        return self.user.artifact(operation, "patch.diff")
