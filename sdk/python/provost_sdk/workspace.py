"""A local folder as a workspace. The owner names it, and everybody else sends it."""

import hashlib
import os
import stat
import tarfile
import tempfile
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from io import BufferedRandom
from pathlib import Path
from typing import IO, Any

from .address import own_paths
from .connection import Connection, Request, path_of
from .errors import NotFoundError, invalid
from .globs import matcher

_BLOCK = 2**18


async def prepare_spec(connection: Connection, given: Mapping[str, Any]) -> dict[str, Any]:
    """The spec, with what the CLI would add to it."""
    spec = dict(given)
    is_owner = connection.address.is_owner
    if is_owner and not spec.get("image") and not spec.get("snapshot_id"):
        folders = [folder for folder in os.get_exec_path() if folder.startswith("/")]
        spec.setdefault("tool_path", list(dict.fromkeys(folders)))
    named = spec.get("workspace")
    if not named or (isinstance(named, str) and named.startswith(("image:", "upload:"))):
        return spec
    folder = Path(named).resolve()
    hide = spec.pop("hide", [])
    if isinstance(hide, str):
        raise invalid("`hide` must be a list of patterns")
    for top in (folder, Path(named).absolute()):
        hide = [p.removeprefix(str(top)) if p.startswith(f"{top}/") else p for p in hide]
    # No copy can be written in place, so the daemon refuses `write` from others.
    if is_owner or spec.get("write"):
        return spec | {"workspace": str(folder), "hide": hide}
    return spec | {"workspace": await _upload(connection, folder, hide)}


async def _upload(connection: Connection, folder: Path, hide: list[str]) -> str:
    state, config = (path.resolve() for path in own_paths(connection.address.home))
    if not folder.is_dir():
        raise invalid(f"the workspace {folder} is no folder")
    if Path.home().resolve().is_relative_to(folder) or folder.is_relative_to(state):
        raise invalid(f"{folder} holds your home or is Provost's own; choose a project's folder")
    is_hidden = matcher(hide)

    def is_left_out(name: str) -> bool:
        path = folder / name
        # Such a .git only points to a repository elsewhere on this machine.
        return is_hidden(name) or path in (state, config) or (name == ".git" and path.is_file())

    with tempfile.TemporaryFile() as archive:
        digest = await connection.wire.offload(lambda: _pack(folder, is_left_out, archive))
        try:
            upload = await connection.get(path_of("uploads", digest))
        except NotFoundError:
            request = Request("POST", "/v1/uploads", content=lambda: _compressed(archive))
            request.is_idempotent = True
            upload = await connection.json(request)
    return str(upload["workspace"])


def _compressed(archive: IO[bytes]) -> Iterator[bytes]:
    archive.seek(0)
    gzip = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=zlib.MAX_WBITS + 16)
    while block := archive.read(_BLOCK):
        if compressed := gzip.compress(block):
            yield compressed
    yield gzip.flush()


def _pack(folder: Path, is_left_out: Callable[[str], bool], archive: BufferedRandom) -> str:
    """The same files give the same bytes. Returns their digest."""
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        waiting = sorted(os.listdir(folder), reverse=True)
        while waiting:
            name = waiting.pop()
            try:
                below = [] if is_left_out(name) else _add(tar, folder / name, name)
            except (PermissionError, FileNotFoundError) as error:
                warnings.warn(f"left out of the upload: {name}: {error.strerror}", stacklevel=1)
            else:
                waiting += [f"{name}/{child}" for child in sorted(below, reverse=True)]
    archive.seek(0)
    return f"sha256:{hashlib.file_digest(archive, 'sha256').hexdigest()}"


def _add(tar: tarfile.TarFile, path: Path, name: str) -> list[str]:
    """Returns the names in it, if it is a folder."""
    status = path.lstat()
    entry = tarfile.TarInfo(name)
    entry.mode = status.st_mode & 0o777
    if stat.S_ISDIR(status.st_mode):
        entry.type = tarfile.DIRTYPE
        tar.addfile(entry)
        return os.listdir(path)
    if stat.S_ISLNK(status.st_mode):
        entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)
        tar.addfile(entry)
    elif stat.S_ISREG(status.st_mode):
        entry.size, entry.mtime = status.st_size, int(status.st_mtime)
        with path.open("rb") as file:
            tar.addfile(entry, file)
    else:
        warnings.warn(f"left out of the upload: {name}: a special file", stacklevel=1)
    return []
