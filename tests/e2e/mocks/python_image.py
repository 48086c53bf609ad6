"""Layers that hold this machine's own Python, and its Jupyter kernel."""

import json
import subprocess
from pathlib import Path

from mocks.images import file, layer

SURVEY = """
import json, os, sys, ctypes, uuid, sqlite3, ipykernel.kernelapp, ipykernel_launcher
places = [getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
          for name, module in list(sys.modules.items()) if "." not in name]
print(json.dumps({
    "standard": os.path.dirname(os.__file__),
    "packages": [path for paths in places for path in paths if "dist-packages" in str(path)],
    "libraries": [line.split()[-1] for line in open("/proc/self/maps") if ".so" in line],
}))
"""
UNUSED = ("/test/", "/tests/", "/config-", "/third_party/", "/_vendored/", "/lexers/__pycache__/")


def files_below(paths):
    found = {one for path in map(Path, paths) for one in (path, *path.rglob("*")) if one.is_file()}
    wanted = sorted(one for one in found if not any(part in str(one) for part in UNUSED))
    return [
        file(str(one)[1:], one.read_bytes(), 0o755, mtime=int(one.stat().st_mtime))
        for one in wanted
    ]


def python_layers():
    """The interpreter with its standard library, and ipykernel with all that it imports."""
    survey = json.loads(subprocess.check_output(["/usr/bin/python3", "-I", "-c", SURVEY]))
    linked = subprocess.check_output(["ldd", "/usr/bin/python3", *set(survey["libraries"])]).split()
    libraries = [word.decode() for word in linked if word[:1] == b"/" and word[-1:] != b":"]
    python = files_below(["/usr/bin/python3", survey["standard"], *libraries])
    return layer(*python), layer(*files_below(survey["packages"]))
