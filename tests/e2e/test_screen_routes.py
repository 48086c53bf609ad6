"""Capabilities whose routes are steps in a browser or on a desktop."""

import json
from urllib.parse import quote

import pytest

from calling import approve, as_holder, op, pending, vote
from driver import wait_for
from mocks.back_office import USERS, BackOffice
from mocks.shop import http_route
from routes import call, deliveries, problem, store_secret
from test_network_proxy import REMOTE, Proxy

HUMAN = {"channel": "human", "request": {"instructions": "Ask the office to delete {id}."}}
# Asks for an id, and deletes that user.
CLIENT = """
import sys, tkinter, urllib.request
def delete(_):
    url = sys.argv[1] + "/users/" + entry.get() + "/delete"
    urllib.request.urlopen(urllib.request.Request(url, method="POST"))
    root.title("Deleted")
root = tkinter.Tk()
root.title("Office")
entry = tkinter.Entry(root, insertofftime=0)
entry.pack()
entry.focus_set()
entry.bind("<Return>", delete)
root.mainloop()
"""


class Office(BackOffice):
    """With the routes by which a user is deleted there."""

    def steps(self, *steps, channel="browser", **more):
        navigate = {"verb": "navigate", "url": f"{self.origin}/users"}
        request = {"steps": [navigate, *steps], "network": {"allow": [self.at]}, **more}
        return {"channel": channel, "request": request}

    def click(self):
        row = {"selector": 'tr[data-user-id="{id}"] form button', "name": "Delete"}
        return {"verb": "click", **row, "target": "{id}", "origin": self.origin}

    def routes(self):
        point = {"verb": "click", "at": {"x": 50, "y": 30}, "target": "{id}", "reason": "a canvas"}
        network = {"network": {"allow": [self.at]}}
        curl = ["curl", "-fsS", "-X", "DELETE", self.origin + "/api/users/{id}"]
        keys = [
            {"verb": "wait", "window": "Office"},
            {"verb": "type", "window": "Office", "text": "{id}\n"},
            {"verb": "wait", "window": "Deleted"},
        ]
        client = {"command": ["/usr/bin/python3", "-c", CLIENT, self.origin], "steps": keys}
        return {
            "http": http_route("DELETE", self.origin + "/api/users/{id}"),
            "shell": {"channel": "shell", "request": {"command": curl, **network}},
            "browser": self.steps(self.click()),
            "visual": self.steps(point, channel="visual"),
            "desktop": {"channel": "desktop", "request": client | network},
        }

    def form(self):
        return http_route("POST", self.origin + "/users/{id}/delete") | {"only_held": True}

    def deletion(self, *routes, **more):
        status = {"url": self.origin + "/api/users/{id}", "settle": "200ms"}
        return {
            "risk": "low",
            "input": {"required": ["id"], "properties": {"id": {"type": "string"}}},
            "target": "users/{id}",
            "timeout": "1m",
            "routes": list(routes),
            "status": status | {"applied": {"/exists": False}, "absent": {"/exists": True}},
            **dict.fromkeys(["idempotency", "compensation", "unrecoverable"], "none"),
            **more,
        }


@pytest.fixture
def office(mocks):
    return Office(mocks)


@pytest.fixture
def delete(provost, mocks, office):
    """Declares the deletion with these routes, and calls it for Ada on a site with this fault."""

    def take(*routes, fault=None, user="17", **more):
        office.reset(fault)
        mocks.configure(provost, capabilities={"delete": office.deletion(*routes, **more)})
        return call(provost, "delete", id=user)

    return take


def reasons(record):
    return {item["route"]: item["rejected_reason"] for item in record["routing"]["candidates"]}


def test_removing_channels_one_at_a_time_walks_down_to_a_person(provost, office, delete):
    routes = [*office.routes().values(), HUMAN]
    for first in range(len(routes) - 1):
        record = delete(*reversed(routes[first:]))
        assert record["channel"] == routes[first]["channel"]
        assert (record["applied"], deliveries(record)) == (True, ["succeeded"]), record
        assert office.users == {"18": "Grace"} and len(office.writes) == 1
        if record["channel"] in ("browser", "visual", "desktop"):
            assert provost.artifact(record, "attempts/1/screenshot.png").startswith(b"\x89PNG")
            report = record["desktop" if record["channel"] == "desktop" else "page"]
            assert report["untrusted"] and record["reconciliations"][0]["finding"] == "applied"
    assert delete(HUMAN)["state"] == "needs_human"

    routes[4]["request"]["command"] = ["no-such-client"]
    missing = delete(routes[4], HUMAN)
    assert reasons(missing)["desktop"] == "this host lacks the program no-such-client"
    assert provost.environment_folders() == []


def test_an_unreliable_api_loses_to_the_browser_and_not_to_the_desktop(office, delete):
    routes = office.routes()
    down = http_route("DELETE", "http://api.test:1/api/users/{id}")
    best = {"determinism": 1, "auditability": 1, "security": 1, "latency": "1ms"}
    first = delete(down, routes["browser"], routes["desktop"] | best)
    assert (first["channel"], deliveries(first)) == ("browser", ["not_sent", "succeeded"])
    assert deliveries(delete(down, HUMAN)) == ["not_sent"]
    later = delete(down, routes["browser"], routes["desktop"] | best)
    assert (later["channel"], deliveries(later)) == ("browser", ["succeeded"])
    assert "furthest behind in success" in reasons(later)["http"]
    assert "while a structured route is healthy" in reasons(later)["desktop"]


def test_steps_that_were_done_have_not_thereby_worked(provost, office, delete):
    browser = office.routes()["browser"]
    said = {"type": "page", "text": "Deleted", "response": {"url": "/users/{id}/delete"}}
    lying = delete(browser, fault="lying", checks=[said])
    assert (lying["verdict"], lying["applied"], deliveries(lying)) == ("failed", None, ["unknown"])
    assert [check["status"] for check in lying["checks"]] == ["passed", "passed", "failed"]
    assert len(office.writes) == 1

    honest = delete(browser, checks=[said], status="none")
    assert (honest["verdict"], honest["applied"]) == ("verified", True)
    unmet = delete(browser, checks=[said | {"text": "Gone: {id}"}], status="none")
    assert (unmet["verdict"], unmet["applied"]) == ("failed", None)
    assert provost.artifact(unmet, "checks/1/screenshot.png").startswith(b"\x89PNG")
    by_api = delete(office.routes()["http"], browser, checks=[said])
    assert by_api["verdict"] == "unverified" and "left out" in by_api["warnings"][0]


def test_another_route_is_taken_only_while_nothing_can_have_happened(office, delete):
    browser = office.routes()["browser"]
    record = delete(browser, HUMAN, fault="crossed")
    assert (deliveries(record), record["channel"], office.writes) == (["not_sent"], "human", [])
    assert record["page"]["refused"] == "wrong_target" and "wrong_target" in problem(record)

    unasked = {"status": "none", "checks": [{"type": "page", "text": "Deleted"}]}
    never = {"verb": "click", "role": "button", "name": "Confirm"}
    # Where nothing is clicked, the address that is opened may be the act.
    link = office.steps({"verb": "hover", "name": "Confirm"})
    for route, fault, writes in ((link, None, []), (browser, "chatty", ["POST /seen"])):
        record = delete(route, HUMAN, fault=fault, **unasked)
        assert (deliveries(record), record["state"]) == (["unknown"], "needs_human")
        assert (record["channel"], office.writes) == ("browser", writes)
    settled = delete(office.steps(office.click(), never), HUMAN)
    assert (settled["channel"], deliveries(settled)) == ("browser", ["unknown"])
    assert (settled["state"], settled["applied"], len(office.writes)) == ("completed", True, 1)


def test_a_route_does_on_its_page_only_what_was_decided_on(office, delete):
    browser = office.steps(office.click(), {"verb": "wait", "text": "Deleted"})
    routes = [browser, office.form(), office.routes()["http"] | {"name": "api", "only_held": True}]
    redirected = delete(*routes, fault="redirected")
    assert redirected["verdict"] == "failed" and office.users == USERS and office.writes == []
    assert "for other arguments" in redirected["warnings"][0]
    assert "builtin.route-excess" in {event["rule"] for event in redirected["network_events"]}
    twice = delete(*routes, fault="twice")
    assert twice["applied"] and office.writes == ["POST /users/17/delete", "POST /api/users/17"]
    said = {"type": "page", "text": "Deleted"}
    claimed = delete(*routes, fault="redirected", status="none", checks=[said])
    assert (claimed["state"], claimed["applied"], office.writes) == ("needs_human", None, [])


def test_arguments_stay_data_in_steps(provost, office, delete):
    loose = {"verb": "click", "selector": 'tr[data-user-id="{id}"] form button'}
    find = {"verb": "navigate", "url": office.origin + "/find/{id}"}
    route = office.steps(loose)
    route["request"]["steps"].insert(0, find)
    hostile = 'a/b?c"], tr[data-user-id="18'
    record = delete(route, user=hostile)
    assert (deliveries(record), record["page"]["refused"]) == (["not_sent"], "not_found")
    assert {"/find/" + quote(hostile, safe=""), "/users"} <= set(office.server.targets)

    within = {"verb": "click", "name": "Delete", "within": "user {id}"}
    for route, user, complaint in (
        (office.steps(within), " ", "would fit anything"),
        (office.steps({"verb": "type", "name": "Name", "text": "{id}"}), "\n", "send the form"),
        (office.routes()["desktop"], "17\n18", "control character"),
    ):
        provost.configure(json.dumps({"capabilities": {"delete": office.deletion(route)}}))
        done = provost.cli("call", "delete", "--arg", f"id={user}")
        assert done.returncode == 125 and complaint in done.stderr.decode()


def test_a_definition_that_cannot_be_kept_to_does_not_load(provost, office):
    routes = office.routes()
    typed = {"verb": "type", "name": "Password", "secret": "KEY"}
    for definition, complaint in (
        (office.deletion(routes["visual"] | {"channel": "browser"}), "needs the channel `visual`"),
        (office.deletion(office.steps({"verb": "click", "ref": "e1"})), "step 2: a `ref`"),
        (office.deletion(office.steps(typed)), "not among the route's `secrets`"),
        (office.deletion(routes["browser"], status="none"), "does not say that they worked"),
        (office.deletion(routes["http"], checks=[{"type": "page", "text": "x"}]), "needs a route"),
        (office.deletion(office.steps({"verb": "click", "name": "{who}"})), "{who} is no argument"),
    ):
        provost.configure(json.dumps({"capabilities": {"delete": definition}}))
        done = provost.cli("policy", "check")
        assert done.returncode != 0 and complaint in done.stderr.decode()


def test_a_deletion_needs_one_and_the_same_approval_by_every_channel(provost, mocks, office):
    ask = {"id": "deletions", "match": {"target": "users/*"}, "effect": "ask"}
    grant = {"id": "bot", "match": {"user": "bot"}, "grant": {"allow": [office.at]}}
    bot = as_holder(provost.token("bot"))
    curl = ["run", "--allow", office.at, "--", "curl", "-fsS", "-X", "POST"]
    curl.append(office.origin + "/users/17/delete")

    def declare(*routes):
        office.reset()
        capabilities = {"delete": office.deletion(*routes, risk="high")}
        mocks.configure(provost, capabilities=capabilities, policy=[ask, grant])

    def decide(verb, *words):
        with provost.start(*words, **bot) as waiting:
            approval = pending(provost)
            decision = approval["decision"]
            assert (decision["rule_id"], approval["target"]) == ("deletions", "users/17")
            assert office.writes == [] and vote(provost, verb, approval).returncode == 0
            remarks = waiting.communicate()[1]
        is_approved = verb == "approve"
        assert (waiting.returncode == 0, len(office.writes)) == (is_approved, is_approved), remarks

    for route in office.routes().values():
        declare(route, office.form())
        for verb in ("deny", "approve"):
            decide(verb, "call", "delete", "--arg", "id=17")
    declare(office.routes()["browser"], office.form())
    browser = provost.create_environment("--kind", "browser", "--allow", office.at, **bot)
    provost.output("browser", "navigate", browser, f"{office.origin}/users", **bot)
    click = {"type": "browser", "verb": "click", "name": "Delete", "within": "Ada"}
    proposal = provost.write("click.json", json.dumps({"action": click, "environment": browser}))
    decide("deny", "submit", proposal)
    decide("approve", *curl)

    declare(office.routes()["browser"])
    assert provost.cli(*curl, **bot).returncode != 0 and office.writes == []


def test_a_cancel_ends_the_browser_and_nothing_more_is_sent(provost, mocks, office):
    office.reset("hanging")
    again = {"verb": "navigate", "url": f"{office.origin}/after"}
    never = {"verb": "wait", "text": "Never"}
    definition = office.deletion(office.steps(office.click(), never, again), HUMAN, timeout="10m")
    mocks.configure(provost, capabilities={"delete": definition})
    operation_id = provost.output("call", "delete", "--arg", "id=17", "--detach").decode().strip()
    wait_for(lambda: office.writes, "the click's request")
    op(provost, "cancel", operation_id)
    assert op(provost, "wait", operation_id)["state"] == "cancelled"
    assert deliveries(provost.operation(operation_id)) == ["unknown"]
    assert len(office.writes) == 1 and "/after" not in office.server.targets
    assert provost.environment_folders() == []


def test_a_route_signs_in_with_a_bound_secret_and_keeps_the_callers_profile(provost, mocks, canary):
    office = Office(mocks, password=canary)
    store_secret(provost, "PASSWORD", canary, office.at, "--plain-http", "--capability", "sign-in")
    typed = {"verb": "type", "name": "Password", "secret": "PASSWORD", "submit": True}
    sign_in = {
        "risk": "low",
        "routes": [office.steps(typed, profile="office", secrets=["PASSWORD"])],
        "checks": [{"type": "page", "title": "Users"}],
    }
    deletion = office.deletion(office.steps(office.click(), profile="office"))
    capabilities = {"sign-in": sign_in, "other": sign_in, "delete": deletion}
    mocks.configure(provost, capabilities=capabilities)
    created = provost.request("POST", "/v1/profiles", {"name": "office", "hosts": ["api.test"]})
    assert created.status < 300, created.body

    assert call(provost, "other")["state"] == "denied"
    signed_in = call(provost, "sign-in")
    assert (signed_in["verdict"], signed_in["page"]["profile"]) == ("verified", "office"), signed_in
    assert canary not in json.dumps(signed_in)
    stranger = provost.json("call", "delete", "--arg", "id=17", **as_holder(provost.token("bot")))
    assert stranger["state"] == "needs_human" and "profile" in stranger["reason"]
    assert call(provost, "delete", id="17")["applied"] and office.users == {"18": "Grace"}


def test_a_site_skill_is_swapped_without_touching_the_rest(provost, mocks, office):
    routes = office.routes()
    other = office.deletion(
        http_route("POST", mocks.http().url("/{id}", "other.test")), risk="high"
    )
    mocks.configure(provost, capabilities={"other": other})
    config = provost.home / "config.yaml"
    before = config.read_bytes()

    def install(name, route, tenant=None):
        office.reset()
        section = {"capabilities": {"delete": office.deletion(route)}}
        text = json.dumps({"tenants": {tenant: section}} if tenant else section)
        return provost.write(provost.home / "capabilities.d" / name, text)

    parked = provost.json("call", "other", "--arg", "id=1", "--no-wait")
    for channel in ("browser", "shell"):
        skill = install("office.yaml", routes[channel])
        record = call(provost, "delete", id="17")
        assert (record["channel"], record["applied"]) == (channel, True)
    approve(provost, parked)
    assert op(provost, "wait", parked)["result"]["status"] == 200
    assert config.read_bytes() == before

    second = install("second.yaml", routes["http"])
    assert b"second.yaml" in provost.cli("call", "delete", "--arg", "id=17").stderr
    install("second.yaml", routes["http"], tenant="default")
    assert call(provost, "delete", id="17")["channel"] == "http"
    provost.write(second, "policy: []")
    assert b"policy" in provost.cli("call", "delete", "--arg", "id=17").stderr
    second.unlink()
    second.symlink_to(provost.write("skill.yaml", "capabilities: {}"))
    assert b"leads out of" in provost.cli("call", "delete", "--arg", "id=17").stderr
    second.unlink()
    skill.unlink()
    assert b"there is no capability" in provost.cli("call", "delete", "--arg", "id=17").stderr


@pytest.mark.needs_root
def test_a_browser_works_behind_an_upstream_proxy(provost, mocks, resolver):
    proxy = Proxy(mocks)
    site = mocks.https(certificate=mocks.authority.issue([REMOTE]))
    steps = [{"verb": "navigate", "url": site.url("/", REMOTE), "snapshot": True}]
    request = {"steps": steps, "network": {"allow": [f"GET {site.at(REMOTE)}"]}}
    read = {
        "risk": "low",
        "read_only": True,
        "routes": [{"channel": "browser", "request": request}],
    }
    mocks.configure(provost, {"upstream_proxy": proxy.url()}, capabilities={"read": read})
    record = call(provost, "read")
    assert record["exit"] == 0 and "hello" in record["text"], record
    assert set(proxy.lines) == {f"CONNECT {site.at(REMOTE)}"}
