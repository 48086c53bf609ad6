"""Runs inside Schemathesis, for test_schemathesis.py. It changes requests, and never a verdict.

Generated ids name nothing, and generated bodies break the rules between fields. So a part of the
requests gets real ids and a real body to build on. Requests that would never end, or would take
away what later ones need, are changed so that they do not.
"""

import base64
import collections
import contextlib
import json
import os
import random
import urllib.parse
from pathlib import Path

import requests
import schemathesis

PLAN = json.loads(Path(os.environ["FUZZING_PLAN"]).read_text())
UNFINISHED = {"awaiting_approval", "authorized", "running", "cancelling"}
WEEK_MS = 7 * 24 * 3600 * 1000
# The most that is used, and the most that the document allows. More than that must be refused.
CEILINGS = {"timeout_ms": (5000, WEEK_MS), "disk_mb": (256, 2**30)}
MOST_ENVIRONMENTS = 4
# The daemon answers 503 to more than 30 in ten seconds.
MOST_SIGN_INS = 20

chance = random.Random(PLAN["seed"])
environments = collections.deque()
calls = collections.Counter()

schemathesis.serializer.alias("application/x-tar", "application/octet-stream")


@schemathesis.deserializer("application/jsonl", "application/x-ndjson")
def read_lines(_context, response):
    return [json.loads(line) for line in response.content.splitlines()]


def ask(method, path):
    headers = {"Authorization": f"Bearer {PLAN['token']}"}
    return requests.request(method, PLAN["url"] + path, headers=headers).json()


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from objects_in(item)


def copy_of(body):
    return json.loads(json.dumps(body))


def query_of(sample):
    pairs = urllib.parse.parse_qsl(sample["query"])
    return {key: [value] if key == "label" else value for key, value in pairs}


@schemathesis.hook
def before_add_examples(context, examples):
    for sample in PLAN["samples"].get(context.operation.label, []):
        parts = {"query": query_of(sample)}
        if sample["id"]:
            parts["path_parameters"] = {"id": sample["id"]}
        if (body := sample["body"]) is not None:
            parts["body"] = base64.b64decode(body) if isinstance(body, str) else copy_of(body)
            parts["media_type"] = context.operation.body[0].media_type
        examples.append(context.operation.Case(**parts))


def ground(case, samples):
    """Makes it a real request but for a few generated parts."""
    sample = chance.choice(samples)
    is_valid = case.meta.generation.mode.is_positive
    if case.path_parameters and case.meta.phase.name.value != "stateful":
        case.path_parameters["id"] = sample["id"]
    if is_valid and case.query:
        case.query = {key: value for key, value in case.query.items() if chance.random() < 0.5}
        case.query |= query_of(sample)
    if is_valid and isinstance(case.body, dict) and isinstance(sample["body"], dict):
        body = copy_of(sample["body"])
        body.pop("operation_id", None)
        kept = chance.sample(sorted(case.body), min(2, len(case.body)))
        case.body = body | {key: case.body[key] for key in kept}


def follow_twins(fields):
    """A twin overrides its field, so the field is made to say the same, as the daemon's do."""

    def readable(text):
        return base64.b64decode(text, validate=True).decode(errors="replace")

    for key, twin in list(fields.items()):
        if str(key).endswith("_base64") and twin is not None:
            with contextlib.suppress(TypeError, ValueError):
                plain = list(map(readable, twin)) if isinstance(twin, list) else readable(twin)
                fields[key.removesuffix("_base64")] = plain


def bound(case, fields):
    for key, (most, most_allowed) in CEILINGS.items():
        if type(fields.get(key)) is int and most < fields[key] <= most_allowed:
            fields[key] = most
    # Each of these would start Chromium or a display.
    if fields.get("kind") in ("browser", "desktop"):
        fields["kind"] = "code"
    if fields.get("type") == "page" and isinstance(fields.get("serve"), str):
        fields["serve"] = ""
    if fields.get("verb") == "watch" and fields.get("path") and isinstance(fields["path"], str):
        fields["path"] = "/missing"
        fields.pop("path_base64", None)
    waits = str((case.query or {}).get("wait_for_approval")).lower() in ("true", "1", "")
    if waits and fields.get("type") == "call":
        case.query["wait_for_approval"] = "false"


def avoid_outages(case):
    """An unreachable registry and a probe that never passes rightly give a 503."""
    places = [(fields, "image") for fields in objects_in(case.body)]
    if case.path in ("/v1/templates", "/v1/template-builds") and isinstance(case.body, dict):
        places += [(case.body, "source"), (case.body, "from")]
    for fields, key in places:
        name = fields.get(key)
        if isinstance(name, str) and "/" in name and not name.startswith(PLAN["registry"]):
            fields[key] = f"{PLAN['registry']}/{name}"
    if isinstance(case.body, dict) and isinstance(case.body.get("ready"), list):
        case.body["ready"] = [
            "file:/" if isinstance(probe, str) and ":" in probe else probe
            for probe in case.body["ready"]
        ]


def is_endless(case):
    query = case.query or {}
    waits = case.path.endswith("/events") or "wait" in query or "follow" in query
    if not waits or not case.path.startswith("/v1/operations/"):
        return False
    record = ask("GET", f"/v1/operations/{case.path_parameters['id']}")
    return isinstance(record, dict) and record.get("state") in UNFINISHED


@schemathesis.hook
def before_call(_context, case, **_options):
    route = case.operation.label
    calls[route] += 1
    if case.meta and case.meta.phase.name.value == "stateful":
        # Hypothesis gives up once the same steps lead to different places.
        chance.seed(repr([PLAN["seed"], route, case.query, case.body]))
    if case.meta and PLAN["samples"].get(route) and chance.random() < 0.75:
        ground(case, PLAN["samples"][route])
    for fields in objects_in(case.body):
        follow_twins(fields)
        bound(case, fields)
    avoid_outages(case)
    # Schemathesis also takes ids from the replies that it has seen.
    named = urllib.parse.unquote(str((case.path_parameters or {}).get("id")))
    if (route in PLAN["destroying"] or case.method == "DELETE") and named in PLAN["kept"]:
        case.query = {"refuse": "this"}
    if is_endless(case):
        case.path_parameters["id"] = PLAN["finished"]
    if route == "POST /v1/login" and calls[route] > MOST_SIGN_INS:
        case.query = {"tenant": "no such name"}


@schemathesis.hook
def after_call(_context, case, response):
    route = f"{response.request.method} {case.path}"
    phase = case.meta.phase.name.value if case.meta else "samples"
    with open(PLAN["log"], "a") as log:
        print(json.dumps([route, phase, response.status_code]), file=log)
    if response.status_code != 200:
        return
    if route in ("POST /v1/environments", "POST /v1/environments/{id}/fork"):
        if (made := response.json()["environment_id"]) not in PLAN["kept"]:
            environments.append(made)
        if len(environments) > MOST_ENVIRONMENTS:
            ask("DELETE", f"/v1/environments/{environments.popleft()}?discard=true")
    elif route == "POST /v1/tenants/{id}/stop":
        ask("POST", f"/v1/tenants/{response.json()['tenant']}/resume")
