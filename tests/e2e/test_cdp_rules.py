"""A CDP client's attachment is an operation like any other."""

import pytest

import provost_sdk
from browsing import Browser
from calling import approve, as_holder, pending
from cdp_clients import ATTACH, DISCOVER, ScriptError, bridge_to, node_client
from driver import wait_for
from mocks.shop import Shop
from mocks.site import Site, page
from profiles import owner_with_site
from sandbox import allow, set_secret


@pytest.fixture
def client(mocks):
    with node_client() as made:
        yield made


def rule(user, effect):
    match = {"user": user, "action": "browser", "command": "browser connect"}
    return {"id": f"cdp-{effect}", "match": match, "effect": effect}


def running(provost):
    return provost.json("op", "list", "--state", "running")


def test_tokens_and_policy_decide_who_attaches(provost, mocks, client):
    mocks.configure(provost, listen="127.0.0.1:0")
    url = provost.start_daemon()["url"]
    token = provost.token("ann")
    environment = provost.create_environment("--kind", "browser", **as_holder(token))
    address = f"{url}/v1/environments/{environment}/cdp"
    with provost_sdk.Provost(url=url, token=token) as sdk:
        endpoint = sdk.environment(environment).browser.cdp_endpoint()
    for stranger, status in [(None, "401"), (provost.token("ann", tenant="others"), "404")]:
        for form in (address, endpoint["endpoint_url"]):
            with pytest.raises(ScriptError, match=status):
                client.attach(form, stranger)
    client.attach(address, token)
    client("await browser.close();")

    mocks.configure(provost, listen="127.0.0.1:0", policy=[rule("ann", "deny")])
    with pytest.raises(ScriptError, match=r"(?s)403.*cdp-deny"):
        client.attach(address, token)

    mocks.configure(provost, listen="127.0.0.1:0", policy=[rule("ann", "ask")])
    start = f"globalThis.attaching = (async () => {{ {ATTACH} }})();"
    client(start, url=endpoint["endpoint_url"], headers=endpoint["headers"])
    approve(provost, pending(provost))
    assert client("await attaching; return page.evaluate('1 + 1');") == 2

    (listed,) = [one for one in provost.json("token", "list") if one["tenant"] == "default"]
    provost.output("token", "revoke", listed["token_id"])
    client.await_end()


def test_a_high_risk_click_is_held(provost, mocks, client):
    shop = Shop(mocks)
    shop.orders.append({"id": "o-1", "sku": "a", "key": None})
    button = "<button onclick=\"fetch('/orders/o-1', {method: 'DELETE'})"
    button += ".then(() => this.textContent = 'Gone')\">Delete</button>"
    serve = shop.server.respond
    shop.server.respond = lambda request: page(button) if request.target == "/" else serve(request)
    mocks.configure(provost, capabilities=shop.capabilities())
    browser = Browser.create(provost, *allow(shop.at))
    with bridge_to(browser) as bridge:
        client.attach(bridge.url)
        client("await page.goto(url); await page.click('button');", url=shop.url + "/")
        approval = pending(provost)
        assert (approval["target"], len(shop.orders)) == ("shop/orders/o-1", 1)
        approve(provost, approval)
        client("await page.getByText('Gone').waitFor(); await browser.close();")
        (held,) = provost.json("op", "wait", bridge.next_operation())["held"]
    assert (held["target"], shop.orders) == ("shop/orders/o-1", [])


def test_an_exposed_secret_and_a_client_never_meet(provost, mocks, client, canary):
    exposing = {"id": "expose", "grant": {"unsafe_expose_secrets": ["PW"]}, "match": {}}
    mocks.configure(provost, policy=[exposing])
    set_secret(provost, "PW", canary, "--host", "api.test")
    site = Site(mocks)
    site["/"] = "<input type=password>"
    first, second = (
        Browser.create(provost, "--unsafe-expose-secret", "PW", site=site) for _ in range(2)
    )
    first.go(site.url("/"))
    first.do("type", selector="input", secret="PW")
    with bridge_to(first) as bridge, pytest.raises(ScriptError, match="real value was typed"):
        client.attach(bridge.url)
    assert not provost.environment(first.environment)["has_had_cdp_client"]
    with bridge_to(second) as bridge:
        client.attach(bridge.url)
        client("await page.goto(url); await browser.close();", url=site.url("/"))
    word, message = second.refusal("type", selector="input", secret="PW")
    assert (word, "CDP client" in message) == ("forbidden", True)


def test_a_client_does_not_get_past_a_bad_certificate(provost, mocks, client):
    mocks.configure(provost)
    site = Site(mocks, certificate=mocks.authority.issue(["other.test"]))
    site["/"] = "Behind"
    with bridge_to(Browser.create(provost, site=site)) as bridge:
        client.attach(bridge.url)
        client("await page.goto(url);", url=site.url("/", "other.test"))
        assert "net::ERR_" in client.error("await page.goto(url);", url=site.url("/"))
        wait_for(lambda: client("return page.url()").startswith("chrome-error:"), "the warning")
        assert (
            client("return page.evaluate('typeof certificateErrorPageController')") == "undefined"
        )
        client("await page.keyboard.type('thisisunsafe');")
        assert "net::ERR_" in client.error("await page.goto(url);", url=site.url("/"))
    assert len(site.requests) == 1


def test_the_browser_outlasts_a_pause_and_the_daemon(provost, browser, client):
    browser.show("<input value=kept>")
    with bridge_to(browser) as bridge:
        client.attach(bridge.url)
        bridge.next_operation()
        provost.output("env", "pause", browser.environment)
        client("globalThis.asked = page.inputValue('input');")
        provost.output("env", "resume", browser.environment)
        assert client("return asked;") == "kept"

        for end in (lambda: provost.output("daemon", "stop"), provost.kill_daemon):
            end()
            client.await_end()
            client.attach(bridge.url)
            assert client("return page.inputValue('input');") == "kept"
            assert [one["operation_id"] for one in running(provost)] == [bridge.next_operation()]
        provost.output("env", "destroy", browser.environment)
        client.await_end()


def test_a_profile_keeps_a_clients_login_and_gives_it_no_cookie(provost, mocks, client, canary):
    owner = owner_with_site(provost, mocks, canary)
    owner.create_profile()
    visit = "await page.goto(url); await page.getByText('Finished').waitFor();"
    first = Browser(provost, owner.open())
    with bridge_to(first) as bridge:
        client.attach(bridge.url)
        client(visit + "await browser.close();", url=owner.site.url("/login?ann"))
        provost.output("op", "wait", bridge.next_operation())
    assert owner.profile()["cookies"] == 3
    provost.output("env", "destroy", first.environment)

    second = Browser(provost, owner.open())
    assert sum("[http_only]" in line for line in second.do("cookies").lines) == 1
    assert owner.whoami(second.environment) == "ann"
    with bridge_to(second) as bridge:
        client.attach(bridge.url)
        client(visit, url=owner.site.url("/whoami"))
        assert owner.site.last_login() == "ann"
        assert client(
            "return [context.pages().length, await page.evaluate('document.cookie')]"
        ) == [1, ""]
        # The hidden page through which the storage is saved.
        client(DISCOVER)
        assert {one["url"] for one in client("return found;")} - {""} == {owner.site.url("/whoami")}
        # Puppeteer waits for the page of every tab that it is told of.
        pages = """const own = await require("puppeteer-core").connect({ browserWSEndpoint: url });
            return (await own.pages()).length;"""
        assert client(pages, url=bridge.url) == 1
        assert "no `file:` address" in client.error("await page.goto('file:///workspace/');")
        client("await page.evaluate('open(`file:///workspace/`); 0');")
        assert "file:" not in second.do("tabs").text


def test_a_secure_cookie_of_localhost_does_not_keep_a_client_out(provost, client):
    provost.write("index.html", "<script>document.cookie = 'theme=dark; Secure'</script>")
    server = ["--start", "python3 -m http.server 8000", "--ready", "tcp:8000"]
    browser = Browser.create(provost, "--workspace", ".", *server)
    browser.go("http://localhost:8000/")
    with bridge_to(browser) as bridge:
        client.attach(bridge.url)
        assert client("return page.evaluate('document.cookie')") == ""
    assert browser.do("cookies").text.count('"theme"') == 1
