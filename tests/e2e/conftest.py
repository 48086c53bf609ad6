"""Fixtures for tests that drive the built programs against real sandboxes.

`provost` is the user who runs the tests. `anyone` runs a test twice, as root and as an ordinary
user; the root half needs the tests to be started as root, which CI insists on.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from driver import CACHE, VAULT, Provost
from residue import destroy_living, running

BUILT = Path(os.environ.get("PROVOST_BIN", Path(__file__).parents[2] / "build/bin"))
IS_ROOT = os.geteuid() == 0
# It needs no account, and owns nothing but what a test gives it.
ORDINARY_UID = 54321 if IS_ROOT else os.geteuid()
USERS = {"root": 0, "ordinary": ORDINARY_UID} if IS_ROOT else {"ordinary": ORDINARY_UID}

# The programs that scripts/test can fetch only with micromamba, by the marker of their tests.
FETCHED = {"needs_vault": VAULT, "needs_opa": CACHE / "opa/bin/opa"}
ABSENT = {marker: program for marker, program in FETCHED.items() if not program.exists()}


def pytest_report_header():
    users = f"users: {', '.join(USERS)}" + ("" if IS_ROOT else " (tests of root are left out)")
    return [users, *(f"no {program} (its tests are left out)" for program in ABSENT.values())]


def pytest_configure(config):
    # Under nohup or `&` these are ignored, and every program that a test starts would inherit that.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    config.addinivalue_line("markers", "needs_root: sets up something that only root can")
    for marker, program in FETCHED.items():
        config.addinivalue_line("markers", f"{marker}: starts {program}")
    if os.environ.get("CI") and not IS_ROOT:
        raise pytest.UsageError("CI must run the end-to-end tests as root, to cover both users")
    if os.environ.get("CI") and shutil.which("micromamba") and ABSENT:
        raise pytest.UsageError(f"CI needs {' and '.join(map(str, ABSENT.values()))}")


def pytest_collection_modifyitems(config, items):
    is_met = {"needs_root": IS_ROOT, **dict.fromkeys(ABSENT, False)}
    left_out = [
        item for item in items if not all(is_met.get(m.name, True) for m in item.iter_markers())
    ]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def public_folder():
    folder = Path(tempfile.mkdtemp(prefix="provost-e2e-")).resolve()
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def programs():
    """A copy that every user can run, wherever the checkout is."""
    folder = public_folder()
    for name in ("provost", "provostd", "provost-guest"):
        shutil.copy(BUILT / name, folder)
        (folder / name).chmod(0o755)
    yield folder
    shutil.rmtree(folder)


def live_as(programs, uid):
    driver = Provost(programs, public_folder(), uid)
    yield driver
    driver.cli("daemon", "stop", cwd="/")
    if running(driver):
        try:
            destroy_living(driver)
        finally:
            driver.cli("daemon", "stop", cwd="/")
    subprocess.run(["chmod", "-R", "u+rwX", driver.folder], check=False)
    subprocess.run(["rm", "-rf", driver.folder], check=True)


@pytest.fixture
def provost(programs):
    yield from live_as(programs, os.geteuid())


@pytest.fixture
def ordinary(programs):
    yield from live_as(programs, ORDINARY_UID)


@pytest.fixture(params=USERS)
def anyone(request, programs):
    yield from live_as(programs, USERS[request.param])


@pytest.fixture
def marker():
    """A number that no other process has in its command line, to use as in `sleep MARKER`."""
    return f"90.{int.from_bytes(os.urandom(6)):015}"


@pytest.fixture
def canary():
    """A secret's value that nothing else holds."""
    return f"canary-{os.urandom(16).hex()}"


@pytest.fixture
def mocks():
    """Servers for a sandbox to reach. Under root, the test gets a network with no route out."""
    from mocks import Mocks
    from mocks.private_network import private_network

    folder = public_folder()
    with private_network() if IS_ROOT else contextlib.nullcontext(), Mocks(folder) as servers:
        yield servers
    shutil.rmtree(folder)


@pytest.fixture
def resolver(provost, mocks):
    """The only resolver that the daemon of `provost` knows. Needs root."""
    from mocks.private_network import Resolver

    with Resolver() as server:
        server.start_daemon(provost, mocks.folder)
        yield server
