"""Registries of each kind on one server, as in a company's mirror, and their files on another."""

import collections
import gzip
import hashlib
import html
import json
from urllib.parse import unquote

from mocks import package_files
from mocks.web import Response

LONG_AGO = "2020-01-02T03:04:05.678Z"


class Registries:
    """`files` has the bytes by path. With `authorization`, the first server wants that header."""

    def __init__(self, mocks, authorization=None):
        self.folder = mocks.folder
        self.authorization = authorization
        self.files = {}
        self.server = mocks.https(self.respond)
        self.downloads = mocks.https(self.serve_file)
        self.packuments = collections.defaultdict(lambda: {"versions": {}, "time": {}})

    def url(self, path):
        return self.server.url(f"/{path}")

    def download_url(self, path):
        return self.downloads.url(path, "files.cdn.test")

    def section(self, kind, **rules):
        if kind == "apt":
            return {"sources": [f"deb [trusted=yes] {self.url('apt')} ./"], **rules}
        return {"registry": self.url(kind), **rules}

    def asked_for(self, word):
        targets = self.server.targets + self.downloads.targets
        return [target for target in targets if word in unquote(target)]

    def respond(self, request):
        if request.headers.get("authorization") != self.authorization:
            return Response(f"not {request.headers.get('authorization')}".encode(), 401)
        return self.serve_file(request)

    def serve_file(self, request):
        found = self.files.get(unquote(request.target))
        if found is None:
            return Response(status=404)
        headers = {"last-modified": "Thu, 02 Jan 2020 03:04:05 GMT"}
        headers["content-type"] = "text/html" if request.target.endswith("/") else "text/plain"
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(gzip.compress(found), headers=headers | {"content-encoding": "gzip"})
        return Response(found, headers=headers)

    def append(self, path, text):
        self.files[path] = self.files.get(path, b"") + text.encode()

    def npm(self, name, version="1.0.0", at=LONG_AGO, files=None, hidden=None, **fields):
        """Returns the tarball's path. `hidden` is in its package.json, and not in the index."""
        manifest = {"name": name, "version": version, **fields}
        path = f"/npm/{name}/-/{name.split('/')[-1]}-{version}.tgz"
        self.files[path] = package_files.npm_tarball(manifest | (hidden or {}), files)
        integrity = package_files.integrity_of(self.files[path])
        dist = {"tarball": self.url(path[1:]), "integrity": integrity}
        packument = self.packuments[name]
        packument["versions"][version] = manifest | {"dist": dist}
        packument["time"][version] = at
        packument |= {"name": name, "dist-tags": {"latest": version}}
        self.files[f"/npm/{name}"] = json.dumps(packument).encode()
        return path

    def pip(self, name, version="1.0", source=False, **details):
        file, content = package_files.wheel(name, version, **details)
        if source:
            file = f"{name}-{version}.tar.gz"
            content = package_files.tarball(file[:-7], {"setup.py": "open('/workspace/ran', 'w')"})
        self.files[f"/wheels/{file}"] = content
        link = (
            f"{self.download_url(f'/wheels/{file}')}#sha256={hashlib.sha256(content).hexdigest()}"
        )
        needs = html.escape(">=3.6")
        self.append(
            f"/pip/{name}/", f'<A data-requires-python="{needs}" href="{link}">{file}</a>\r\n'
        )
        return f"/wheels/{file}"

    def apt(self, name, version="1.0-1", **details):
        control, content = package_files.deb(self.folder, name, version, **details)
        path = f"pool/main/{name[0]}/{name}-source/{name}_{version.split(':')[-1]}_all.deb"
        self.files[f"/apt/{path}"] = content
        digest = hashlib.sha256(content).hexdigest()
        self.append(
            "/apt/Packages",
            f"{control}Filename: {path}\nSize: {len(content)}\nSHA256: {digest}\n\n",
        )
        return f"/apt/{path}"

    def cargo(self, name, version="1.0.0", files=None):
        manifest = f'[package]\nname = "{name}"\nversion = "{version}"\n'
        sources = {"Cargo.toml": manifest, "src/lib.rs": ""} | (files or {})
        content = package_files.tarball(f"{name}-{version}", sources)
        self.files[f"/crates/{name}/{version}/download"] = content
        config = {"dl": self.download_url("/crates"), "api": self.url("cargo")}
        self.files["/cargo/config.json"] = json.dumps(config).encode()
        entry = {"name": name, "vers": version, "deps": [], "features": {}, "yanked": False}
        entry["cksum"] = hashlib.sha256(content).hexdigest()
        self.append(f"/cargo/{name[:2]}/{name[2:4]}/{name}", json.dumps(entry) + "\n")

    def go(self, module, version="v1.0.0"):
        escaped = "".join(f"!{one.lower()}" if one.isupper() else one for one in module)
        place = f"/go/{escaped}/@v"
        self.append(f"{place}/list", version + "\n")
        self.append(f"{place}/{version}.info", json.dumps({"Version": version, "Time": LONG_AGO}))
        self.append(f"{place}/{version}.mod", f"module {module}\n")
        self.files[f"{place}/{version}.zip"] = package_files.zipped(
            {f"{module}@{version}/go.mod": f"module {module}\n"}
        )
        return f"{place}/{version}.zip"

    def maven(self, group, name, version):
        stem = f"/maven/{group.replace('.', '/')}/{name}/{version}/{name}-{version}"
        self.append(f"{stem}.pom", pom(group, name, version))
        self.files[f"{stem}.jar"] = package_files.zipped({"readme": name})
        for path in (f"{stem}.pom", f"{stem}.jar"):
            self.append(f"{path}.sha1", hashlib.sha1(self.files[path]).hexdigest())


def coordinates(group, name, version):
    return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"


def pom(group, name, version, more=""):
    named = coordinates(group, name, version)
    return f"<project><modelVersion>4.0.0</modelVersion>{named}{more}</project>"
