"""What the tests of an E2B sandbox's network and secrets share."""

import json
import types

from mocks.web import Response
from visitor import Probe


def grant(cloud, network=None, more=(), sections=None, **granted):
    """Grants that to every caller."""
    rules = [{"id": "granted", "match": {}, "grant": granted}] if granted else []
    cloud.configure(network=network, policy=[*rules, *more], **(sections or {}))


def inside(cloud, sandbox):
    """A command that runs in the sandbox, and does what the test tells it."""
    options = {"env": {"PROVOST_TOKEN": cloud.key}}
    return Probe(types.SimpleNamespace(user=cloud.provost, id=sandbox.sandbox_id, options=options))


def reached(cloud, sandbox, server, names=("api.test", "other.test", "a.cdn.test")):
    with inside(cloud, sandbox) as box:
        return [name for name in names if box.reaches(server.url(name=name))]


def setting(headers, host="api.test", **more):
    """The `network` that has these headers added."""
    return {"rules": {host: [{"transform": {"headers": headers}}]}, **more}


def echo_headers(request):
    return Response(json.dumps(request.headers).encode())
