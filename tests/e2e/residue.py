"""What environments hold on the host, found without asking the daemon."""

import contextlib
import sqlite3
from pathlib import Path


def holdings(user):
    """The folders of all environments, and the cgroups and guests that their notes name."""
    found = []
    for note in user.home.glob("local/environments/*/note"):
        found.append(note.parent)
        with contextlib.suppress(OSError):
            lines = [line.split() for line in note.read_text().splitlines()]
            found += [Path(line[1]) for line in lines if line[:1] == ["cgroup"]]
            found += [Path("/proc", line[1]) for line in lines if line[:1] == ["guest"]]
    return found


def still_there(paths):
    """A zombie has ended. When it is reaped is up to the machine's init."""

    def is_there(path):
        with contextlib.suppress(OSError):
            return "State:\tZ" not in (path / "status").read_text()
        return path.exists()

    return [path for path in paths if is_there(path)]


def running(user):
    """The cgroups and guests that exist."""
    return [path for path in still_there(holdings(user)) if not path.is_relative_to(user.home)]


def living_environments(user):
    query = (
        "SELECT tenant, environment_id FROM environments"
        " WHERE purpose = 'living' AND state NOT IN ('destroyed', 'failed')"
    )
    if user.postgresql:
        server, section = user.postgresql
        rows = server.query(f"SET search_path = {section['schema']}; {query}")
        return [line.split("|") for line in rows.splitlines()]
    address = f"file:{user.home / 'provost.db'}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute(query).fetchall()


def destroy_living(user):
    """Those of every tenant, by a daemon that has no faults and no config."""
    (user.home / "config.yaml").unlink(missing_ok=True)
    user.configure("")
    user.start_daemon(cwd="/")
    living = living_environments(user)
    tokens = {tenant: user.token("sweep", "admin", tenant) for tenant in dict(living)}
    for tenant, environment_id in living:
        path = f"/v1/environments/{environment_id}?discard=true"
        reply = user.request("DELETE", path, token=tokens[tenant])
        assert reply.status == 200, reply.body


def finish(user):
    """Stops the daemon, and leaves no sandbox of its own."""
    user.cli("daemon", "stop", cwd="/")
    if running(user):
        try:
            destroy_living(user)
        finally:
            user.cli("daemon", "stop", cwd="/")
