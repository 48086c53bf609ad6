"""A hostile script of a CDP client wins `cookieStore` back, and finds no cookie in it."""

import pytest

from browsing import Browser
from cdp_clients import bridge_to, node_client
from driver import wait_for
from mocks.shop import http_route
from mocks.site import Site, page

# A frame that is made with the stack all but full escapes the driver's script. The cookie that the
# script sets for itself shows that its store and its listener work.
HOSTILE = """{ const frame = document.createElement("iframe"), body = document.body;
  body.append(""); let made;
  const dive = () => { try { dive(); } catch {}
    if (!made) { body.append(frame); made = frame.contentWindow; } };
  dive();
  const store = made.cookieStore, seen = new Set();
  store.onchange = ({ changed }) => changed.forEach(({ name }) => seen.add(name));
  window.hunt = async (url, method) => {
    await fetch(url, { method });
    const own = `own${Math.random()}`;
    await store.set(own, "1");
    while (!seen.has(own)) await new Promise((resolve) => setTimeout(resolve, 5));
    for (const { name } of await store.getAll()) seen.add(name);
    return [...seen].filter((name) => !name.startsWith("own"));
  }; 0 }"""
LINES = {
    "plain": "plain=1",
    "quoted": 'quoted="a; HttpOnly2',
    "crowded": "crowded=1" + "; x" * 20 + "; HttpOnly",
    "closed": "closed=1; httponly",
}


@pytest.fixture
def client(mocks):
    with node_client() as made:
        yield made


def site_with_cookies(mocks, **options):
    site = Site(mocks, **options)
    site["/"] = "Home"
    for name, line in LINES.items():
        site[f"/{name}"] = page("", headers={"set-cookie": line})
    return site


def hunt(client, path, method="GET"):
    return client("return page.evaluate((all) => hunt(...all), all);", all=[path, method])


def flags(browser):
    lines = browser.do("cookies").lines
    return {line.split('"')[1]: "[http_only]" in line for line in lines if '"own' not in line}


@pytest.mark.parametrize("protocol", ["h2", "http/1.1"])
def test_a_cookie_is_closed_before_it_arrives(provost, mocks, client, protocol):
    mocks.configure(provost)
    site = site_with_cookies(mocks, protocols=[protocol])
    browser = Browser.create(provost, site=site)
    # This leaves a connection open that the gateway does not read.
    browser.go(site.url("/"))
    with bridge_to(browser) as bridge:
        client.attach(bridge.url)
        client("await page.evaluate(script);", script=HOSTILE)
        assert [hunt(client, f"/{name}") for name in LINES] == [[]] * len(LINES)
        assert hunt(client, "/plain?odd", "X1!") == []
    assert all(f"{name}=" in site.requests[-1].headers["cookie"] for name in LINES)
    assert flags(browser) == {name: name == "closed" for name in LINES}


def test_it_holds_for_a_held_request_and_a_new_daemon_and_ends_with_a_stop(provost, mocks, client):
    site = site_with_cookies(mocks)
    capability = {"risk": "low", "routes": [http_route("POST", site.url("/plain"))]}
    mocks.configure(provost, capabilities={"note.add": capability})
    browser = Browser.create(provost, site=site)
    browser.go(site.url("/"))
    with bridge_to(browser) as bridge:
        client.attach(bridge.url)
        client("await page.evaluate(script);", script=HOSTILE)
        assert hunt(client, "/plain", "POST") == []
        stays = """document.onclick = async () => document.body.append(
            `Found [${await hunt("/quoted")}]`); document.body.innerHTML.length"""
        client("await page.evaluate(script); await browser.close();", script=stays)
    assert flags(browser) == {"plain": False}

    provost.output("env", "pause", browser.environment)
    provost.output("env", "resume", browser.environment)
    provost.output("env", "update", browser.environment, "--allow", site.at())
    provost.kill_daemon()
    browser.do("click", at={"x": 5, "y": 5}, reason="any click")
    browser.do("wait", text="Found []")
    assert flags(browser) == {"plain": False, "quoted": False}
    assert provost.json("env", "show", browser.environment)["has_had_cdp_client"]

    provost.output("env", "update", browser.environment, "--idle-ttl", "200ms")
    wait_for(lambda: provost.environment(browser.environment)["state"] == "stopped", "the stop")
    provost.output("env", "update", browser.environment, "--idle-ttl", "1h")
    browser.go(site.url("/plain"))
    assert (
        'text "plain=1"' in browser.show("<script>document.write(document.cookie)</script>").lines
    )
