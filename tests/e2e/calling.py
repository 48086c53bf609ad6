"""Calls capabilities and decides on approvals, as the tests of both do."""

import contextlib
import json
import threading

from driver import PATIENCE, wait_for

ALLOW_ORDERS = {"id": "orders", "match": {"capability": "orders.*"}, "effect": "allow"}
ASK_EXEC = {"id": "review", "match": {"action": "exec"}, "effect": "ask"}


def as_holder(token):
    return {"env": {"PROVOST_TOKEN": token}}


def with_exit(done):
    assert done.stdout, done.stderr
    return {**json.loads(done.stdout), "exit": done.returncode}


def call(provost, capability, *flags, arguments=None, **options):
    """The observation, with the CLI's exit code under "exit"."""
    words = ["call", capability, "--args", json.dumps(arguments or {}), "--json", *flags]
    return with_exit(provost.cli(*words, **options))


def order(provost, sku, *flags, **options):
    return call(provost, "orders.create", *flags, arguments={"sku": sku}, **options)


def op(provost, verb, operation, *flags, **options):
    operation_id = operation if isinstance(operation, str) else operation["operation_id"]
    return with_exit(provost.cli("op", verb, operation_id, "--json", *flags, **options))


def vote(provost, verb, approval, *flags, **options):
    return provost.cli("approval", verb, approval["approval_id"], *flags, **options)


def approve(provost, approval, *flags, **options):
    done = vote(provost, "approve", approval, *flags, **options)
    assert done.returncode == 0, done.stderr


def pending(provost, *flags):
    """Waits until exactly one approval is pending."""
    (approval,) = wait_for(lambda: provost.json("approval", "list", *flags), "an approval")
    return approval


@contextlib.contextmanager
def in_background(provost, *words, **options):
    """A command that may wait for an approval, and so is killed if the test fails."""
    with provost.start(*words, **options) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def events_of(provost, operation, *flags):
    """The audit log's events about it, in order."""
    wanted = operation["operation_id"]
    records = provost.audit_records(*flags)
    return [item["event"] for item in records if item["payload"].get("operation_id") == wanted]
