"""What the tests of commands and files in E2B sandboxes share."""

import http.client
import json
import struct

from mocks import images

LOGIN_SHELL = 'PATH=/bin; for f in /etc/profile.d/*.sh; do . "$f"; done\n'


def image_sandbox(cloud, sdk, **settings):
    """Busybox with the users root and app, and a login shell that sets PATH as Debian's does."""
    shell = images.layer(
        images.file("bin/bash", '#!/bin/sh\nexec /bin/sh "$@"\n', 0o755),
        images.file("etc/profile", LOGIN_SHELL),
        images.folder("etc/profile.d"),
    )
    layout = images.busybox_image(shell, **settings).write(cloud.provost.folder / "layout")
    cloud.provost.output("template", "import", "busy", layout)
    return sdk.Sandbox.create("busy")


def operations(cloud, state=None):
    listed = cloud.provost.json("op", "list")
    return [one for one in listed if state in (None, one["state"])]


def envelope(message):
    text = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(text)) + text


def begin(cloud, sandbox, method, path, body=b"", **headers):
    """A request as the SDKs would send it, for what they have no method for."""
    connection = http.client.HTTPConnection(cloud.listen)
    own = {"E2b-Sandbox-Id": sandbox.sandbox_id, "X-Access-Token": sandbox._envd_access_token}
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path, body, own | named)
    return connection


def unary(cloud, sandbox, method, message, **headers):
    reply = begin(
        cloud, sandbox, "POST", "/" + method, json.dumps(message), **headers
    ).getresponse()
    return reply.status, json.load(reply)


def messages(connection):
    reply = connection.getresponse()
    while head := reply.read(5):
        yield json.loads(reply.read(struct.unpack(">BI", head)[1]))
