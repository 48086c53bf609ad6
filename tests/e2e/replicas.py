"""Daemons with homes of their own, on one PostgreSQL and one S3."""

import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver import Provost, wait_for
from mocks.stores import Minio, Postgresql
from residue import running


class Group(contextlib.ExitStack):
    """The homes are in the folder of `user`. `sections` are in the config of each."""

    def __init__(self, user, mocks, **sections):
        super().__init__()
        self.user, self.mocks, self.sections = user, mocks, sections
        self.homes = []
        self.servers = user.make_folder(f"servers-{os.urandom(4).hex()}")
        self.key = user.write(self.servers / "key", f"\ufeff{os.urandom(16).hex()}\r\n", 0o600)

    def __enter__(self):
        self.database = self.enter_context(Postgresql(self.servers))
        self.bucket = self.enter_context(Minio(self.servers))
        self.store = {"postgresql": self.database.section(), "s3": self.bucket.section(self.user)}
        self.callback(self.finish)
        return self

    def new_home(self, is_replica=True):
        folder = self.user.make_folder(f"{self.servers.name}-{len(self.homes)}")
        self.homes.append(Provost(self.user.programs, folder, self.user.uid))
        self.configure_one(self.homes[-1], is_replica)
        return self.homes[-1]

    def configure_one(self, home, is_replica=True, **changes):
        # A test that waits for a take-over should not wait long, and no other should get one.
        replica = {"listen": "127.0.0.1:0", "key_file": str(self.key), "lease": "3s"} | changes
        usual = {"listen": "127.0.0.1:0", "store": self.store}
        usual |= {"replica": replica} if is_replica else {}
        self.mocks.configure(home, **usual | self.sections)

    def configure(self, **sections):
        self.sections = sections
        for home in self.homes:
            self.configure_one(home)

    def start(self, count=2):
        """At the same time."""
        homes = [self.new_home() for _ in range(count)]
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(start, homes))
        return homes

    def query(self, statement):
        schema = self.store["postgresql"]["schema"]
        return self.database.query(f"SET search_path = {schema}; {statement}")

    def finish(self):
        living = (
            "SELECT tenant, environment_id FROM environments"
            " WHERE purpose = 'living' AND state NOT IN ('destroyed', 'failed')"
        )
        try:
            for home in self.homes:
                if running(home):
                    start(home)
            present = [home for home in self.homes if home.cli("daemon", "status").returncode == 0]
            for line in self.query(living).splitlines() if present else []:
                tenant, environment = line.split("|")
                token = {"PROVOST_TOKEN": present[0].token("sweep", "admin", tenant)}
                present[0].cli("env", "destroy", environment, "--discard", env=token)
        finally:
            for home in self.homes:
                home.cli("daemon", "stop")
                subprocess.run(["chmod", "-R", "u+rwX", home.folder], check=False)
        assert self.database.errors() == []
        assert [path for home in self.homes for path in running(home)] == []


def start(home, faults=""):
    status = home.start_daemon(faults)
    home.id, home.url, home.pid = status.get("replica_id"), status["url"], status["pid"]
    return home


def through(home, token):
    """Options for a remote caller of that replica."""
    return {"env": {"PROVOST_URL": home.url, "PROVOST_TOKEN": token}}


def states_at(home):
    return {one["replica_id"]: one["state"] for one in home.json("daemon", "status")["replicas"]}


def await_take_over(heir, gone):
    wait_for(lambda: states_at(heir).get(gone.id) != "present", "the take-over")


@contextlib.contextmanager
def stalled(home):
    os.kill(home.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(home.pid, signal.SIGCONT)


@pytest.fixture
def group(provost, mocks):
    with Group(provost, mocks) as made:
        yield made
