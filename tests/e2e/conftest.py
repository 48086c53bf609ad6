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

from browsing import Browser, browser, site, tour  # noqa: F401
from driver import CACHE, MINIO, NODE, VAULT, Provost
from e2b_census import Census
from e2b_cloud import cloud, sandbox, sdk  # noqa: F401
from engines.fixtures import own_user, place, places, user  # noqa: F401
from installing import installs  # noqa: F401
from replicas import group  # noqa: F401
from residue import finish
from sdk_clients import as_user, connect  # noqa: F401

BUILT = Path(os.environ.get("PROVOST_BIN", Path(__file__).parents[2] / "build/bin"))
IS_ROOT = os.geteuid() == 0
# It needs no account, and owns nothing but what a test gives it.
ORDINARY_UID = 54321 if IS_ROOT else os.geteuid()
USERS = {"root": 0, "ordinary": ORDINARY_UID} if IS_ROOT else {"ordinary": ORDINARY_UID}

# The programs that scripts/test can fetch only with micromamba, by the marker of their tests.
FETCHED = {
    "needs_vault": VAULT,
    "needs_opa": CACHE / "opa/bin/opa",
    "needs_cargo": CACHE / "cargo/bin/cargo",
    "needs_minio": MINIO,
    "needs_node": NODE,
    "needs_kubectl": CACHE / "kubectl/bin/kubectl",
    "needs_python3_12": CACHE / "python3.12/bin/python3.12",
}
ABSENT = {marker: program for marker, program in FETCHED.items() if not program.exists()}
SERVERS_FOR_RECORDS = []


def pytest_report_header():
    users = f"users: {', '.join(USERS)}" + ("" if IS_ROOT else " (tests of root are left out)")
    return [users, *(f"no {program} (its tests are left out)" for program in ABSENT.values())]


def pytest_addoption(parser):
    parser.addoption(
        "--postgresql",
        action="store_true",
        help="keep each daemon's records in PostgreSQL, without the tests marked needs_sqlite",
    )
    parser.addoption(
        "--e2b-census",
        action="store_true",
        help="fail unless every method of the E2B SDKs is called",
    )


def pytest_configure(config):
    if config.getoption("e2b_census") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Census())
    # Under nohup or `&` these are ignored, and every program that a test starts would inherit that.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    config.addinivalue_line("markers", "needs_root: sets up something that only root can")
    config.addinivalue_line("markers", "uses_e2b: calls E2B's Python SDK without `cloud`")
    config.addinivalue_line("markers", "needs_sqlite: reads the file of the database")
    for marker, program in FETCHED.items():
        config.addinivalue_line("markers", f"{marker}: starts {program}")
    if os.environ.get("CI") and not IS_ROOT:
        raise pytest.UsageError("CI must run the end-to-end tests as root, to cover both users")
    if os.environ.get("CI") and shutil.which("micromamba") and ABSENT:
        raise pytest.UsageError(f"CI needs {' and '.join(map(str, ABSENT.values()))}")


def pytest_collection_modifyitems(config, items):
    is_met = {"needs_root": IS_ROOT, **dict.fromkeys(ABSENT, False)}
    is_met["needs_sqlite"] = not config.getoption("postgresql")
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


@pytest.fixture(scope="session", autouse=True)
def server_for_records(request):
    if not request.config.getoption("postgresql"):
        yield
        return
    from mocks.stores import Postgresql

    folder = public_folder()
    with Postgresql(folder) as server:
        SERVERS_FOR_RECORDS.append(server)
        yield
        errors = server.errors()
    shutil.rmtree(folder)
    assert errors == []


def live_as(programs, uid):
    driver = Provost(programs, public_folder(), uid)
    for server in SERVERS_FOR_RECORDS:
        driver.postgresql = server, server.section()
        driver.configure("")
    yield driver
    finish(driver)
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
def mocks(request):
    """Servers for a sandbox to reach. Under root, the test gets a network with no route out."""
    from mocks import Mocks
    from mocks.private_network import private_network

    folder = public_folder()
    # The threads of E2B's Python SDK stay in the network in which they were started.
    uses_e2b = "cloud" in request.fixturenames or request.node.get_closest_marker("uses_e2b")
    network = private_network(is_lasting=bool(uses_e2b))
    with network if IS_ROOT else contextlib.nullcontext(), Mocks(folder) as servers:
        yield servers
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def touring(programs):
    """What `tour` hands to each test of a file."""
    from mocks import Mocks
    from mocks.private_network import private_network
    from mocks.site import Site

    folder = public_folder()
    with contextlib.ExitStack() as stack:
        with private_network() if IS_ROOT else contextlib.nullcontext():
            servers = stack.enter_context(Mocks(folder))
            user = stack.enter_context(contextlib.contextmanager(live_as)(programs, os.geteuid()))
            servers.configure(user)
            # Over HTTP/1.1, a reply that is held back holds up no other.
            shared = Browser.create(user, site=Site(servers, protocols=["http/1.1"]))
        yield shared
    shutil.rmtree(folder)


@pytest.fixture
def resolver(provost, mocks):
    """The only resolver that the daemon of `provost` knows. Needs root."""
    from mocks.private_network import Resolver

    with Resolver() as server:
        server.start_daemon(provost, mocks.folder)
        yield server
