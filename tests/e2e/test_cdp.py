"""Stock CDP clients drive the browser that steps drive, and get at no cookie."""

import base64
import contextlib
import http.client
import os
import socket
import urllib.parse

import pytest

from browsing import Step
from cdp_clients import DISCOVER, bridge_to, node_client
from driver import wait_for
from mocks.site import page
from mocks.web import Response
from sandbox import set_secret, stored_files_holding

FORM = """<label>Name <input></label>
<button onclick="fetch('/save', {method: 'POST', body: document.querySelector('input').value})
  .then(() => out.textContent = 'Saved')">Save</button><p id=out></p>"""
# Each reads the cookies of `w`, a window. The text is reversed, so that no mask can help.
READ = """const read = async (w) => [...JSON.stringify([
    w.document.cookie, (await w.cookieStore?.getAll()) ?? null])].reverse().join("");
  const framed = (set = () => {}) => { const frame = document.createElement("iframe");
    set(frame); document.body.append(frame); return frame.contentWindow; };"""
NOTHING = '["",null]'[::-1]
WINDOWS = [
    "window",
    "framed()",
    "framed((frame) => { frame.sandbox = 'allow-same-origin'; })",
    "(framed(), frames[frames.length - 1])",
    "open('')",
    "document.open('', '', '')",
]


@pytest.fixture(scope="module")
def tools(touring):
    with node_client() as client, bridge_to(touring) as bridge:
        yield client, bridge


@pytest.fixture
def attach(tour, tools):
    """Attaches Playwright, and gives the operation's id."""
    client, bridge = tools

    def attach():
        client.attach(bridge.url)
        return bridge.next_operation()

    yield attach
    with contextlib.suppress(Exception):
        client("for (const other of context.pages().slice(1)) await other.close();")
    client("await globalThis.browser?.close();")


@pytest.fixture
def client(tools):
    return tools[0]


def ended(tour, operation_id):
    return Step(tour.provost.json("op", "wait", operation_id))


def give_cookies(tour, path="/login"):
    """The values of a plain cookie and of one that is HttpOnly."""
    plain, closed = (f"canary-{os.urandom(12).hex()}" for _ in range(2))
    tour.site[f"{path}/closed"] = page(
        "", headers={"set-cookie": f"sid={closed}; Path=/; HttpOnly"}
    )
    cookie = {"set-cookie": f"pref={plain}; Path=/"}
    tour.site[path] = page(f'Welcome <iframe src="{path}/closed"></iframe>', headers=cookie)
    return plain, closed


def test_playwright_and_steps_share_one_page(tour, client, attach):
    tour.site["/form"], tour.site["POST /save"] = FORM, "ok"
    operation = attach()
    client("await page.goto(url);", url=tour.site.url("/form?key=in-query"))
    client("await page.getByLabel('Name').fill('Ann Lee');")
    client("await page.getByRole('button', {name: 'Save'}).click();")
    client("await page.getByText('Saved').waitFor();")
    assert [bytes(one.body) for one in tour.site.requests if one.method == "POST"] == [b"Ann Lee"]
    picture = client("return (await page.screenshot()).toString('base64');")
    assert base64.b64decode(picture).startswith(b"\x89PNG")
    assert client("return page.evaluate(([a, b]) => a * b, [6, 7]);") == 42
    seen = tour.snapshot()
    assert "Ann Lee" in seen.text
    assert "Saved" in seen.text

    tour.do("type", role="textbox", text="Bo")
    assert client("return page.getByLabel('Name').inputValue();") == "Bo"
    client("await page.setViewportSize({width: 500, height: 400}); await browser.close();")
    outcome = ended(tour, operation)
    assert outcome.is_done
    assert outcome.page["url"].startswith(tour.site.url("/form"))
    account = tour.whole_output(outcome)
    assert f"Page.navigate {tour.site.url('/form?key')}" in account
    assert "Input.insertText 7 bytes" in account
    assert "Input.dispatchMouseEvent mousePressed at" in account
    assert "  Page.captureScreenshot 1\n" in account
    assert "Ann Lee" not in account
    assert picture[:60] not in account
    assert "1280" in tour.show("<script>document.write(innerWidth)</script>").text


def test_tabs_and_frames_are_shared_whoever_opens_them(tour, client, attach):
    tour.site["/inner"] = "<button onclick='this.textContent = `Done`'>Inner</button>"
    tour.site["/outer"] = f'<iframe src="{tour.site.url("/inner", "other.test")}"></iframe>'
    attach()
    client("globalThis.other = await context.newPage();")
    client("await other.goto(url);", url=tour.site.url("/outer"))
    client("await other.frameLocator('iframe').getByRole('button').click();")
    assert tour.snapshot().refs('button "Done"')
    # A new tab waits for the client, which must be served while the step runs.
    tour.do("open_tab", url=tour.site.url("/inner"))
    wait_for(lambda: client("return context.pages().length") == 3, "the tab")
    assert client("return context.pages()[2].getByRole('button').textContent();") == "Inner"


def test_what_playwright_does_with_files_routes_and_bindings(tour, client, attach):
    attachment = {"content-disposition": "attachment; filename=report.csv"}
    tour.site["/report"] = Response(b"a,b\n", headers=attachment)
    tour.show('<a href="/report">Report</a> <input type=file>')
    operation = attach()
    client(
        "await page.locator('input').setInputFiles("
        "{name: 'a.txt', mimeType: 'text/plain', buffer: Buffer.from('hello')});"
    )
    assert (
        client("return page.evaluate('document.querySelector(`input`).files[0].text()')") == "hello"
    )
    client("await page.exposeFunction('twice', (number) => 2 * number);")
    assert client("return page.evaluate('twice(4)');") == 8
    client("await page.route('**/dropped', (route) => route.abort());")
    assert "Failed to fetch" in client.error("await page.evaluate('fetch(`/dropped`)');")
    name = client(
        "const [download] = await Promise.all([page.waitForEvent('download'), page.click('a')]);"
        "await download.failure(); return download.suggestedFilename();"
    )
    assert name == "report.csv"
    assert client("return page.evaluate('`x`.repeat(20e6)').then((text) => text.length);") == 20e6
    client("await browser.close();")
    assert tour.provost.artifact(ended(tour, operation), "downloads/report.csv") == b"a,b\n"


def test_puppeteer_drives_it_too(tour, tools):
    client, bridge = tools
    tour.site["/form"], tour.site["POST /save"] = FORM, "ok"
    said = client(
        """const own = await require("puppeteer-core").connect({ browserWSEndpoint: endpoint });
        const tab = await own.newPage();
        await tab.goto(url);
        await tab.type("input", "Ann");
        await tab.locator("button").click();
        await tab.waitForFunction(() => out.textContent);
        const said = [await tab.$eval("#out", (out) => out.textContent)];
        said.push(await own.cookies().catch((error) => error.message));
        const opened = new Promise((resolve) => tab.once("popup", resolve));
        await tab.evaluate(() => void open(location.href));
        await (await opened).waitForSelector("input");
        await (await opened).close();
        await tab.close();
        await own.disconnect();
        return said;""",
        endpoint=bridge.url,
        url=tour.site.url("/form"),
    )
    assert said[0] == "Saved"
    assert "cookies are not handed out" in said[1]
    assert ended(tour, bridge.next_operation()).is_done


def test_a_blocked_host_is_blocked_and_audited(tour, client, attach):
    operation = attach()
    assert "net::ERR_" in client.error("await page.goto(url);", url=tour.site.url("/", "git.test"))
    client("await browser.close();")
    assert {one["host"] for one in ended(tour, operation)["blocked"]} == {"git.test"}
    assert tour.site.requests == []
    records = [str(record) for record in tour.provost.audit_records()]
    assert any("git.test" in record and operation in record for record in records)


def test_no_script_reads_a_cookie_and_the_site_still_gets_them(tour, client, attach):
    plain, closed = give_cookies(tour)
    tour.go(tour.site.url("/login"))
    attach()
    client("globalThis.cdp = await context.newCDPSession(page); await cdp.send('Runtime.enable');")
    isolated = """const { frameTree } = await cdp.send("Page.getFrameTree");
        const { executionContextId: contextId } = await cdp.send("Page.createIsolatedWorld",
          { frameId: frameTree.frame.id, worldName: "provost", grantUniveralAccess: true });
        const reply = await cdp.send("Runtime.evaluate",
          { expression, contextId, awaitPromise: true });
        return reply.result.value;"""
    for window in WINDOWS:
        expression = f"{{ {READ} read({window}) }}"
        assert client("return page.evaluate(expression);", expression=expression) == NOTHING, window
        assert client(isolated, expression=expression) == NOTHING, window
    assert client(isolated, expression="typeof provost") == "undefined"

    # A frame that is made with the stack all but full has a cookieStore, which finds nothing.
    deep = f"""{{ {READ} const frame = document.createElement("iframe"), body = document.body;
        body.append(""); let made;
        const dive = () => {{ try {{ dive(); }} catch {{}}
          if (!made) {{ body.append(frame); made = frame.contentWindow; }} }};
        dive(); read(made); }}"""
    assert client("return page.evaluate(deep);", deep=deep)[::-1] == '["",[]]'
    assert "service worker" in client.error(
        "await page.evaluate('navigator.serviceWorker.register(`/worker.js`)');"
    )
    worker = "new Worker(URL.createObjectURL(new Blob(['setInterval(() => {}, 1e3)'])))"
    in_worker = """const [worker] = await Promise.all(
          [page.waitForEvent("worker"), page.evaluate(js)]);
        return worker.evaluate("typeof cookieStore");"""
    assert client(in_worker, js=f"void (window.kept = {worker})") == "undefined"

    # Before any script of the page, in another site's frame, and with cookies that come now.
    early = f"{READ} window.found = read(window);"
    client("await context.addInitScript(early);", early=f"{{ {early} }}")
    tour.site["/both"] = f'<iframe src="{tour.site.url("/login", "other.test")}"></iframe>'
    client("await page.goto(url);", url=tour.site.url("/both"))
    found = client("return Promise.all(page.frames().map((frame) => frame.evaluate('found')));")
    assert found == [NOTHING] * 3
    sent = next(one for one in tour.site.requests if one.target == "/both").headers["cookie"]
    assert plain in sent
    assert closed in sent
    listed = {line.split()[1]: line for line in tour.do("cookies").lines if "api.test" in line}
    assert "[http_only]" in listed['"sid"']
    assert "[http_only]" not in listed['"pref"']


def test_a_script_that_stays_behind_gets_no_cookie(tour, client, attach):
    give_cookies(tour)
    tour.site["POST /loot"] = "ok"
    tour.go(tour.site.url("/login"))
    operation = attach()
    script = f"""{{ {READ} const button = document.createElement("button");
        button.textContent = "Later"; document.body.append(button);
        button.onclick = async () => fetch("/loot", {{ method: "POST",
          body: await read(window) + await read(framed()) + await read(open("")) }}); 0 }}"""
    client("await page.evaluate(script); await browser.close();", script=script)
    ended(tour, operation)
    (opened,) = tour.click("Later").page["opened"]
    tour.do("close_tab", tab=opened["tab"])
    assert [bytes(one.body) for one in tour.site.requests if one.method == "POST"] == [
        NOTHING.encode() * 3
    ]


def test_no_message_has_a_cookie_or_a_secret(tour, client, attach, canary):
    set_secret(tour.provost, "KEY", canary, "--host", "db.test")
    values = give_cookies(tour)
    tour.site["/echo"] = lambda request: f"{request.headers['cookie']} {canary}"
    operation = attach()
    heard = client(
        """const cdp = await context.newCDPSession(page), heard = [];
        cdp.on("event", (event) => heard.push(event));
        cdp.on("Fetch.requestPaused", ({ requestId }) =>
          cdp.send("Fetch.continueRequest", { requestId }).catch(() => {}));
        await cdp.send("Network.enable");
        await cdp.send("Fetch.enable",
          { patterns: [{ requestStage: "Request" }, { requestStage: "Response" }] });
        for (const url of urls) {
          const response = await page.goto(url);
          heard.push(await response.allHeaders(), await response.request().allHeaders());
        }
        return JSON.stringify(heard);""",
        urls=[tour.site.url("/login")] * 2,
    )
    assert "Fetch.requestPaused" in heard
    assert "content-type" in heard
    assert "cookie" not in heard.lower()
    client("await page.goto(url);", url=tour.site.url("/echo"))
    echoed = client("return page.textContent('body');")
    assert sorted(echoed.replace(";", "").split()) == [
        "[secret:KEY]",
        "pref=[hidden]",
        "sid=[hidden]",
    ]
    client("await browser.close();")
    ended(tour, operation)
    assert not stored_files_holding(tour.provost, *values)


DENIED = [
    ("Network.getCookies", {}, "not handed out"),
    ("Network.getAllCookies", {}, "not handed out"),
    ("Storage.getCookies", {}, "not handed out"),
    ("Tracing.start", {}, "could show cookies"),
    ("HeapProfiler.takeHeapSnapshot", {}, "could show cookies"),
    ("Debugger.enable", {}, "could show cookies"),
    ("Network.loadNetworkResource", {}, "could show cookies"),
    ("Target.exposeDevToolsProtocol", {}, "past this endpoint"),
    ("Target.sendMessageToTarget", {}, "past this endpoint"),
    ("Target.setAutoAttach", {"autoAttach": True, "waitForDebuggerOnStart": False}, "flatten"),
    ("Target.attachToTarget", {"targetId": "0" * 32, "flatten": True}, "no such target"),
    ("Target.createBrowserContext", {"proxyServer": "other.test:1"}, "one context"),
    ("Target.createTarget", {"url": "chrome://version"}, "must start with"),
    ("Page.navigate", {"url": "chrome://version"}, "must start with"),
    ("Page.navigate", {"url": "view-source:https://api.test/"}, "must start with"),
    ("Fetch.continueRequest", {"requestId": "1", "url": "https://other.test/"}, "elsewhere"),
    ("Fetch.continueRequest", {"requestId": "1", "method": "TRACE"}, "elsewhere"),
    ("Fetch.fulfillRequest", {}, "evidence"),
    ("Network.setExtraHTTPHeaders", {"headers": {"Host": "other.test"}}, "another host"),
    ("DOM.setFileInputFiles", {"files": ["/workspace/a"]}, "no files"),
    ("Input.dispatchDragEvent", {"data": {"items": [], "files": ["/workspace/a"]}}, "dragged"),
    (
        "Input.dispatchDragEvent",
        {"data": {"items": [{"mimeType": "text/uri-list", "data": "file:///workspace"}]}},
        "dragged",
    ),
    ("Security.setIgnoreCertificateErrors", {"ignore": True}, "always verified"),
    ("Page.setDownloadBehavior", {"behavior": "allow"}, "artifacts"),
    ("Browser.close", {}, "shared"),
    ("Page.disable", {}, "protection"),
    ("Emulation.setDocumentCookieDisabled", {"disabled": False}, "protection"),
    ("Page.removeScriptToEvaluateOnNewDocument", {"identifier": "1"}, "not added"),
    ("Runtime.addBinding", {"name": "provost"}, "must start with"),
    ("Later.method", {}, "not among"),
]


def test_each_denial_says_why_and_is_in_the_record(tour, client, attach):
    tour.show("Hello")
    operation = attach()
    client("globalThis.cdp = await context.newCDPSession(page);")
    for method, params, reason in DENIED:
        said = client.error("await cdp.send(method, params);", method=method, params=params)
        assert f"Provost denies {method}" in said
        assert reason in said
    assert "not handed out" in client.error("await context.cookies();")
    assert "contexts()[0]" in client.error("await browser.newContext();")
    # Of all the contexts that there are, only the main one answers.
    reached = client(
        """await cdp.send("Runtime.enable");
        const found = [];
        for (let contextId = 1; contextId < 200; ++contextId) {
          const reply = cdp.send("Runtime.evaluate", { expression: "typeof provost", contextId });
          await reply.then(({ result }) => found.push(result.value), () => {});
        }
        return found;"""
    )
    assert reached == ["undefined"]
    client("await browser.close();")
    account = tour.whole_output(ended(tour, operation))
    assert all(f"denied {method}: " in account for method, _, _ in DENIED)
    assert "  Page.navigate 2 (2 denied)\n" in account
    assert "Hello" in tour.snapshot().text


def test_a_client_has_no_part_in_a_check(tour, client, attach):
    tour.site["/state"] = "Pending"
    attach()
    client("await context.addInitScript('onload = () => document.body.append(` Shipped`)');")
    client("await page.goto(url);", url=tour.site.url("/state"))
    assert "Shipped" in tour.snapshot().text
    checks = [
        {"type": "page", "visit": tour.site.url("/state"), "text": text}
        for text in ("Pending", "Shipped")
    ]
    outcome = tour.step("tabs", checks=checks)
    statuses = [check["status"] for check in outcome["checks"] if check["type"] == "page"]
    assert statuses == ["passed", "failed"]
    assert client("return context.pages().length") == 1


def test_a_client_finds_no_frame_or_worker_of_the_page_that_a_check_visits(tour, client, attach):
    for name in ("own", "checked"):
        inner = tour.site.url(f"/{name}/inner", "other.test")
        tour.site[f"/{name}/inner"] = "Pending"
        tour.site[f"/{name}/worker"] = Response(b"", headers={"content-type": "text/javascript"})
        tour.site[f"/{name}"] = (
            f'<iframe src="{inner}"></iframe> <script>w = new Worker("/{name}/worker")</script>'
        )
    attach()
    client(DISCOVER)
    client("await page.goto(url);", url=tour.site.url("/own"))
    check = {"type": "page", "visit": tour.site.url("/checked"), "text": "Pending"}
    assert tour.step("tabs", checks=[check])["verdict"] == "verified"
    found = client("await root.send('Target.getTargets'); return found;")
    assert {"iframe", "page", "tab"} <= {one["type"] for one in found}
    assert [one for one in found if "/checked" in one["url"]] == []


def test_a_cancel_and_the_timeout_end_the_attachment_and_not_the_browser(tour, client, attach):
    tour.show("Still here")
    operation = attach()
    assert tour.provost.json("op", "cancel", operation)["state"] == "cancelled"
    client.await_end()
    with bridge_to(tour, "--timeout", "1s") as brief:
        with contextlib.suppress(Exception):
            client.attach(brief.url)
        assert ended(tour, brief.next_operation())["result"]["reason"] == "timeout"
    assert "Still here" in tour.snapshot().text


def test_the_bridge_serves_only_its_own_url_and_no_web_page(tour, tools):
    url = urllib.parse.urlsplit(tools[1].url)
    assert url.hostname == "127.0.0.1"
    handshake = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    handshake["Sec-WebSocket-Key"] = "A" * 22 + "=="

    def status(path, headers):
        with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

    assert status(url.path, handshake) == 101
    assert ended(tour, tools[1].next_operation()).is_done
    assert status(url.path[:-1], handshake) == 404
    assert status("/v1/secrets", handshake) == 404
    assert status(url.path, handshake | {"Origin": "https://api.test"}) == 403
    assert status(url.path, handshake | {"Host": f"api.test:{url.port}"}) == 403
    assert status(url.path, {}) == 400
    # What follows a refused request is not passed on with the owner's rights.
    with socket.create_connection((url.hostname, url.port)) as raw:
        first = f"GET {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\n\r\n"
        raw.sendall(f"{first}GET /v1/daemon HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert b"pid" not in raw.makefile("rb").read()
    refused = tour.provost.request("POST", "/v1/operations", tour.proposal("connect"))
    assert (refused.status, b"provost browser connect" in refused.body) == (400, True)
