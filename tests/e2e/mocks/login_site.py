"""A site that gives a browser a login in every kind of storage, and hears what it has later."""

import json
import threading
from http.cookies import SimpleCookie
from urllib.parse import urlsplit

from mocks.web import Response

DATABASE = """
const result = (request) =>
  new Promise((resolve) => { request.onsuccess = () => resolve(request.result); });
async function store(mode) {
  const opening = indexedDB.open("app", 3);
  opening.onupgradeneeded = () => {
    opening.result.createObjectStore("logins", {keyPath: "id"}).createIndex("by_token", "token");
  };
  return (await result(opening)).transaction("logins", mode).objectStore("logins");
}
async function logIn(path) {
  const token = await (await fetch(path)).text();
  localStorage.token = token + "\\ud800";
  const record = {id: 1, token, at: new Date(5), bytes: Uint16Array.of(7, 8)};
  record.file = new Blob([token]);
  record.itself = record;
  const logins = await store("readwrite");
  logins.put(record);
  await new Promise((resolve) => { logins.transaction.oncomplete = resolve; });
}
"""
SCRIPTS = {
    "/login": 'await logIn("/token" + location.search);',
    # It goes on once the test lets it, which is between two steps.
    "/later": 'logIn("/held" + location.search).then(() => fetch("/done"));',
    "/whoami": """
        const [record] = await result((await store("readonly")).index("by_token").getAll());
        const isWhole = record && record.itself === record && record.at.getTime() === 5 &&
          record.bytes[1] === 8 && await record.file.text() === record.token;
        const local = localStorage.token?.replace(/\\ud800$/, "!");
        const body = JSON.stringify({local, indexed: isWhole && record.token});
        await fetch("/report", {method: "POST", body});
    """,
    "/key": """
        const kind = {name: "HMAC", hash: "SHA-256"};
        const key = await crypto.subtle.generateKey(kind, false, ["sign"]);
        const opening = indexedDB.open("keys");
        opening.onupgradeneeded = () => opening.result.createObjectStore("keys").put(key, 1);
        await result(opening);
    """,
    "/buy": 'await fetch("/order", {method: "POST"});',
    "/hoard": 'localStorage.hoard = "\\u0001".repeat(2e6); document.cookie = "session=hoarder";',
    "/worker": """
        await navigator.serviceWorker.register("/worker.js");
        await navigator.serviceWorker.ready;
    """,
}
WORKER = b"onfetch = (event) => event.respondWith(fetch(event.request));"
COOKIES = {"session": "HttpOnly", "lasting": "Max-Age=9999", "partitioned": "Partitioned"}


class LoginSite:
    """A login has the name in its query. Its token is that name and the canary."""

    def __init__(self, mocks, canary):
        self.canary = canary
        self.server = mocks.https(self.respond)
        self.reports = []
        self.go_on = threading.Event()
        mocks.callback(self.go_on.set)
        self.rules = [self.server.at("api.test"), self.server.at("other.test")]

    def url(self, path, host="api.test"):
        return self.server.url(path, host)

    def respond(self, request):
        _, _, path, name, _ = urlsplit(request.target)
        if path == "/held":
            self.go_on.wait()
        if path in ("/token", "/held"):
            token = f"{name}-{self.canary}"
            return CookieResponse(token.encode(), headers={"cache-control": "no-store"})
        if path == "/report":
            cookies = SimpleCookie(request.headers.get("cookie", ""))
            report = {name: cookie.value for name, cookie in cookies.items()}
            self.reports.append(report | json.loads(request.body))
        if path == "/worker.js":
            return Response(WORKER, headers={"content-type": "text/javascript"})
        script = f'{DATABASE}{SCRIPTS.get(path, "")}\ndocument.body.append("Finished");'
        page = f'<link rel=icon href="data:,"><body><script type=module>{script}</script>'
        return Response(page.encode(), headers={"content-type": "text/html"})

    def last_login(self):
        """The name that the last report has everywhere. None if it has nothing anywhere."""
        report = self.reports.pop()
        if not report:
            return None
        token = report.get("session", "")
        assert report == dict.fromkeys([*COOKIES, "indexed"], token) | {"local": token + "!"}
        return token.removesuffix(f"-{self.canary}")


class CookieResponse(Response):
    """Its body is also the value of each cookie."""

    def fields(self):
        token = self.body.decode()
        cookies = [f"{name}={token}; Secure; Path=/; {rest}" for name, rest in COOKIES.items()]
        return [*super().fields(), *(("set-cookie", cookie) for cookie in cookies)]
