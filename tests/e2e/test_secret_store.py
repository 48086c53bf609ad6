"""A secret's value goes in once, and comes out of no reply, log, stream or file."""

import base64
import contextlib
import json
import os
import sqlite3
import subprocess
import termios
import urllib.parse

import pytest

from driver import PATIENCE

MASK = b"[secret:TOKEN]"


def set_secret(user, value, *flags, name="TOKEN", **options):
    data = value if isinstance(value, bytes) else value.encode()
    return user.cli("secret", "set", name, "--host", "git.test", *flags, input=data, **options)


def run_on(user, content, script="cat input"):
    """The content comes from the workspace, since a command line is on record."""
    user.write("input", content)
    return user.sh(script)


def files_holding(user, text):
    """Stops the daemon first, so that no environment is left."""
    user.output("daemon", "stop")
    files = [path for path in user.home.rglob("*") if path.is_file()]
    return [path.name for path in files if text.encode() in path.read_bytes()]


@pytest.mark.needs_sqlite
def test_a_secret_is_set_listed_replaced_and_removed(provost, canary):
    hosts_file = provost.write("known_hosts", "git.test ssh-ed25519 AAAA\n")
    flags = ["--host", "*.cdn.test:8443/a/**", "--header", "X-Key", "--query", "key", "--ttl", "1h"]
    first = json.loads(
        set_secret(provost, canary, *flags, "--known-hosts", hosts_file, "--json").stdout
    )
    assert first["hosts"] == ["git.test", "*.cdn.test:8443/a/**"]
    assert (first["headers"], first["query_keys"]) == (["X-Key"], ["key"])
    assert first["known_hosts"] == hosts_file.read_text()
    assert first["expires_at"] > first["created_at"]
    assert provost.json("secret", "list") == [{**first, "damage": None}]
    assert b"TOKEN  git.test, *.cdn.test" in provost.output("secret", "list")

    assert set_secret(provost, "another-value").stdout == b"set TOKEN for git.test\n"
    assert provost.json("secret", "remove", "TOKEN")["secret_id"] != first["secret_id"]
    assert provost.json("secret", "list") == []
    assert b"no secret `TOKEN`" in provost.cli("secret", "remove", "TOKEN").stderr
    events = [record["event"] for record in provost.audit_records()]
    assert [event for event in events if event.startswith("secret.")] == [
        "secret.set",
        "secret.set",
        "secret.removed",
    ]

    assert run_on(provost, f"{canary} another-value").stdout == MASK + b" " + MASK
    assert files_holding(provost, first["secret_id"])
    assert not files_holding(provost, canary)


def test_the_value_loses_a_byte_order_mark_and_one_newline(provost):
    for given, value in [
        (b"value-one\n", b"value-one"),
        (b"\xef\xbb\xbfvalue-two\r\n", b"value-two"),
        (b"not \xff UTF-8", b"not \xff UTF-8"),
    ]:
        assert set_secret(provost, given).returncode == 0
        assert run_on(provost, b"<" + value + b"\n>").stdout == b"<" + MASK + b"\n>"


def test_bad_input_is_refused_without_showing_the_value(provost, canary):
    for value, flags, cause in [
        ("", [], "empty"),
        ("\r\n", [], "empty"),
        ("abc\n", [], "at least 4 bytes"),
        (canary * 2000, [], "64"),
        (canary.encode("utf-16"), [], "UTF-16"),
        (canary, ["--header", f"X-Key: {canary}"], "header's name"),
        (canary, ["--host", "https://git.test"], "scheme"),
        (canary, ["--oauth-scope", "read"], "needs --oauth-token-url"),
        (canary, ["--known-hosts", "/dev/null"], "is empty"),
    ]:
        done = set_secret(provost, value, *flags, "--json")
        assert done.returncode == 125
        assert cause in done.stderr.decode()
        assert canary.encode() not in done.stdout + done.stderr
    assert b"--host is needed" in provost.cli("secret", "set", "TOKEN").stderr

    assert provost.json("secret", "list") == []
    start = '{"name": "TOKEN", "hosts": ["git.test"], '
    for rest in ['"value": %s}', '"value": "%s', '"value": ["%s"]}', '"value_base64": "%s"}']:
        reply = provost.request("POST", "/v1/secrets", (start + rest % canary).encode())
        assert reply.status == 400
        assert canary.encode() not in reply.body
    reply = provost.request("POST", "/v1/secrets", f'{start}"value": "{canary}"}}'.encode())
    assert reply.status == 201
    assert canary.encode() not in reply.body
    assert not files_holding(provost, canary)


@pytest.mark.parametrize(
    ("ending", "complaint"), [("\n", b""), ("\x03", b"interrupted"), ("\nmore\n", b"one line")]
)
def test_a_terminal_is_asked_with_its_echo_off(provost, canary, ending, complaint):
    keyboard, terminal = os.openpty()
    with provost.start("secret", "set", "TOKEN", "--host", "git.test", stdin=terminal) as process:
        assert process.stderr.read1().startswith(b"Value of TOKEN")
        assert not termios.tcgetattr(terminal)[3] & termios.ECHO
        os.write(keyboard, (canary + ending).encode())
        assert complaint in process.communicate(timeout=PATIENCE)[1]
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    os.close(keyboard)
    os.close(terminal)
    assert run_on(provost, canary).stdout == (canary.encode() if complaint else MASK)


def test_each_role_manages_only_what_is_its_own(provost, canary):
    admin, agent, approver, stranger = (
        {"env": {"PROVOST_TOKEN": provost.token("user", role, tenant)}}
        for role, tenant in [
            ("admin", "shop"),
            ("agent", "shop"),
            ("approver", "shop"),
            ("admin", "bank"),
        ]
    )
    vault = ["--vault", "secret/data/ci#token"]
    assert set_secret(provost, canary, **admin).returncode == 0
    assert b"only the owner may" in set_secret(provost, "", *vault, **admin).stderr
    assert set_secret(provost, "", *vault, "--tenant", "shop", name="FAR").returncode == 0

    for caller in (agent, approver, stranger):
        assert b"may manage" in set_secret(provost, canary, "--tenant", "shop", **caller).stderr
        removal = provost.cli("secret", "remove", "TOKEN", "--tenant", "shop", **caller)
        assert b"may manage" in removal.stderr
    for caller in (admin, agent):
        assert provost.cli("secret", "list", "--tenant", "bank", **caller).returncode == 125
    assert provost.json("secret", "list", **stranger) == []
    assert provost.json("secret", "list", **agent) == [
        {"name": name, "hosts": ["git.test"]} for name in ("FAR", "TOKEN")
    ]
    assert provost.output("secret", "list", **agent).split()[:3] == [b"NAME", b"HOSTS", b"FAR"]
    assert provost.json("secret", "list", **admin) == provost.json("secret", "list")

    # Masking another tenant's secret would tell that it is one.
    assert run_on(provost, canary).stdout == canary.encode()
    assert provost.output("secret", "remove", "TOKEN", **admin) == b"removed TOKEN\n"


def test_output_is_masked_in_every_form_after_a_restart(provost, canary):
    value = f'{canary}/+ "é"'
    document = json.dumps({"type": "account", "key": canary[::-1]}, indent=2)
    set_secret(provost, value)
    set_secret(provost, document, name="DOCUMENT")
    provost.kill_daemon()

    forms = [
        value,
        base64.b64encode(value.encode()).decode(),
        urllib.parse.quote(value, safe=""),
        json.dumps(value)[1:-1],
    ]
    done = run_on(provost, "\n".join(forms), "cat input; cat input >&2")
    assert done.stdout == b"\n".join([MASK] * len(forms))
    assert done.stdout in done.stderr
    other = '{\n  "type": "other"\n}'
    assert run_on(provost, document + other).stdout == b"[secret:DOCUMENT]" + other.encode()
    assert not files_holding(provost, canary[7:])
    assert not files_holding(provost, canary[::-1])


def test_a_secret_split_across_writes_is_masked_in_the_stream_and_the_log(provost, canary):
    set_secret(provost, canary)
    provost.write("input", f"first\n{canary[:20]}")
    provost.write("rest", f"{canary[20:]} and {canary[:10]}")
    script = "cat input; read _; cat rest; echo plain >&2"
    with provost.start(
        "run", "--operation-id", "job", "--", "sh", "-c", script, stdin=subprocess.PIPE
    ) as process:
        assert process.stdout.read1() == b"first\n"
        stored = [path.read_bytes() for path in (provost.home / "spool").iterdir()]
        assert stored == [b"first\n"]
        rest = process.communicate(b"\n", PATIENCE)[0]
    assert rest == MASK + f" and {canary[:10]}".encode()

    operation = provost.operation("job")
    assert provost.artifact(operation, "stdout.log") == b"first\n" + rest
    assert provost.cli("op", "logs", "job").stdout == b"first\n" + rest
    scans = {a["path"]: (a["scan_status"], a["secrets_found"]) for a in operation["artifacts"]}
    assert scans == {"stdout.log": ("redacted", ["TOKEN"]), "stderr.log": ("clean", [])}


def test_masking_comes_before_an_excerpt_is_cut(provost, canary):
    set_secret(provost, canary)
    provost.write("input", canary * 5000)
    observation = provost.observe("cat input", "--check", "cat input; false")
    assert observation["verdict"] == "failed"
    assert provost.artifact(observation, "stdout.log") == MASK * 5000
    for part in (canary[7:15], canary[-8:]):
        assert part not in json.dumps(observation)
        assert not files_holding(provost, part)


@pytest.mark.needs_sqlite
def test_a_damaged_secret_is_reported_and_stops_no_other_run(provost, canary):
    set_secret(provost, canary)
    set_secret(provost, "other-value", name="BROKEN")
    provost.output("daemon", "stop")
    with contextlib.closing(sqlite3.connect(provost.home / "provost.db")) as database, database:
        database.execute(
            "UPDATE secrets SET record = replace(record, 'git.test', 'evil.test')"
            " WHERE name = 'BROKEN'"
        )

    done = run_on(provost, canary)
    assert (done.returncode, done.stdout) == (0, MASK)
    assert b"BROKEN" in done.stderr
    assert b"BROKEN can be neither used nor masked" in provost.cli("secret", "list").stderr
    refused = provost.sh("true", "--secret", "BROKEN")
    assert refused.returncode != 0
    assert b"was altered" in refused.stderr
    set_secret(provost, "other-value", name="BROKEN")
    assert provost.sh("true", "--secret", "BROKEN").returncode == 0
