"""A real OpenID Connect provider, and a person at its pages."""

import contextlib
import http.cookiejar
import json
import re
import shutil
import socket
import urllib.parse
import urllib.request
from pathlib import Path

from jwcrypto import jwk

from driver import CACHE, PATIENCE
from mocks.services import running, unused_port

MODULES = CACHE / "oidc-provider/node_modules"
KINDS = {
    "RS256": {"kty": "RSA", "size": 2048},
    "ES256": {"kty": "EC", "crv": "P-256"},
    "EdDSA": {"kty": "OKP", "crv": "Ed25519"},
}
CLIENT_SECRET = "made-up secret+/%"


def new_keys():
    """One for each algorithm, whose id is that algorithm."""
    return {name: jwk.JWK.generate(kid=name, **kind) for name, kind in KINDS.items()}


class IdentityProvider:
    """Has a public client named after each algorithm, and the client `private`."""

    def __init__(self, groups):
        self.port = unused_port()
        self.issuer = f"http://127.0.0.1:{self.port}"
        public = {"token_endpoint_auth_method": "none"}
        clients = [
            public | {"client_id": name, "id_token_signed_response_alg": name} for name in KINDS
        ]
        self.settings = {
            "keys": [key.export(as_dict=True) for key in new_keys().values()],
            "clients": [*clients, {"client_id": "private", "client_secret": CLIENT_SECRET}],
            "groups": groups,
        }

    def started(self):
        script = Path(__file__).with_name("oidc_provider.mjs")
        argv = [shutil.which("node"), script, MODULES, str(self.port), json.dumps(self.settings)]
        return running(argv, self.listens)

    def listens(self):
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection(("127.0.0.1", self.port)),
        ):
            return True
        return False

    def post(self, path, **form):
        return json.loads(Browser().open(self.issuer + path, form))

    def confirm(self, url, account, **answer):
        """Sends the first form of each page, until one has none."""
        browser = Browser()
        page = browser.open(url)
        while form := re.search(r'(?s)<form[^>]* action="([^"]+)".*?</form>', page):
            fields = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', form[0]))
            if 'name="login"' in form[0]:
                fields |= {"login": account, "password": "any"}
            is_question = "confirm" in fields
            page = browser.open(
                urllib.parse.urljoin(url, form[1]), fields | (answer if is_question else {})
            )
            if is_question and answer:
                return

    def id_token(self, client, account):
        begun = self.post("/device/auth", client_id=client, scope="openid profile email")
        self.confirm(begun["verification_uri_complete"], account)
        grant = "urn:ietf:params:oauth:grant-type:device_code"
        return self.post(
            "/token", client_id=client, grant_type=grant, device_code=begun["device_code"]
        )["id_token"]


class Browser:
    def __init__(self):
        cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        self.opener = urllib.request.build_opener(cookies, urllib.request.ProxyHandler({}))

    def open(self, url, form=None):
        body = None if form is None else urllib.parse.urlencode(form).encode()
        with self.opener.open(url, body, PATIENCE) as reply:
            return reply.read().decode()
