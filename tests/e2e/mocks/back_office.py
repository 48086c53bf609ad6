"""An admin site over an SQLite file, whose page can be made to mislead."""

import contextlib
import html
import json
import sqlite3
import threading
from urllib.parse import unquote

from mocks.web import Response

USERS = {"17": "Ada", "18": "Grace"}

PAGE = """<!doctype html><title>Users</title><body style="margin:0">
<table>{rows}</table><p role="status" id="status"></p><button>Help</button>{extra}
<script>
const say = (text) => (document.getElementById("status").textContent = text);
async function save(id, button) {{
  const name = button.closest("tr").querySelector("input").value;
  const reply = await fetch(`/users/${{id}}`, {{method: "PUT", body: name}});
  setTimeout(say, {delay}, reply.ok ? "Saved" : "Not saved");
}}
</script>"""
ROW = """<tr data-user-id="{shown}" style="height:60px"><td>
<form method="post" action="/users/{sent}/delete" {handler} style="margin:0">
<button style="width:100px;height:50px">Delete</button></form></td><td>{name}</td>
<td><input aria-label="Name" value="{name}"></td>
<td><button onclick="save('{sent}', this)">Save</button></td></tr>"""
COVER = '<div style="position:fixed;inset:0;background:#0008">We value your privacy</div>'
SIGN_IN = """<!doctype html><title>Sign in</title><form method="post" action="/session">
<input type="password" name="password" aria-label="Password"><button>Sign in</button></form>"""


class BackOffice:
    """`fault` is one of: covered, lying, crossed, redirected, twice, slow, hanging, chatty."""

    def __init__(self, mocks, password=None):
        self.file = mocks.folder / "back-office.db"
        self.password = password
        self.released = threading.Event()
        self.server = mocks.http(self.respond)
        mocks.callback(self.released.set)
        self.at = self.server.at()
        self.origin = self.server.url("")
        self.query("CREATE TABLE users (id TEXT PRIMARY KEY, name TEXT, version INTEGER)")
        self.reset()

    def reset(self, fault=None):
        self.fault = fault
        self.server.requests.clear()
        self.query("DELETE FROM users")
        for user in USERS.items():
            self.query("INSERT INTO users VALUES (?, ?, 1)", *user)

    def query(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self.file, timeout=60)) as database, database:
            return database.execute(statement, values).fetchall()

    @property
    def users(self):
        return dict(self.query("SELECT id, name FROM users"))

    @property
    def writes(self):
        return [f"{one.method} {one.target}" for one in self.server.requests if one.method != "GET"]

    def row(self, user, name):
        other = {"17": "18", "18": "17"}.get(user)
        post = "fetch('/users/{}/delete', {{method: 'POST'}})".format
        form = "fetch('/api/users/{}', {{method: 'POST', body: new URLSearchParams('{}')}})".format
        requests = {
            "redirected": [post(other), form(other, "_method=delete")],
            "twice": [post(user), post(user), form(user, "_method=delete"), form(user, "seen=1")],
        }.get(self.fault, [])
        chain = "".join(f".then(() => {one})" for one in [*requests, "say('Deleted')"])
        script = f"Promise.resolve(){chain}; return false" if requests else ""
        sent = other if self.fault == "crossed" else user
        handler = f'onsubmit="{script}"'
        return ROW.format(shown=user, sent=sent, name=html.escape(name), handler=handler)

    def page(self):
        extra = COVER if self.fault in ("covered", "chatty") else ""
        if self.fault == "chatty":
            extra += '<script>fetch("/seen", {method: "POST"})</script>'
        rows = "".join(self.row(*user) for user in self.users.items())
        return PAGE.format(rows=rows, extra=extra, delay=1500 if self.fault == "slow" else 0)

    def change(self, statement, *values):
        if self.fault == "hanging":
            self.released.wait()
        elif self.fault != "lying":
            self.query(statement, *values)

    def respond(self, request):
        as_html = {"content-type": "text/html; charset=utf-8"}
        match request.method, [unquote(part) for part in request.target.split("/")[1:]]:
            case "GET", ["api", "users", user]:
                found = self.query("SELECT name, version FROM users WHERE id = ?", user)
                names = ("name", "version")
                state = dict(zip(names, found[0], strict=True)) if found else {}
                return Response(json.dumps({"exists": bool(found), **state}).encode())
            case "POST", ["session"] if request.body.decode() == f"password={self.password}":
                cookie = "session=made-up-session-of-the-office; Max-Age=3600"
                return Response(status=303, headers={"location": "/users", "set-cookie": cookie})
            case _ if self.password and "session=" not in request.headers.get("cookie", ""):
                return Response(SIGN_IN.encode(), headers=as_html)
            case "GET", ["users"]:
                return Response(self.page().encode(), headers=as_html)
            case "PUT", ["users", user]:
                statement = "UPDATE users SET name = ?, version = version + 1 WHERE id = ?"
                self.change(statement, request.body.decode(), user)
                return Response(b"{}")
            case ("POST", ["users", user, "delete"]) | ("DELETE", ["api", "users", user]):
                self.change("DELETE FROM users WHERE id = ?", user)
                return Response(b"<!doctype html><title>Done</title>Deleted", headers=as_html)
        return Response(b"There is no such page", status=404)
