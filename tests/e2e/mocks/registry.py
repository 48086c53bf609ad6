"""Registries for tests: the real docker-registry with a token service, and a scripted one."""

import base64
import contextlib
import json
import os
import re
import socket
import subprocess
import time
from urllib.parse import parse_qs, urlsplit

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from driver import CACHE, content_hash
from mocks.services import basic, running, unused_port
from mocks.web import Response

PROGRAM = CACHE / "registry/usr/bin/docker-registry"


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def skopeo_copy(source, destination, *flags):
    command = ["skopeo", "--insecure-policy", "copy", "--quiet", *flags, source, destination]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr


def is_listening(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def serve_registry(mocks, port, http=None, **sections):
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(mocks.folder / "registry")}},
        "http": {"addr": f"127.0.0.1:{port}", **(http or {})},
    }
    (mocks.folder / "registry.yml").write_text(json.dumps(config | sections))
    command = [PROGRAM, "serve", mocks.folder / "registry.yml"]
    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    mocks.enter_context(running(command, lambda: is_listening(port), **quiet))


class OpenRegistry:
    """The real one over plain HTTP, where anybody may do everything."""

    def __init__(self, mocks):
        self.layout = mocks.folder / "layout"
        port = unused_port()
        self.host = f"127.0.0.1:{port}"
        self.settings = {self.host: {"plain_http": True}}
        serve_registry(mocks, port)

    def push(self, image, name):
        """Returns the reference to it."""
        return self.push_layout(f"{image.write(self.layout)}:latest", name)

    def push_layout(self, layout, name):
        skopeo_copy(f"oci:{layout}", f"docker://{self.host}/{name}", "--dest-tls-verify=false")
        return f"{self.host}/{name}"


class RealRegistry:
    """Over TLS as api.test. The user `ci` may do everything, and anybody may pull from public/."""

    def __init__(self, mocks, password):
        self.password = password
        self.signer = mocks.authority.issue(["auth.test"])
        self.tokens = mocks.http(self.issue_token)
        self.port = unused_port()
        self.host = f"api.test:{self.port}"
        tls = {"certificate": str(mocks.certificate.file), "key": str(mocks.certificate.key_file)}
        token = {
            "realm": self.tokens.url("/token", "127.0.0.1"),
            "service": "the registry",
            "issuer": "auth.test",
            "rootcertbundle": str(mocks.authority.file),
        }
        serve_registry(mocks, self.port, {"tls": tls}, auth={"token": token})

    def issue_token(self, request):
        login = request.headers.get("authorization")
        if login not in (None, basic("ci", self.password)):
            return Response(status=401)
        query = parse_qs(urlsplit(request.target).query)
        scopes = [scope.split(":") for scope in query.get("scope", [])]
        access = [
            {"type": kind, "name": name, "actions": actions.split(",") if login else ["pull"]}
            for kind, name, actions in scopes
            if login or name.startswith("public/")
        ]
        now = int(time.time())
        claims = {"iss": "auth.test", "aud": query["service"][0], "nbf": now, "exp": now + 300}
        head = {"typ": "JWT", "alg": "ES256", "x5c": [base64.b64encode(self.signer.der).decode()]}
        parts = [head, claims | {"jti": os.urandom(8).hex(), "access": access}]
        signed = ".".join(base64url(json.dumps(part).encode()) for part in parts)
        key = load_pem_private_key(self.signer.key_file.read_bytes(), None)
        numbers = decode_dss_signature(key.sign(signed.encode(), ec.ECDSA(hashes.SHA256())))
        signature = base64url(b"".join(number.to_bytes(32) for number in numbers))
        return Response(json.dumps({"token": f"{signed}.{signature}"}).encode())

    def push(self, layout, name, *flags):
        """Returns the reference to it."""
        login = ["--dest-tls-verify=false", "--dest-creds", f"ci:{self.password}"]
        skopeo_copy(f"oci:{layout}", f"docker://127.0.0.1:{self.port}/{name}", *login, *flags)
        return f"{self.host}/{name}"


class ScriptedRegistry:
    """Serves what was put in. `intercept` may answer a request first."""

    def __init__(self, start, name="127.0.0.1"):
        self.blobs = {}
        self.tags = {}
        self.intercept = lambda _request: None
        self.server = start(lambda request: self.intercept(request) or self.answer(request))
        self.host = self.server.at(name)

    def put(self, image, tag="latest"):
        self.blobs |= image.blobs()
        return self.put_manifest(image.manifest, tag)

    def put_manifest(self, manifest, tag):
        self.tags[tag] = content_hash(manifest)
        self.blobs[self.tags[tag]] = manifest
        return f"{self.host}/app:{tag}"

    def answer(self, request):
        name = re.split("[/?]", request.target)[4]
        digest = self.tags.get(name, name)
        if digest not in self.blobs:
            return Response(status=404)
        return Response(self.blobs[digest], headers={"docker-content-digest": digest})

    def downloads_of(self, layer):
        return self.server.targets.count(f"/v2/app/blobs/{content_hash(layer.blob)}")
