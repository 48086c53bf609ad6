"""A real npm registry, with no uplink. Anybody may publish to it."""

import base64
import contextlib
import hashlib
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path
from urllib.parse import quote

from mocks import package_files

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "provost"
PROGRAM = CACHE / "verdaccio/node_modules/verdaccio/bin/verdaccio"


class Verdaccio(contextlib.AbstractContextManager):
    def __init__(self, folder):
        assert PROGRAM.exists(), f"{PROGRAM} is missing; `scripts/test e2e` fetches it"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        config = {
            "storage": str(folder / "storage"),
            "auth": {"htpasswd": {"file": str(folder / "users")}},
            "packages": {"**": {"access": "$all", "publish": "$all"}},
            "web": {"enable": False},
            "log": {"type": "stdout", "level": "fatal"},
        }
        (folder / "verdaccio.json").write_text(json.dumps(config))
        flags = ["--config", folder / "verdaccio.json", "--listen", f"127.0.0.1:{self.port}"]
        self.process = subprocess.Popen([shutil.which("node"), PROGRAM, *flags])
        while not self.listens():
            assert self.process.poll() is None
            time.sleep(0.05)

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def ask(self, name, document=None):
        body = json.dumps(document).encode() if document else None
        request = urllib.request.Request(
            self.url + quote(name, "@"),
            body,
            {"Content-Type": "application/json"},
            method="PUT" if body else "GET",
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    def publish(self, name, files=None, **fields):
        manifest = {"name": name, "version": "1.0.0", **fields}
        content = package_files.npm_tarball(manifest, files)
        file = f"{name}-1.0.0.tgz"
        dist = {
            "tarball": f"{self.url}{name}/-/{file}",
            "shasum": hashlib.sha1(content).hexdigest(),
        }
        dist["integrity"] = package_files.integrity_of(content)
        attachment = {"data": base64.b64encode(content).decode(), "length": len(content)}
        document = {
            "name": name,
            "dist-tags": {"latest": "1.0.0"},
            "_attachments": {file: attachment},
        }
        self.ask(name, document | {"versions": {"1.0.0": manifest | {"dist": dist}}})
