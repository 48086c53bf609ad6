"""Small, inert packages of each kind."""

import base64
import gzip
import hashlib
import io
import json
import subprocess
import zipfile

from mocks.images import file, tar


def tarball(top, files):
    return gzip.compress(
        tar(*(file(f"{top}/{name}", text) for name, text in files.items())), mtime=0
    )


def zipped(files):
    made = io.BytesIO()
    with zipfile.ZipFile(made, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return made.getvalue()


def integrity_of(content):
    return "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()


def npm_tarball(manifest, files=None):
    """It exports its name and version."""
    code = f"module.exports = '{manifest['name']}@{manifest['version']}'"
    return tarball(
        "package", {"package.json": json.dumps(manifest), "index.js": code} | (files or {})
    )


def wheel(name, version, requires=(), files=None):
    module = name.replace("-", "_")
    record = f"{module}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    content = {
        f"{module}.py": f"print('{name}@{version}')\n",
        f"{record}/METADATA": metadata + "".join(f"Requires-Dist: {one}\n" for one in requires),
        f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{record}/RECORD": "",
    }
    return f"{module}-{version}-py3-none-any.whl", zipped(content | (files or {}))


def deb(folder, name, version, depends=None, script=None):
    """Its control file and its bytes. It installs a program of its name."""
    place = folder / f"{name}-{version}"
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: test\n"
    control += (f"Depends: {depends}\n" if depends else "") + "Description: test\n"
    files = {"DEBIAN/control": control, f"usr/bin/{name}": f"#!/bin/sh\necho {name}@{version}\n"}
    for path, text in (files | ({"DEBIAN/postinst": script} if script else {})).items():
        (place / path).parent.mkdir(parents=True, exist_ok=True)
        (place / path).write_text(text)
        (place / path).chmod(0o755)
    build = ["dpkg-deb", "--root-owner-group", "--build", place, f"{place}.deb"]
    subprocess.run(build, check=True, capture_output=True)
    return control, place.with_name(f"{place.name}.deb").read_bytes()
