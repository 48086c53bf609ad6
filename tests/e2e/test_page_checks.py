"""Page checks, alone and beside checks of the server's own state."""

import base64
import json

import pytest

from calling import as_holder
from driver import content_hash, shell_action
from mocks.back_office import BackOffice

SAVE = {"verb": "click", "role": "button", "name": "Save", "within": "Ada"}
SERVE = "python3 -m http.server 8000"
HOME_PAGE = "http://localhost:8000/"


@pytest.fixture
def office(provost, mocks):
    mocks.configure(provost)
    return BackOffice(mocks)


def page(**conditions):
    return {"type": "page", **conditions}


def statuses(record):
    return [check["status"] for check in record["checks"]]


def details(record):
    return [check["detail"] for check in record["checks"]]


def step(provost, environment, *checks, **action):
    proposal = {"action": {"type": "browser", **action}, "checks": checks}
    return provost.submit(proposal | {"environment": environment})


def verify(provost, environment, *checks, **options):
    proposal = {"action": {"type": "verify"}, "environment": environment, "checks": checks}
    return provost.submit(proposal, **options)


def open_browser(provost, office, **options):
    return provost.create_environment("--kind", "browser", "--allow", office.at, **options)


def has_screenshot(provost, record, number):
    return provost.artifact(record, f"checks/{number}/screenshot.png").startswith(b"\x89PNG")


def test_only_a_save_that_the_server_has_is_verified(provost, office):
    browser = open_browser(provost, office)
    checks = [
        page(text="Saved", response={"method": "PUT", "url": "/users/17", "status": 200}),
        {"type": "http", "url": f"{office.origin}/api/users/17", "json": {"/version": 2}},
        {
            "type": "sql",
            "database": f"sqlite:{office.file}",
            "statement": "SELECT name FROM users WHERE id = '17'",
            "json": {"/rows/0/name": "Lovelace"},
        },
    ]

    def rename(fault, **more):
        office.reset(fault)
        step(provost, browser, verb="navigate", url=f"{office.origin}/users")
        step(provost, browser, verb="type", role="textbox", within="Ada", text="Lovelace")
        return step(provost, browser, *checks, **SAVE, **more)

    covered = rename("covered")
    assert (covered["verdict"], covered["page"]["refused"]) == ("failed", "covered")
    assert statuses(covered) == ["failed"] * 4 and office.writes == []
    assert "We value your privacy" in details(covered)[0] and has_screenshot(provost, covered, 1)

    lying = rename("lying")
    assert (lying["verdict"], lying["exit"]) == ("failed", 121)
    assert statuses(lying) == ["passed", "failed", "failed", "passed"]

    crossed = rename("crossed")
    assert crossed["verdict"] == "failed" and statuses(crossed)[:3] == ["failed"] * 3
    assert f"it sent no PUT /users/17; PUT {office.origin}/users/18 got 200" in details(crossed)[0]

    honest = rename(None, target="17")
    assert (honest["verdict"], honest["exit"]) == ("verified", 0), honest
    assert office.users == {"17": "Lovelace", "18": "Grace"}

    record = provost.operation(honest["operation_id"])
    assert (record["decision"]["effect"], record["page"]["profile"]) == ("allow", "")
    assert [one["method"] for one in record["page"]["requests"]] == ["PUT"]
    (evidence,) = [one for one in record["evidence"] if one["type"] == "page"]
    assert evidence["environment_id"] == browser and evidence["content_hash"].startswith("sha256:")
    envelope = json.loads(provost.output("receipt", "get", honest["operation_id"]))
    predicate = json.loads(base64.b64decode(envelope["payload"]))["predicate"]
    report = {key: record[key] for key in ("page", "desktop", "held")}
    canonical = json.dumps(report, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert predicate["screen"] == {"profile": "", "report_hash": content_hash(canonical.encode())}

    help_button = {"verb": "click", "role": "button", "name": "Help"}
    assert step(provost, browser, **help_button)["verdict"] == "unverified"
    assert step(provost, browser, page(text="Manual"), **help_button)["verdict"] == "failed"
    inert = step(provost, browser, page(text="Saved"), **help_button)
    assert inert["verdict"] == "inconclusive" and "changed nothing" in details(inert)[-1]
    patient = step(provost, browser, page(text="Saved", settle="5s"), **help_button)
    assert patient["verdict"] == "inconclusive" and "changed nothing" in details(patient)[-1]
    late = "<button onclick=\"setTimeout(() => this.after('Done'), 1500)\">Help</button>"
    step(provost, browser, verb="navigate", url="data:text/html," + late)
    awaited = step(provost, browser, page(text="Done", settle="50s"), **help_button)
    assert awaited["verdict"] == "verified", awaited


def test_each_condition_says_what_was_found_in_its_place(provost, office, canary):
    provost.output("secret", "set", "KEY", "--host", "other.test", input=canary.encode())
    browser = open_browser(provost, office)
    blank = verify(provost, browser, page(not_text="Error"))
    assert (blank["verdict"], details(blank)) == ("inconclusive", ["no page is loaded"])

    delete = {"role": "button", "name": "Delete"}
    cases = [
        ({"url": "/users"}, {"url": "/use"}, f"its address is {office.origin}/users"),
        ({"url": "http://api.test:*/u*"}, {"url": "https://*"}, "its address is"),
        ({"title": "Users"}, {"title": "User"}, 'its title is "Users"'),
        ({"text": "Grace"}, {"text": canary}, "; it reads "),
        ({"not_text": "Alan"}, {"not_text": "Ada"}, 'it shows "Ada"'),
        ({"element": delete | {"count": 2}}, {"element": delete | {"count": 0}}, "it shows 2"),
        (
            {"element": delete | {"within": "Ada", "target": "17", "enabled": True}},
            {"element": delete | {"within": "Ada", "target": "18"}},
            "for 17",
        ),
        (
            {"element": {"role": "textbox", "value": "Grace"}},
            {"element": {"role": "textbox", "value": "Alan"}},
            'with the value "Ada"',
        ),
        (
            {"response": {"url": "/users"}},
            {"response": {"url": "/users", "status": 201}},
            "got 200",
        ),
    ]
    navigate = {"verb": "navigate", "url": f"{office.origin}/users"}
    held = step(provost, browser, *(page(**good) for good, _, _ in cases), **navigate)
    assert held["verdict"] == "verified", held
    unmet = verify(provost, browser, *(page(**bad) for _, bad, _ in cases))
    record = provost.operation(unmet["operation_id"])
    for (_, _, found), check in zip(cases, record["checks"], strict=True):
        assert check["status"] == "failed" and found in check["detail"], check
    assert canary not in json.dumps(record)

    office.reset("slow")
    step(provost, browser, **navigate)
    assert step(provost, browser, page(text="Saved", settle="1m"), **SAVE)["verdict"] == "verified"
    late = verify(provost, browser, page(text="Never", settle="300ms"))
    assert late["verdict"] == "failed" and has_screenshot(provost, late, 1)

    rename = shell_action(f"curl -sS -X PUT -d Hopper {office.origin}/users/18")
    checks = [page(visit=navigate["url"], text="Hopper"), page(text="Hopper")]
    renamed = provost.submit({"action": rename, "environment": browser, "checks": checks})
    assert statuses(renamed) == ["passed", "failed", "passed"]
    blocked = verify(provost, browser, page(visit="http://other.test/", not_text="Error"))
    assert blocked["verdict"] == "inconclusive" and "cannot load" in details(blocked)[0]

    gone = f"{office.origin}/gone"
    checks = [page(visit=gone, not_text="Error"), page(visit=gone, text="no such page")]
    assert statuses(verify(provost, browser, *checks)) == ["inconclusive", "passed"]
    step(provost, browser, verb="navigate", url="http://other.test/done")
    unloaded = verify(provost, browser, page(url="/done"))
    assert unloaded["verdict"] == "inconclusive" and "could not be loaded" in details(unloaded)[0]


def test_a_page_cannot_hide_a_text_by_setting_it_as_a_cookie(tour):
    checks = [page(not_text="Payment declined")]
    for body, verdict in (
        ("Paid", "verified"),
        ("Payment declined", "failed"),
        ("Payment declined<script>document.cookie = 'a=Payment declined'</script>", "inconclusive"),
    ):
        assert tour.show(body, checks=checks)["verdict"] == verdict


def test_a_step_in_a_fresh_browser_is_judged_before_that_ends(provost, office):
    fresh = {"kind": "browser", "network": {"allow": [office.at]}}
    url = f"{office.origin}/users"
    checks = [page(text="Ada"), page(visit=url, text="Alan", settle="200ms"), page(title="Users")]
    seen = step(provost, fresh, *checks, verb="navigate", url=url)
    assert statuses(seen) == ["passed", "failed", "passed", "passed"], seen
    assert has_screenshot(provost, seen, 2)


def test_a_served_page_is_that_of_the_base_plus_the_patch(provost):
    provost.repository({"index.html": "<h1>Broken</h1>", ".gitignore": "built.html\n"})

    def run(script, *checks):
        environment = {"workspace": str(provost.workspace)}
        proposal = {"action": shell_action(script), "environment": environment}
        return provost.submit(proposal | {"checks": checks})

    fixed = page(serve=SERVE, visit=HOME_PAGE, text="Fixed")
    built = fixed | {"visit": HOME_PAGE + "built.html"}
    seen = run(
        "echo '<h1>Fixed</h1>' | tee index.html >built.html",
        fixed,
        built,
        built | {"setup": ["cp index.html built.html"]},
        fixed | {"setup": ["false"]},
        fixed | {"serve": "echo 'Error: no such module' >&2; exit 3"},
        fixed | {"serve": "sleep 600", "timeout_ms": 200},
    )
    expected = ["passed", "failed", "passed", "inconclusive", "failed", "failed", "passed"]
    assert statuses(seen) == expected, seen
    record = provost.operation(seen["operation_id"])
    assert "404" in details(record)[1] and has_screenshot(provost, record, 2)
    assert b"GET /built.html" in provost.artifact(record, "checks/2/serve.stderr.log")
    assert "exit 3 before it listened on port 8000: Error: no such module" in details(record)[4]
    assert "nothing listened on port 8000" in details(record)[5]
    places = {one["environment_id"] for one in record["evidence"] if one["type"] == "page"}
    assert len(places - {record["environment_id"]}) == 6


def test_a_check_has_only_what_its_caller_could_have_by_a_step(provost, mocks, office):
    url = f"{office.origin}/users"
    grant = {"id": "office", "match": {"user": "bot"}, "grant": {"allow": [office.at]}}
    mocks.configure(provost, policy=[grant])
    bot = as_holder(provost.token("bot"))
    browser = open_browser(provost, office, **bot)
    visit = page(visit=url, text="Ada")
    assert verify(provost, browser, visit, **bot)["verdict"] == "verified"

    office.reset()
    no_steps = {"id": "no-steps", "match": {"action": "browser"}, "effect": "deny"}
    mocks.configure(provost, policy=[grant, no_steps])
    assert verify(provost, browser, **bot)["exit"] == 0
    for check in (visit, page(text="Ada")):
        denied = verify(provost, browser, check, **bot)
        assert denied["exit"] == 120 and "no-steps" in denied["summary"]

    mocks.configure(provost, policy=[])
    assert "builtin.grants" in verify(provost, browser, visit, **bot)["summary"]
    served = page(serve=SERVE, visit=HOME_PAGE, text="x", network={"allow": [office.at]})
    ungranted = provost.submit({"action": shell_action("true"), "checks": [served]}, **bot)
    assert "builtin.grants" in ungranted["summary"] and office.server.requests == []


def test_a_profile_is_authorised_again_for_a_check(provost, mocks, office):
    def grant(**more):
        given = {"allow": [office.at], **more}
        mocks.configure(provost, policy=[{"id": "office", "match": {}, "grant": given}])

    grant(profiles=["office"])
    token = provost.token("bot")
    profile = {"name": "office", "hosts": ["api.test"]}
    assert provost.request("POST", "/v1/profiles", profile, token).status < 300
    spec = {"kind": "browser", "profile": "office", "network": {"allow": [office.at]}}
    browser = provost.request("POST", "/v1/environments", spec, token).json["environment_id"]
    visit = page(visit=f"{office.origin}/users", text="Ada")
    assert verify(provost, browser, visit, **as_holder(token))["verdict"] == "verified"
    office.reset()
    grant()
    denied = verify(provost, browser, visit, **as_holder(token))
    assert denied["exit"] == 120 and "the profile office" in denied["summary"]
    assert "/users" not in office.server.targets


def test_a_rule_can_require_a_page_check(provost, mocks, office):
    rule = {"id": "calm", "match": {}, "require_checks": [page(not_text="privacy")]}
    browser = open_browser(provost, office)
    mocks.configure(provost, policy=[rule])
    for fault, verdict in ((None, "verified"), ("covered", "failed")):
        office.reset(fault)
        seen = step(provost, browser, verb="navigate", url=f"{office.origin}/users")
        assert (seen["verdict"], seen["checks"][0]["declared_by"]) == (verdict, "policy:calm")
    refused = provost.observe("true")
    assert refused["state"] == "not_executed" and "policy:calm needs a browser" in refused["reason"]


def test_a_check_that_cannot_be_made_is_refused_before_anything_runs(provost):
    for check, complaint in (
        (page(text="x"), "give it a `serve` command"),
        (page(), "needs `url`, `title`"),
        (page(text=" "), "is empty"),
        (page(url="users"), "must start with"),
        (page(text="x", visit="file:///etc/passwd"), "`visit` must start with"),
        (page(text="x", serve=SERVE), "`serve` needs a `visit`"),
        (page(text="x", serve=SERVE, visit="http://api.test/"), "`serve` needs a `visit`"),
        (page(text="x", setup=["make"]), "those of `serve`"),
        (page(element={"count": 1}), "`element` needs"),
        (page(response={"url": "/a?b=c"}), "has no query"),
    ):
        proposal = {"action": shell_action("echo ran"), "checks": [check]}
        done = provost.cli("submit", "-", input=json.dumps(proposal).encode())
        assert (done.returncode, done.stdout) == (125, b"") and complaint in done.stderr.decode()
