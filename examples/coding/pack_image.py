#!/usr/bin/env python3
"""Stands in for a team's image: packs programs of this machine as `docker save` would.

Usage: pack_image.py FILE PROGRAM...

The image has the Debian packages that the programs come from, and all that those depend on.
"""

import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

LEFT_OUT = re.compile(r"/usr/share/(doc|man|locale|icons)/|/usr/include/|/(proc|sys|dev|run)\b")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def dpkg(*words: str) -> list[str]:
    return subprocess.run(
        ["dpkg-query", *words], capture_output=True, text=True, check=False
    ).stdout.splitlines()


def with_dependencies(wanted: set[str]) -> set[str]:
    fields = "${db:Status-Status}|${Package}|${Provides}\t${Depends},${Pre-Depends}\n"
    needs: dict[str, str] = {}
    provider: dict[str, str] = {}
    for line in dpkg("--show", f"--showformat={fields}"):
        head, depends = line.split("\t")
        status, name, provides = head.split("|")
        if status == "installed":
            needs[name] = depends
            provider |= {word: name for word in names_in(provides, ",") if word not in needs}
            provider[name] = name
    found: set[str] = set()
    while wanted:
        found.add(name := wanted.pop())
        for choices in needs[name].split(","):
            present = [provider[one] for one in names_in(choices, "|") if one in provider]
            wanted |= set(present[:1]) - found
    return found


def names_in(text: str, separator: str) -> list[str]:
    return [re.split(r"[ :]", one.strip())[0] for one in text.split(separator) if one.strip()]


def files_of(programs: list[str]) -> list[Path]:
    packages = {"libc6", "libstdc++6", "dash", "coreutils", "sed"}
    paths = [Path(name) for name in ("/bin", "/sbin", "/lib", "/lib64")]
    for program in programs:
        found = shutil.which(program, path="/usr/local/bin:/usr/bin")
        link = Path(found or sys.exit(f"{program} is in neither /usr/bin nor /usr/local/bin"))
        owners = dpkg("--search", str(link.resolve()))
        packages |= {line.split(":")[0] for line in owners}
        paths += [link, link.resolve()]
        if program == "npm":  # it may have updated itself
            paths += link.resolve().parent.parent.rglob("*")
    listed = dpkg("--listfiles", *with_dependencies(packages))
    paths += [Path(line) for line in listed if line.startswith("/") and not LEFT_OUT.match(line)]
    real = {path.parent.resolve() / path.name for path in paths if path.name}
    return sorted(path for path in real if path.is_symlink() or os.access(path, os.R_OK))


def add_json(archive: tarfile.TarFile, name: str, value: object) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(data := json.dumps(value).encode())
    archive.addfile(member, io.BytesIO(data))


def main() -> None:
    target, *programs = sys.argv[1:]
    names = b"\0".join(os.fsencode(path)[1:] for path in files_of(programs))
    with tempfile.NamedTemporaryFile() as layer, tarfile.open(target, "w") as archive:
        pack = ["tar", "-C", "/", "--no-recursion", "--null", "-T", "-", "-cf", layer.name]
        subprocess.run(pack, input=names, check=True)
        with open(layer.name, "rb") as packed:
            digest = hashlib.file_digest(packed, "sha256").hexdigest()
        settings = {
            "os": "linux",
            "architecture": ARCHITECTURES[platform.machine()],
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        add_json(archive, "config.json", settings)
        add_json(archive, "manifest.json", [{"Config": "config.json", "Layers": ["layer.tar"]}])
        archive.add(layer.name, "layer.tar")


if __name__ == "__main__":
    main()
