"""The console's terminal, and its live views of browsers and desktops."""

import contextlib
import os
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from browsing import Browser
from calling import as_holder
from consoles import MARKUP, bridge_of, person, stage, stranger  # noqa: F401
from desktops import Desktop, Panel
from driver import wait_for
from mocks.site import page
from remote import Remote

# ruff: noqa: F811
pytestmark = pytest.mark.needs_node

# Like many, it copies a cookie into the form, which a page that has had a CDP client cannot.
LOGIN = """<body style="margin: 0; background: #00f"><form method=post action=/login>
<input name=user style="width: 400px; height: 100px" onclick="style.background = '#ff0'">
<input name=password type=password>
<input name=csrf type=hidden><button>Sign in</button></form>
<script>document.cookie = "csrf=7"; document.forms[0].csrf.value = document.cookie</script>"""

# Sends one message over a view, and gives the answer.
TELL = """
    return page.evaluate(([url, message]) => new Promise((end) => {
      const key = btoa(localStorage.getItem("provost.credential")).replaceAll("=", "");
      const socket = new WebSocket(url, ["provost", `bearer.${key}`]);
      socket.onopen = () => socket.send(message);
      socket.onmessage = (event) => { end(JSON.parse(event.data)); socket.close(); };
      socket.onclose = () => end("closed");
    }), [url, message]);
"""


def click_at(person, x, y):
    person.run(
        """const canvas = page.getByLabel("Live screen");
        const scale = await canvas.evaluate((one) => one.clientWidth / one.width);
        await canvas.click({ position: { x: x * scale, y: y * scale } });""",
        x=x,
        y=y,
    )


def await_colour(person, x, y, wanted):
    person.run(
        """await page.waitForFunction(([x, y, wanted]) => {
          const canvas = document.querySelector(".screen canvas");
          const pixel = canvas.getContext("2d").getImageData(x, y, 1, 1).data;
          return pixel[3] > 0 && wanted.every((part, at) => Math.abs(part - pixel[at]) < 16);
        }, [x, y, wanted], { polling: 100 })""",
        x=x,
        y=y,
        wanted=wanted,
    )


def operations_in(provost, environment):
    return provost.request("GET", f"/v1/operations?environment={environment}").json


def request_of(provost, operation_id):
    return provost.operation(operation_id)["proposal"]["action"]["request"]


def await_end_of_views(provost, environment):
    def is_over():
        views = [
            one
            for one in operations_in(provost, environment)
            if one["operation_id"].startswith(("watch", "take-over"))
        ]
        return all(one["state"] == "completed" for one in views) and views

    return wait_for(is_over, "the end of the views")


def all_that_is_kept(provost):
    """The database, the blobs and the logs, without the sandboxes' own files."""
    kept = b""
    for folder, below, names in os.walk(provost.home):
        below[:] = set(below) - {"local"}
        for path in (Path(folder, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                kept += path.read_bytes() if path.is_file() else b""
    return kept


def test_a_shell_takes_keys_follows_the_window_and_ends_with_its_page(stage, person):
    provost = stage.provost
    environment = provost.create_environment("--name", "dev")
    person.go("environments")
    person.run("await page.getByRole('link', { name: 'dev' }).click()")
    person.click("Open a shell")
    person.type(rf"printf 'Gr\303\274n-%s\n' $((6 * 7)) | tee made; echo '{MARKUP}' | tr b B")
    person.type("; stty size >wide\n")
    person.sees("Grün-42", ".xterm")
    person.sees(MARKUP.replace("b", "B"), ".xterm")
    assert provost.output_in(environment, "cat made") == "Grün-42\n" and not person.has_run_markup()
    person.type('while [ "$(stty size)" = "$(cat wide)" ]; do sleep 0.1; done; echo resized-$?\n')
    wait_for(lambda: provost.sh_in(environment, "test -s wide").returncode == 0, "the size")
    person.run("await page.setViewportSize({ width: 900, height: 860 })")
    person.sees("resized-0", ".xterm")

    person.press("Shift+Escape", "g", "r")
    person.sees("Runs", "h1")
    (shell,) = provost.json("op", "list", "--label", "console=shell")
    wait_for(lambda: provost.operation(shell["operation_id"])["state"] == "cancelled", "its end")
    person.go("environments/dev")
    person.click("Destroy")
    person.click("Destroy", "dialog")
    person.sees("destroyed", ".meta")


def test_a_person_takes_over_a_browser_to_sign_in_and_nothing_typed_is_kept(stage, person, canary):
    provost, site = stage.provost, stage.site
    forms = []

    def log_in(request):
        forms.append(parse_qs(request.body.decode()))
        headers = {"set-cookie": "session=signed-in-session; HttpOnly; Secure"}
        return page('<body style="background: #0f0">Welcome', "Home", headers=headers)

    site["/login"] = page(LOGIN, MARKUP)
    site["POST /login"] = log_in
    site["/account"] = lambda request: (
        "Ada" if "session=" in request.headers.get("cookie", "") else "Nobody"
    )
    # The shop's capabilities act on this host too, so the log-in becomes an operation.
    rule = {"id": "log-in", "match": {"action": "request"}, "effect": "allow"}
    stage.configure(policy=[rule])
    provost.output("profile", "create", "shop", "--host", "api.test")
    browser = Browser.create(provost, "--profile", "shop", site=site)
    shot = browser.do("navigate", url=site.url("/login"), screenshot=True)
    person.go(f"operations/{shot['operation_id']}/screenshots")
    person.sees(MARKUP, ".facts")
    person.waits_for(".shot canvas[width='1280']")

    person.go(f"environments/{browser.environment}")
    person.click("Watch")
    await_colour(person, 900, 500, [0, 0, 255])
    person.sees(MARKUP, ".browser-tabs")
    assert not person.has_run_markup()
    browser.do("reload")
    url = f"{stage.bridge.url.replace('http', 'ws')}/v1/environments/{browser.environment}/view"
    for message, problem in (('{"verb": "type", "text": "x"}', "sends no input"), ("{", "gesture")):
        assert problem in person.run(TELL, url=url, message=message)["problem"]

    person.click("Take over")
    person.sees("you have control")
    assert person.run(TELL, url=f"{url}?take_over=true", message="{}") == "closed"
    click_at(person, 200, 50)
    await_colour(person, 300, 30, [255, 255, 0])
    person.type("Adä!")
    person.press("Backspace", "Tab")
    person.type(canary)
    refused = browser.step("screenshot")
    assert "a person has taken this screen over" in refused.problem and not refused.is_done
    person.press("Enter")
    await_colour(person, 900, 500, [0, 255, 0])
    assert forms == [{"user": ["Adä"], "password": [canary], "csrf": ["csrf=7"]}]
    site["/asks"] = (
        "<script>onload = () => setTimeout(() => document.title = prompt('Code?'))</script>"
    )
    person.run(
        """const address = page.getByRole("textbox", { name: "Address" });
        await address.fill(url);
        await address.press("Enter");
        await page.getByLabel("Answer").fill("4711");""",
        url=site.url(f"/asks?key={canary}"),
    )
    person.click("OK")
    person.sees("4711", ".browser-tabs")
    person.click("Stop watching")

    views = await_end_of_views(provost, browser.environment)
    assert len(views) == 2
    record = provost.operation(views[0]["operation_id"])
    assert record["ticket"] and record["result"]["stdin_hash"] is None
    assert record["result"]["stdout"]["text"].endswith(
        "  click 1\n  dialog 1\n  navigate 1\n  type 1\n"
    )
    (held,) = record["held"]
    assert "withheld" in request_of(provost, held["operation_id"])["body"]
    kept = all_that_is_kept(provost)
    assert record["operation_id"].encode() in kept and canary.encode() not in kept
    assert b"signed-in-session" not in kept
    provost.output("env", "destroy", browser.environment)
    later = Browser.create(provost, "--profile", "shop", site=site)
    assert "Ada" in later.go(site.url("/account")).text
    provost.output("env", "destroy", later.environment)
    stage.configure()


def test_a_desktop_is_watched_and_taken_over(stage, person, canary):
    provost = stage.provost
    desktop = Desktop(provost)
    panel = Panel(desktop)
    person.go(f"environments/{desktop.id}")
    person.click("Take over")
    person.sees("you have control")
    canvas = panel.at(200, 250)
    await_colour(person, **canvas, wanted=[255, 255, 255])
    assert "taken this screen over" in desktop.send("screenshot")["result"]["stderr"]["text"]
    click_at(person, **panel.at(200, 155))
    person.type(f"{canary}\n")
    click_at(person, **panel.at(**Panel.PAY))
    wait_for(lambda: desktop.sh("grep -c pay Ledger.log || true") == "1\n", "the click")
    assert canary.encode() not in all_that_is_kept(provost)
    assert panel.got("entered") == [f"entered {canary}"]

    person.click("Hand back")
    person.sees("The agent goes on working")
    wait_for(lambda: desktop.send("windows")["result"]["exit_code"] == 0, "the agent's turn")
    panel.order("canvas['bg'] = 'red'")
    await_colour(person, **canvas, wanted=[255, 0, 0])
    provost.output("env", "destroy", desktop.id)


def test_a_view_is_for_people_and_needs_a_ticket(stage, stranger):
    provost = stage.provost
    agent = provost.token("bot")
    shared = provost.create_environment("--kind", "desktop", **as_holder(agent))
    reply = provost.request("GET", f"/v1/environments/{shared}/view", token=agent)
    assert reply.status == 403 and "people who have signed in" in reply.json["detail"]
    private = Desktop(provost)
    proposal = private.proposal("take_over")
    reply = provost.request("POST", "/v1/operations?detach=true&input=true", proposal)
    assert reply.status == 400 and "are for a person" in reply.json["detail"]

    rule = {"id": "hands-off", "match": {"command": "desktop take_over"}, "effect": "deny"}
    stage.configure(policy=[rule])
    stranger.sign_in(f"{stage.url}/#/environments/{shared}", provost.token("lead", "admin"))
    stranger.click("Watch")
    stranger.waits_for(".badge:text-is('watching')")
    stranger.click("Take over")
    stranger.sees("hands-off", ".notice")
    stranger.go(f"environments/{private.id}")
    stranger.sees(private.id, ".crumbs")
    stranger.click("Watch")
    stranger.sees("only the owner may use it", ".notice")
    stage.configure()
    for environment in (shared, private.id):
        provost.output("env", "destroy", environment)


def test_a_take_over_lets_no_request_by_unjudged_and_ends_with_its_token(stage, stranger):
    provost, site = stage.provost, stage.site
    site.reset()
    site["POST /login"] = site["POST /pay"] = "sent"

    def rule(path, effect):
        match = {"action": "request", "target": f"POST {site.at('api.test')}/{path}"}
        return {"id": path, "match": match, "effect": effect}

    grant = {
        "id": "shop",
        "match": {"tenant": "default"},
        "grant": {"allow": [site.at("api.test")]},
    }
    stage.configure(policy=[grant, rule("login", "allow"), rule("pay", "ask")])
    agent = as_holder(provost.token("bot"))
    issued = provost.json("token", "create", "--user", "lead", "--role", "admin")
    flags = ["--kind", "desktop", "--allow", site.at("api.test")]
    environment = provost.create_environment(*flags, **agent)
    stranger.sign_in(f"{stage.url}/#/environments/{environment}", issued["token"])
    stranger.click("Take over")
    stranger.sees("you have control")

    def post(path, flags=""):
        script = f"curl -s -d to=me {flags} '{site.url(path)}'"
        return provost.output_in(environment, script, **agent)

    assert "no approver is shown a request" in post("/pay")
    assert "ambiguous POST" in post("/login?_method=DELETE")
    assert "ambiguous POST" in post("/login", "-H 'X-HTTP-Method-Override: DELETE'")
    assert "sent" in post("/login") and site.writes == ["POST /login"]

    (view,) = [one for one in operations_in(provost, environment) if "take_over" in one["command"]]
    provost.output("token", "revoke", issued["token_id"])
    stranger.sees("Sign in to Provost")
    assert provost.json("op", "wait", view["operation_id"])["state"] == "cancelled"
    wait_for(lambda: provost.cli("desktop", "windows", environment).returncode == 0, "its end")
    (held,) = provost.observe_in(environment, f"curl -d to=me {site.url('/login')}")["held"]
    assert request_of(provost, held["operation_id"])["body"] == "to=me"
    stage.configure()
    provost.output("env", "destroy", environment)


def test_a_view_passes_the_bridge_to_a_daemon_with_tls_and_tells_of_its_end(provost, stranger):
    admin = Remote(provost).caller("lead", "admin")
    environment = provost.create_environment("--kind", "desktop", env=admin)
    with bridge_of(provost, env=admin) as bridge:
        stranger.enter(bridge)
        stranger.go(f"environments/{environment}")
        stranger.click("Take over")
        stranger.sees("you have control")
        (view,) = provost.json("op", "list", "--state", "running")
        provost.output("op", "cancel", view["operation_id"])
        stranger.sees("The view has ended")
    provost.output("desktop", "windows", environment)
