"""OCI images for tests: layers from a few entries, a busybox system, and the distribution's own."""

import functools
import gzip
import io
import json
import platform
import shutil
import subprocess
import tarfile
from dataclasses import dataclass

from driver import CACHE, content_hash

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def entry(name, kind, content=b"", **fields):
    """`fields` are those of tarfile.TarInfo, such as mode, uid and linkname."""
    info = tarfile.TarInfo(name)
    info.type, info.size = kind, len(content)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, content


def file(name, content="", mode=0o644, **fields):
    content = content if isinstance(content, bytes) else content.encode()
    return entry(name, tarfile.REGTYPE, content, mode=mode, **fields)


def folder(name, mode=0o755, **fields):
    return entry(name, tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name, target):
    return entry(name, tarfile.SYMTYPE, linkname=target, mode=0o777)


def hard_link(name, target):
    return entry(name, tarfile.LNKTYPE, linkname=target)


def tar(*entries):
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return plain.getvalue()


@dataclass
class Layer:
    blob: bytes
    diff_id: str
    media_type: str = "application/vnd.oci.image.layer.v1.tar+gzip"


def layer(*entries):
    """The entries go in as they are, in this order, however unsafe."""
    plain = tar(*entries)
    return Layer(gzip.compress(plain, 1, mtime=0), content_hash(plain))


def descriptor(media_type, blob, **more):
    return {"mediaType": media_type, "digest": content_hash(blob), "size": len(blob), **more}


class Image:
    """`settings` are the image's configuration: Env, User, WorkingDir."""

    def __init__(self, *layers, architecture=ARCHITECTURE, **settings):
        self.layers = layers
        self.platform = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [one.diff_id for one in layers]}
        config = {**self.platform, "config": {"Env": [PATH], **settings}, "rootfs": rootfs}
        self.config = json.dumps(config).encode()
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": descriptor("application/vnd.oci.image.config.v1+json", self.config),
            "layers": [descriptor(one.media_type, one.blob) for one in layers],
        }
        self.manifest = json.dumps(manifest).encode()
        self.digest = content_hash(self.manifest)

    def blobs(self):
        blobs = [self.manifest, self.config, *(one.blob for one in self.layers)]
        return {content_hash(blob): blob for blob in blobs}

    def write(self, path, tag="latest"):
        """Adds it to the layout folder, or moves the tag to it. Returns the folder as a string."""
        (path / "blobs/sha256").mkdir(parents=True, exist_ok=True)
        for digest, blob in self.blobs().items():
            (path / "blobs" / digest.replace(":", "/")).write_bytes(blob)
        (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
        index = path / "index.json"
        listed = json.loads(index.read_text())["manifests"] if index.exists() else []
        name = {"org.opencontainers.image.ref.name": tag}
        listed = [one for one in listed if one["annotations"] != name]
        listed.append(descriptor(MANIFEST_TYPE, self.manifest, annotations=name))
        index.write_text(json.dumps({"schemaVersion": 2, "manifests": listed}))
        return str(path)


@functools.cache
def busybox_layer():
    program = shutil.which("busybox")
    applets = subprocess.check_output([program, "--list"], text=True).split()
    with open(program, "rb") as binary:
        return layer(
            *map(folder, ["bin", "etc", "home"]),
            folder("root", 0o700),
            folder("home/app", uid=1000, gid=1000),
            folder("tmp", 0o1777),
            file("bin/busybox", binary.read(), 0o755),
            *(symlink(f"bin/{name}", "busybox") for name in applets if name != "busybox"),
            file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"),
            file("etc/group", "root:x:0:\napp:x:1000:\n"),
            file("etc/os-release", 'ID=busybox\nVERSION_ID=1\nPRETTY_NAME="BusyBox 1"\n'),
        )


def busybox_image(*layers, **settings):
    """A shell, the usual tools, and the users root and app (1000), under these layers."""
    return Image(busybox_layer(), *layers, **settings)


def debian_image(*layers, **settings):
    """The smallest system of this machine's distribution, as scripts/test has made it."""
    made = CACHE / "debian"
    base = Layer((made / "layer.tar.gz").read_bytes(), (made / "diff_id").read_text().strip())
    return Image(base, *layers, **settings)
