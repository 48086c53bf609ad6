"""A site on which users are deleted by a form, by fetch() or by its API. Two of them look alike."""

import json
import os
import urllib.parse

from mocks.shop import http_route
from mocks.site import Site, page
from mocks.web import Response

USERS = ("7", "8", "9")
LOG_IN = """<form method="post" action="/login">
<input name="user" aria-label="User"><input name="password" type="password" aria-label="Password">
<button>Log in</button></form>"""
ROW = """<li>User {id}
<form method="post" action="/users/{id}/delete">
<input type="hidden" name="csrf_token" value="{token}"><button>Delete {id}</button></form>
<button onclick="remove_user(this, {id})">Remove {id}</button></li>"""
SCRIPT = """<p role="status" id="said"></p><script>
async function remove_user(button, id) {{
  const headers = {{"X-CSRF-Token": "{token}"}};
  const reply = await fetch("/api/users/" + id, {{method: "DELETE", headers}});
  said.textContent = reply.ok ? "Removed " + id : "Error " + reply.status;
}}</script>"""


def as_json(value, headers=None):
    return Response(
        json.dumps(value).encode(), 200, {"content-type": "application/json", **(headers or {})}
    )


class UserAdmin(Site):
    """Its anti-forgery token is the value of a cookie, and each deletion sets another cookie."""

    def __init__(self, mocks, name, password=None, **options):
        super().__init__(mocks, **options)
        self.name = name
        self.password = password
        self.token, self.session, self.renewal = (f"cookie{os.urandom(12).hex()}" for _ in "123")
        self.reset()

    def address(self, path):
        return self.url(path, self.name)

    def reset(self):
        super().reset()
        self.users = set(USERS)
        self["GET /login"] = LOG_IN
        self["POST /login"] = self.log_in
        self["/users"] = self.list_users
        for user in USERS:
            self[f"POST /users/{user}/delete"] = self.delete
            self[f"DELETE /api/users/{user}"] = self.delete
            self[f"GET /api/users/{user}"] = lambda _, one=user: as_json(
                {"exists": one in self.users}
            )

    def log_in(self, request):
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        if form.get("password") != self.password:
            return page("Wrong password", status=401)
        cookie = f"session={self.session}; HttpOnly; Secure"
        return Response(self.session.encode(), 303, {"location": "/users", "set-cookie": cookie})

    def list_users(self, request):
        rows = "".join(ROW.format(id=user, token=self.token) for user in sorted(self.users))
        greeting = "Logged in" if self.session in request.headers.get("cookie", "") else "Guest"
        body = f"<h1>{greeting}</h1><p>{len(self.users)} users</p><ul>{rows}</ul>"
        cookie = {"set-cookie": f"csrf={self.token}"}
        return page(body + SCRIPT.format(token=self.token), "Users", headers=cookie)

    def delete(self, request):
        self.users -= set(request.target.split("/"))
        cookie = {"set-cookie": f"renewal={self.renewal}; Path=/"}
        if request.method == "DELETE":
            return as_json({"renewal": self.renewal, "token": self.token}, cookie)
        return Response(b"", 303, {"location": "/users", **cookie})

    def deletion(self, tier, risk):
        """The capability."""
        form = http_route("POST", self.address("/users/{id}/delete"))
        asked = {"url": self.address("/api/users/{id}")}
        return {
            "risk": risk,
            "environment": tier,
            "input": {"required": ["id"], "properties": {"id": {"type": "string"}}},
            "target": tier + "/users/{id}",
            "routes": [
                form | {"name": "form", "only_held": True},
                http_route("DELETE", asked["url"]),
            ],
            "status": asked | {"applied": {"/exists": False}, "absent": {"/exists": True}},
            "checks": [{"type": "http", **asked, "json": {"/exists": False}}],
            **dict.fromkeys(["idempotency", "compensation", "unrecoverable"], "none"),
        }
