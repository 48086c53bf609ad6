"""Who gets into the console, and who does not."""

import json
import socket

import pytest

from calling import as_holder
from conftest import ORDINARY_UID
from consoles import bridge_of, person, stage, stranger  # noqa: F401
from driver import Provost, wait_for
from mocks.identity_provider import IdentityProvider
from mocks.site import Site

# ruff: noqa: F811
pytestmark = pytest.mark.needs_node


def ask(provost, **options):
    done = provost.cli("run", "--no-wait", "--json", "--", "echo", "deploy", **options)
    assert done.returncode == 122, done.stderr
    return json.loads(done.stdout)


def redeem(provost, link):
    url, _, code = link.partition("/#code=")
    return provost.request("POST", "/console/session", token=code, url=url)


def test_the_command_opens_a_link_that_works_once(stage, stranger):
    provost = stage.provost
    opener = provost.write(
        "opener.sh", '#!/bin/sh\nprintf "%s %s" "$1" "$PROVOST_TOKEN" >new; mv new opened\n', 0o755
    )
    token = provost.token("lead", "admin")
    with bridge_of(provost, env={"BROWSER": str(opener), "PROVOST_TOKEN": token}) as bridge:
        wait_for((provost.workspace / "opened").exists, "the browser")
        (link,) = (provost.workspace / "opened").read_text().split()
        stranger.visit(link)
        stranger.sees("admin · default")
        kept = stranger.run("return [page.url(), await context.storageState()]")
        assert kept[1]["cookies"] == [] and "code=" not in kept[0]
        assert token not in json.dumps(kept) + link
        assert redeem(provost, link).status == 401

        key = kept[1]["origins"][0]["localStorage"][0]["value"]
        assert provost.request("GET", "/v1/identity", token=key, url=bridge.url).status == 200
        assert provost.request("GET", "/v1/identity", token=key, url=stage.url).status == 401
        assert provost.request("POST", "/v1/tokens", {"user": "x"}, key, bridge.url).status == 403
        stranger.click("Sign out")
        stranger.sees("Enter prints a new one")
        assert provost.request("GET", "/v1/identity", token=key, url=bridge.url).status == 401
        stranger.visit(link)
        stranger.sees("this link has been used or has expired")
    assert b"--port must be a number" in provost.cli("console", "--port", "70000").stderr


def test_the_owner_needs_no_listen_and_a_page_starts_no_daemon(provost, stranger):
    with bridge_of(provost) as bridge:
        stranger.enter(bridge)
        stranger.sees("Nothing has run yet")
        assert not provost.json("daemon", "status").get("url")
        provost.output("daemon", "stop")
        stranger.sees("the daemon is not running")
        provost.sh("echo again")
        stranger.sees("echo again", ".rows")


def test_another_origin_can_neither_act_on_the_console_nor_read_it(stage, person):
    provost, console = stage.provost, stage.bridge.url
    asked = ask(provost)
    approve = f"/v1/approvals/{asked['approval_id']}/approve"
    # As a sandbox's published port is: the host of the daemon's listener, with another port.
    site = Site(stage.mocks, https=False)
    site["/"] = "another origin"
    person.run("globalThis.own = await context.newPage(); await own.goto(url)", url=stage.url)
    person.run(
        """await own.getByLabel("paste a token").fill(token);
        await own.keyboard.press("Enter");
        await own.getByText("admin · default").waitFor();""",
        token=provost.token("lead", "admin"),
    )
    outcomes = person.run(
        """
        const other = await context.newPage();
        await other.goto(origin);
        const tried = await other.evaluate(async ([bases, approve]) => {
          const told = [];
          for (const base of bases) {
            const outcome = (sent) => sent.then((reply) => reply.status, () => "refused");
            const headers = { Authorization: "Bearer guess" };
            told.push(await outcome(fetch(`${base}/v1/approvals`, { credentials: "include" })));
            told.push(await outcome(fetch(base + approve, { method: "POST", headers })));
            const blind = { method: "POST", mode: "no-cors", credentials: "include" };
            await outcome(fetch(base + approve, blind));
            const socket = new WebSocket(`${base.replace("http", "ws")}/v1/environments/web/view`);
            told.push(await new Promise((end) => {
              socket.onopen = () => end("open");
              socket.onerror = () => end("refused");
            }));
            const frame = Object.assign(document.createElement("iframe"), { src: `${base}/` });
            await new Promise((end) => { frame.onload = end; document.body.append(frame); });
          }
          return told;
        }, [bases, approve]);
        const framed = other.frames().slice(1).filter((frame) => frame.url().startsWith("http"));
        const rebound = await other.goto(bases[0].replace("127.74.20.1", "rebound.test"));
        return [tried, framed.length, rebound.status()];
        """,
        origin=f"http://127.0.0.1:{site.server.port}/",
        bases=[console, stage.url],
        approve=approve,
    )
    assert outcomes == [["refused"] * 6, 0, 403]
    assert provost.json("approval", "show", asked["approval_id"])["votes"] == []

    # Not even a key helps from there, while the same request from the console's origin counts.
    key = redeem(provost, stage.bridge.link()).json["key"]
    for origin, status in (
        (f"http://127.0.0.1:{site.server.port}", 403),
        ("null", 403),
        (console, 200),
    ):
        connection = provost.connect(console)
        connection.request(
            "POST", approve, headers={"Authorization": f"Bearer {key}", "Origin": origin}
        )
        assert connection.getresponse().status == status
        connection.close()
    provost.output("op", "wait", asked["operation_id"])


def test_without_a_key_the_bridge_gives_only_the_page(stage):
    provost, url = stage.provost, stage.bridge.url
    page = provost.request("GET", "/", url=url)
    assert page.body == provost.request("GET", "/", url=stage.url).body
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    for path in ("/v1/identity", "/console/../v1/identity", "/?/v1/identity", "/metrics", "/mcp"):
        assert provost.request("GET", path, url=url).status == 401
    # A second request on the connection of one that needs no key.
    host, port = url.removeprefix("http://").split(":")
    with socket.create_connection((host, port)) as connection:
        head = (
            f"HTTP/1.1\r\nHost: {host}:{port}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
        )
        connection.sendall(f"GET / {head}".encode())
        replies = connection.makefile("rb")
        assert replies.readline().startswith(b"HTTP/1.1 200")
        connection.sendall(f"GET /v1/identity {head}".encode())
        connection.shutdown(socket.SHUT_WR)
        assert b"owner" not in replies.read()


@pytest.mark.needs_root
def test_another_user_of_the_machine_cannot_use_a_link(stage):
    link = stage.bridge.link()
    url, _, code = link.partition("/#code=")
    other = Provost(stage.provost.programs, stage.provost.make_folder("other"), ORDINARY_UID)
    words = [
        "curl",
        "-s",
        "-X",
        "POST",
        "-H",
        f"Authorization: Bearer {code}",
        f"{url}/console/session",
    ]
    assert json.loads(other.host(words, cwd="/").stdout)["status"] == 403
    assert "key" in json.loads(stage.provost.host(words).stdout)


def test_no_grant_lets_a_sandbox_reach_the_console(stage):
    site = Site(stage.mocks, https=False)
    site["/"] = "reached"
    console = stage.bridge.url.removeprefix("http://")
    names = {"api.test": "127.0.0.1", "other.test": console.partition(":")[0]}
    named = f"other.test:{console.partition(':')[2]}"
    stage.configure(network={"hosts": names})
    script = f"curl -s {site.url('/')}; curl -s http://{named}/"
    done = stage.provost.observe(script, "--allow", site.at("api.test"), "--allow", named)
    stage.configure()
    printed = done["result"]["stdout"]["text"]
    assert "reached" in printed and "app.js" not in printed
    assert [one["rule"] for one in done["blocked"]] == ["builtin.daemon"]


def test_nobody_approves_their_own_proposal_through_a_remote_daemon(stage, stranger):
    provost = stage.provost
    remote = {"PROVOST_URL": stage.url, "PROVOST_TOKEN": provost.token("ana", "admin")}
    asked = ask(provost, env=remote, cwd=provost.make_folder("empty"))
    with bridge_of(provost, env=remote) as bridge:
        stranger.enter(bridge)
        stranger.go(f"inbox/approvals/{asked['approval_id']}")
        stranger.click("Approve")
        stranger.click("Approve", "dialog")
        stranger.sees("Not allowed", "dialog")
    assert provost.operation(asked["operation_id"])["state"] == "awaiting_approval"

    stranger.sign_in(stage.url, provost.token("bo", "approver"))
    stranger.sees("approver · default")
    assert stranger.texts("aside nav .label") == ["Runs", "Inbox", "Environments", "Metrics"]
    stranger.go(f"inbox/approvals/{asked['approval_id']}")
    stranger.click("Approve")
    stranger.click("Approve", "dialog")
    stranger.sees("approver:bo", ".facts")
    assert provost.json("op", "wait", asked["operation_id"])["state"] == "completed"


def test_an_agent_sees_only_its_own_until_its_token_is_revoked(stage, stranger):
    provost = stage.provost
    issued = provost.json("token", "create", "--user", "bot")
    provost.sh("echo of-the-owner", "--operation-id", "owners")
    provost.sh("echo of-the-bot", cwd=provost.make_folder("empty"), **as_holder(issued["token"]))
    stranger.sign_in(stage.url, "made-up")
    stranger.sees("the token is unknown, expired or revoked")
    stranger.sign_in(stage.url, issued["token"])
    stranger.sees("of-the-bot", ".rows")
    assert len(stranger.texts(".rows > a")) == 1
    assert stranger.texts("aside nav .label") == ["Runs", "Inbox", "Environments"]
    for place, title in (("operations/owners", "Not found"), ("audit", "Not allowed")):
        stranger.go(place)
        stranger.sees(title, "[role=alert]")
    provost.output("token", "revoke", issued["token_id"])
    stranger.sees("Sign in to Provost")
    assert issued["token"] not in stranger.run(
        "return page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))"
    )


def test_a_person_signs_in_at_the_identity_provider(stage, stranger):
    provider = IdentityProvider({"lead": ["ops"]})
    with provider.started():
        roles = [{"group": "ops", "role": "approver", "tenant": "shop"}]
        stage.configure(oidc={"issuer": provider.issuer, "client_id": "RS256", "roles": roles})
        stranger.visit(f"{stage.url}/#/inbox")
        stranger.click("Sign in with your identity provider")
        link = stranger.run(
            "return page.getByText('Open your identity provider').getAttribute('href')"
        )
        provider.confirm(link, "lead")
        stranger.sees("approver · shop")
        stranger.sees("Nothing waits for you")
    stage.configure()
