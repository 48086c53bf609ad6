"""Who may have a profile, and with what. No browser starts here."""

import json
import sqlite3

import pytest

from driver import shell_action
from mocks import images
from mocks.registry import ScriptedRegistry
from profiles import PASSPHRASE, User, owner_with_site
from sdk_clients import blocking_only

ALLOWED = "builtin.default"


@pytest.fixture
def owner(provost, mocks, canary):
    return owner_with_site(provost, mocks, canary)


def test_the_commands_say_what_is_wrong(provost):
    def complaint(*words, **options):
        done = provost.cli("profile", *words, **options)
        assert done.returncode == 125
        return done.stderr.decode()

    assert "--host is needed" in complaint("create", "shop")
    for host in ("api.test:443", "api.test/app", "10.0.0.0/8", "*", "GET api.test", "*.10.0.0.1"):
        assert "must be a name" in complaint("create", "shop", "--host", host)
    assert "prf_" in complaint("create", "prf_1", "--host", "api.test")
    assert "3,650 days" in complaint("create", "shop", "--host", "api.test", "--ttl", "3651d")
    assert "nope" in complaint("create", "shop", "--host", "api.test", "--template", "nope")
    assert "has no profile `shop`" in complaint("show", "shop")
    provost.output("profile", "create", "shop", "--host", "api.test", "--on-conflict", "take-over")
    assert "already" in complaint("create", "shop", "--host", "other.test")
    assert "12 to 1,024 bytes" in complaint("export", "shop", input=b"short\n")
    assert b"take_over" in provost.output("profile", "show", "shop")
    assert provost.output("profile", "list").split(b"\n")[1].startswith(b"shop ")
    denied = provost.cli("run", "--profile", "shop", "--", "true")
    assert denied.returncode == 120
    assert b"takes no command" in denied.stderr


def test_others_may_only_list_and_revoke(owner):
    ana = owner.other("ana", "admin")
    made = ana.create_profile()["profile_id"]
    passphrase = {"passphrase": PASSPHRASE.decode()}
    ben, stranger = owner.other("ben"), owner.other("ana", "admin", "bank")
    for other in (ben, stranger):
        assert other.must("GET", "profiles") == []
        for target in (made, "shop", "shop?user=ana&tenant=default"):
            for method in ("GET", "DELETE"):
                assert other.ask(method, f"profiles/{target}").status == 404
    admin = owner.other("lead", "admin")
    for other in (admin, owner):
        assert [profile["profile_id"] for profile in other.must("GET", "profiles")] == [made]
        assert other.ask("POST", f"profiles/{made}/export", passphrase).status == 404
    for agent in (owner.other("ana"), ana.delegate()):
        assert agent.ask("POST", "profiles/shop/export", passphrase).status == 403
    assert ana.delegate().ask("DELETE", "profiles/shop").status == 403
    assert ana.ask("POST", "profiles/shop/export", passphrase).status == 200
    assert ben.create_profile()["profile_id"] != made
    assert admin.cli("profile", "revoke", "shop", "--user", "ana").stdout == b"revoked shop\n"
    assert (ana.decision(), ben.decision()) == ("builtin.profile-revoked", ALLOWED)


def test_an_agent_needs_a_grant_and_a_delegation(owner):
    ana = owner.other("ana")
    ana.create_profile()
    bank = ana.spec | {"profile": ana.create_profile(name="bank")["profile_id"]}
    assert (ana.decision(), ana.decision(bank)) == (ALLOWED, "builtin.grants")
    assert owner.other("ana", "admin").decision(bank) == ALLOWED
    assert ana.delegate().decision() == ana.delegate("--profile", "shop").decision() == ALLOWED
    for flags in (["--profile", "bank"], ["--without", "profiles"]):
        narrowed = ana.delegate(*flags)
        assert narrowed.decision() == "builtin.delegation"
        assert narrowed.decision({"kind": "browser"}) == ALLOWED
        wider = {"agent": "wider", "scope": {"profiles": ["shop"]}}
        assert narrowed.ask("POST", "tokens/delegate", wider).status == 403


def test_a_token_from_another_admin_does_not_get_it(provost, owner):
    def issued(user):
        request = {"tenant": "default", "user": user, "role": "admin"}
        return User(provost, owner.site, admin.must("POST", "tokens", request)["token"])

    admin = owner.other("lead", "admin")
    owner.create_profile()
    owner.other("ana").create_profile()
    issued("bot").create_profile()
    assert b"lead" in owner.other("bot").cli("profile", "show", "shop").stdout
    assert issued("bot").decision() == ALLOWED
    # Or the admin could put a profile of its own in the place of the user's.
    assert owner.other("bot").decision() == "builtin.profile-issuer"
    for posing in (issued("ana"), issued("owner")):
        assert posing.decision() == "builtin.profile-issuer"
        assert posing.cli("profile", "export", "shop", input=PASSPHRASE).returncode == 125

    issued("bot").cli("profile", "export", "shop", "-o", "bot", input=PASSPHRASE).check_returncode()
    own = owner.other("bot", "admin")
    taken_over = own.cli("profile", "import", "bot", "--replace", input=PASSPHRASE)
    assert taken_over.returncode == 0, taken_over.stderr
    assert owner.other("bot").decision() == ALLOWED
    assert issued("bot").decision() == "builtin.profile-issuer"


def test_a_ticket_binds_the_profile_and_not_its_name(owner):
    owner.create_profile()
    proposal = {"action": {"type": "browser", "verb": "snapshot"}, "environment": owner.spec}
    ticket = owner.must("POST", "tickets", proposal)["ticket"]
    owner.must("DELETE", "profiles/shop")
    owner.create_profile()
    refused = owner.ask("POST", "executions", {"ticket": ticket, "proposal": proposal})
    assert (refused.status, b"wrong_fingerprint" in refused.body) == (403, True)


def test_nothing_else_is_given_to_an_environment_with_a_profile(provost, mocks, owner):
    registry = ScriptedRegistry(mocks.http)
    mocks.configure(provost, registries={registry.host: {"plain_http": True}})
    image = registry.put(images.busybox_image())
    owner.must("POST", "templates", {"name": "own", "source": image})
    owner.create_profile()
    assert owner.decision() == ALLOWED
    folder = str(provost.workspace)
    for more in [
        {"kind": "code"},
        {"kind": "desktop"},
        {"workspace": folder},
        {"mounts": [{"source": folder, "target": "/etc/chromium.d"}]},
        {"home": "mine"},
        {"volumes": [{"name": "data", "target": "/data"}]},
        {"tool_path": [folder]},
        {"env": {"LD_PRELOAD": "/tmp/spy.so"}},
        {"secrets": ["LD_LIBRARY_PATH"]},
        {"cwd": "/tmp"},
        {"start": "true"},
        {"ready": ["command:true"]},
        {"publish": ["9222"]},
    ]:
        assert b"builtin.profile-alone" in owner.try_to_open(**more).body, more
    for system in ({"template": "own"}, {"image": image}):
        assert b"builtin.profile-system" in owner.try_to_open(**system).body
    owner.create_profile(name="bound", template="own")
    assert owner.decision(owner.spec | {"profile": "bound"}) == "builtin.profile-system"
    assert owner.decision(owner.spec | {"profile": "bound", "template": "own"}) == ALLOWED

    task = {"environment": owner.spec, "steps": [{"name": "a", "action": shell_action("true")}]}
    assert "takes no command" in json.dumps(owner.must("POST", "runs", task))
    prepared = provost.json("env", "snapshot", provost.create_environment())["snapshot_id"]
    refused = owner.ask("POST", "environments", {"snapshot_id": prepared, "profile": "shop"})
    assert b"`profile` cannot differ from the snapshot's" in refused.body


@pytest.mark.needs_sqlite
def test_a_damaged_one_says_so_and_an_export_restores_it(provost, owner):
    owner.create_profile()
    provost.output("profile", "export", "shop", "-o", "kept", input=PASSPHRASE)
    provost.output("daemon", "stop")
    (path,) = provost.home.glob("*.db")
    with sqlite3.connect(path) as database:
        database.execute("UPDATE profiles SET sealed_state = substr(sealed_state, 1, 47)")
    database.close()
    provost.start_daemon()
    assert b"is lost or damaged" in owner.try_to_open().body
    assert (owner.profile()["status"], owner.decision()) == ("damaged", "builtin.profile-damaged")
    provost.output("profile", "import", "kept", "--replace", input=PASSPHRASE)
    assert owner.decision() == ALLOWED


@blocking_only
def test_the_python_sdk_manages_them(connect):
    client = connect()
    made = client.create_profile(name="shop", hosts=["api.test"], on_conflict="copy")
    file = client.export_profile("shop", PASSPHRASE.decode())
    assert client.import_profile(file, PASSPHRASE.decode(), replace=True) == made
    assert client.profiles() == [client.profile(made["profile_id"])] == [made]
    assert client.revoke_profile("shop")["status"] == "revoked"
