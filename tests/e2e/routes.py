"""Declares capabilities of one route each, and calls them."""

import json


def capability(channel, request, arguments=(), route=None, **more):
    properties = {name: {"type": "string"} for name in arguments}
    return {
        "risk": "low",
        "input": {"type": "object", "properties": properties},
        "routes": [{"channel": channel, "request": request, **(route or {})}],
        **more,
    }


def store_secret(provost, name, value, host, *flags):
    provost.output("secret", "set", name, "--host", host, *flags, input=value.encode())


def call(provost, name, *flags, **arguments):
    """The operation's record, with the CLI's exit code under "exit" and the reply under "text"."""
    words = [word for item in arguments.items() for word in ("--arg", "=".join(item))]
    done = provost.cli("call", name, *words, *flags, "--json")
    assert done.stdout, done.stderr
    observation = json.loads(done.stdout)
    text = observation["result"]["stdout"]["text"] if observation["result"] else ""
    record = provost.operation(observation["operation_id"])
    return {**record, "exit": done.returncode, "text": text}


def deliveries(record):
    return [attempt["delivery"] for attempt in record["attempts"]]


def problem(record):
    return record["attempts"][-1]["problem"]
