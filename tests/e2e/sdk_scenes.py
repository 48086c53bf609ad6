"""What the tests of the SDKs and their adapters set up alike."""

import os
import shutil

from driver import CACHE, SYSTEM_PATH
from mocks.shop import Shop
from snippets import ROOT

SCRIPTS = ROOT / "tests/e2e/sdk"
PYTHON_README = "sdk/python/README.md"
FRAMEWORKS = CACHE / "agent-frameworks"
OPENHANDS = CACHE / "openhands"

# Nothing that a framework does may leave the machine.
OFFLINE = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_OFFLINE": "1",
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "OPENHANDS_SUPPRESS_BANNER": "1",
}
DENY_SHRED = {"id": "no-shred", "match": {"command": "*shred*"}, "effect": "deny"}
ASK_DEPLOY = {"id": "review", "match": {"command": "*deploy*"}, "effect": "ask"}
ASK_NETWORK = {"id": "network", "match": {"network": "open"}, "effect": "ask"}

PROXY_GAVE_UP = b"HTTP/1.1 504 Gateway Timeout\r\nContent-Length: 4\r\n\r\nlate"
# Without Retry-After, it is not tried again.
STOPPING = b'HTTP/1.1 503 Unavailable\r\nConnection: close\r\n\r\n{"detail": "it is stopping"}'
MORE_THAN_AN_EVENT = 360_000
# Each line is an event of its own, or nearly, and the last letter takes two bytes.
COUNTING = "echo >>runs; for n in $(seq 60); do echo $n é; echo $n >&2; sleep 0.005; done"
COUNTED = {
    "stdout": "".join(f"{n} é\n" for n in range(1, 61)),
    "stderr": "".join(f"{n}\n" for n in range(1, 61)),
}

HIDE = [".env", "/top.txt", "*.l?g", "out/**", "a/**/k[0-4]", "[!a-z]x", "cache/", r"st\*r", "[]]y"]
NAMES = [".env", "a/.env", ".envrc", "top.txt", "a/top.txt", "x.log", "a/b/x.lag", "x.logs"]
NAMES += ["out/o", "a/out/o", "a/k1", "a/b/c/k4", "a/k5", "1x", "ax", "a/cache/c", "st*r", "stir"]
NAMES += ["]y", "é x.txt", "long/" * 30 + "name", os.fsdecode(b"latin\xe9")]
LISTING = "find . -type f,l -printf '%p %y %m %l %s\\n' | LC_ALL=C sort | base64"


def with_cli(user):
    """The variables of a program that finds `provost` on its PATH."""
    return {"PATH": f"{user.programs}:{SYSTEM_PATH}"}


def set_the_scene(user, mocks):
    """The bundled bug as the workspace, a shop, and rules that deny and ask. Returns the shop."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "examples/calendar", user.workspace, dirs_exist_ok=True, ignore=ignore)
    user.repository({".gitignore": "__pycache__/\n"})
    shop = Shop(mocks)
    policy = [DENY_SHRED, ASK_DEPLOY, ASK_NETWORK]
    mocks.configure(user, capabilities=shop.capabilities(), policy=policy)
    return shop


def store_secret(user):
    """Returns a command that writes its value to the file `key`."""
    value = "a-value-that-is-masked"
    user.output("secret", "set", "KEY", "--host", "api.test", input=value.encode())
    return f"echo {value[::-1]} | rev >key"


def awkward_folder(user):
    """Fills the workspace, and returns the LISTING of what the daemon shows of it under HIDE."""
    for name in NAMES:
        user.write(name, "content")
    user.write("run.sh", os.urandom(300_001), 0o755)
    (user.workspace / "link").symlink_to("/nowhere" * 20)
    listing = user.sh(LISTING, *(f"--hide={pattern}" for pattern in HIDE)).stdout.decode()
    assert listing != user.sh(LISTING).stdout.decode()
    return listing


def repository_of_sdks(user):
    """A repository with the SDKs as they are now, committed or not."""
    folder = user.make_folder("checkout")
    shutil.copytree(ROOT / "sdk", folder / "sdk", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("package.json", ".gitignore", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    for words in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message", "SDKs"]):
        user.git(*words, cwd=folder)
    return folder


def install_with_pip(user, snippet, packages=FRAMEWORKS):
    """Runs it in a new venv, which has no index and sees these packages. Returns its Python."""
    venv = user.folder / "venv"
    user.host([packages / "bin/python", "-m", "venv", "--without-pip", venv]).check_returncode()
    (own,), (shared,) = (folder.glob("lib/*/site-packages") for folder in (venv, packages))
    (own / "shared.pth").write_text(f"{shared}\n")
    user.write(venv / "bin/pip", '#!/bin/sh\nexec python -m pip "$@" --no-build-isolation\n', 0o755)
    checkout = repository_of_sdks(user)
    variables = {"PATH": f"{venv}/bin:{SYSTEM_PATH}", "REPOSITORY_URL": checkout.as_uri()}
    variables |= {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
    snippet.check(user.host(["sh", "-ec", snippet.code], cwd=checkout, env=variables))
    shutil.rmtree(checkout)
    return venv / "bin/python"
