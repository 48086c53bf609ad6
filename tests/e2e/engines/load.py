"""Clients that keep the replicas of a release busy, with operations whose effects are counted."""

import collections
import concurrent.futures
import contextlib
import functools
import http.client
import itertools
import json
import threading
import time
import types

from driver import PATIENCE, shell_action, wait_for
from engines.cluster import NODE_ADDRESS
from mocks.shop import Shop
from mocks.web import Response

SETTLED = {
    "command": ("completed", "not_executed", "unknown"),
    "call": ("completed", "not_executed", "needs_human"),
}
# So that calls leave the processors some time for pods.
PAUSE = 0.1


class Targets:
    """A command's effect is a request, and a call's an order. Neither target drops a repeat."""

    def __init__(self, mocks):
        on_node = functools.partial(mocks.http, address=NODE_ADDRESS)
        self.gates = {}
        self.counter = on_node(lambda request: self.pass_gate(request.target[1:], Response()))
        self.shop = Shop(types.SimpleNamespace(http=on_node))
        self.allowed = [self.counter.at("other.test")]

    def config(self):
        rules = [
            {"id": "orders", "match": {"capability": "orders.*"}, "effect": "allow"},
            {"id": "counter", "match": {}, "grant": {"allow": self.allowed}},
        ]
        return {"policy": rules, "capabilities": self.shop.capabilities(settle="3s")}

    def proposal(self, name):
        if name.startswith("call"):
            action = {"type": "call", "capability": "orders.create", "arguments": {"sku": name}}
            return {"operation_id": name, "action": action}
        url = self.counter.url(f"/{name}", "other.test")
        return {
            "operation_id": name,
            "action": shell_action(f"curl -fsS -d '' {url} && echo {name} | tee done"),
            "environment": {"network": {"allow": self.allowed}},
        }

    def hold(self, name):
        """It takes effect, but gets no reply until the event is set."""
        self.gates[name] = threading.Event()
        self.shop.faults[name].append(
            lambda commit: self.pass_gate(name, Response(json.dumps(commit()).encode(), 201))
        )
        return self.gates[name]

    def pass_gate(self, name, response):
        if name in self.gates:
            self.gates[name].wait(PATIENCE)
        return response

    def effects(self):
        commands = [target[1:] for target in self.counter.targets]
        return collections.Counter(commands + [order["sku"] for order in self.shop.orders])


class Load(contextlib.AbstractContextManager):
    """`answers` has each operation's settled observation, and `sent` each one's name."""

    def __init__(self, release, targets, kinds):
        self.release = release
        self.targets = targets
        self.sent = []
        self.answers = {}
        self.is_over = threading.Event()
        self.is_abandoned = False
        self.threads = concurrent.futures.ThreadPoolExecutor(32)
        self.work = [self.threads.submit(self.keep_sending, *one) for one in enumerate(kinds)]

    def __exit__(self, failure, *_):
        self.is_over.set()
        self.is_abandoned = failure is not None
        for gate in self.targets.gates.values():
            gate.set()
        self.threads.shutdown()
        if failure is None:
            self.check_clients()

    def check_clients(self):
        for one in self.work:
            if one.done():
                one.result()

    def keep_sending(self, client, kind):
        for number in itertools.count():
            self.send(f"{kind}-{client}-{number}", client + number)
            if self.is_over.wait(PAUSE):
                return

    def send(self, name, first):
        """To that replica, and after a failure or an open outcome to each in turn."""
        self.sent.append(name)
        deadline = time.monotonic() + PATIENCE
        for turn in itertools.count(first):
            address = self.release.addresses[turn % len(self.release.addresses)]
            proposal = self.targets.proposal(name)
            try:
                reply = self.release.request(address, "POST", "/v1/operations", proposal)
            except (OSError, http.client.HTTPException) as error:
                reply = error
            else:
                assert reply.status in (200, 503), (name, reply)
                if reply.status == 200 and reply.json["state"] in SETTLED[name.split("-")[0]]:
                    self.answers[name] = reply.json
                    return
            assert time.monotonic() < deadline and not self.is_abandoned, (name, reply)
            time.sleep(PAUSE)

    def wait_for(self, condition, what):
        wait_for(lambda: self.check_clients() or condition(), what)

    @contextlib.contextmanager
    def in_the_midst(self, label, replica):
        """Meanwhile, that replica has a command and a call that have taken effect and not ended."""
        names = [f"{kind}-{label}" for kind in SETTLED]
        gates = [self.targets.hold(name) for name in names]
        for name in names:
            self.work.append(self.threads.submit(self.send, name, replica))
            self.wait_for(lambda name=name: self.targets.effects()[name], f"the effect of {name}")
        yield
        for gate in gates:
            gate.set()

    def await_progress(self):
        """Until all that was sent is settled, and a later one of each kind has succeeded."""
        earlier = set(self.sent)

        def has_progressed():
            answers = dict(self.answers)
            later = {name for name in answers.keys() - earlier if has_succeeded(answers[name])}
            return earlier <= answers.keys() and {n.split("-")[0] for n in later} == set(SETTLED)

        self.wait_for(has_progressed, "the clients to get on")


def has_succeeded(observation):
    result = observation.get("result") or {}
    is_good = observation.get("applied") or result.get("exit_code") == 0
    return observation["state"] == "completed" and is_good
