"""Users of browser profiles, as the tests of those play them."""

import json
import os
import subprocess

from mocks.login_site import LoginSite

PASSPHRASE = b"a made-up passphrase\n"


def owner_with_site(provost, mocks, canary):
    site = LoginSite(mocks, canary)
    grant(provost, mocks, site)
    provost.start_daemon()
    return User(provost, site)


def grant(provost, mocks, site, profiles=("shop",)):
    """Everybody may reach the site, and agents may use their users' profiles of these names."""
    given = {"allow": site.rules, "profiles": list(profiles)}
    mocks.configure(provost, policy=[{"id": "shoppers", "match": {}, "grant": given}])


class User:
    """The owner, or the holder of a token."""

    def __init__(self, provost, site, token=None):
        self.provost, self.site, self.token = provost, site, token
        self.spec = {"kind": "browser", "profile": "shop", "network": {"allow": site.rules}}

    def other(self, *identity):
        return User(self.provost, self.site, self.provost.token(*identity))

    def delegate(self, *flags):
        issued = self.cli("token", "delegate", "--agent", os.urandom(4).hex(), *flags, "--json")
        return User(self.provost, self.site, json.loads(issued.stdout)["token"])

    def cli(self, *words, **options):
        env = {"PROVOST_TOKEN": self.token} if self.token else {}
        return self.provost.cli(*words, env=env, **options)

    def ask(self, method, path, body=None):
        return self.provost.request(method, f"/v1/{path}", body, self.token)

    def must(self, method, path, body=None):
        reply = self.ask(method, path, body)
        assert reply.status < 300, reply.body
        return reply.json

    def create_profile(self, **fields):
        return self.must("POST", "profiles", {"name": "shop", "hosts": ["api.test"]} | fields)

    def profile(self):
        return self.must("GET", "profiles/shop")

    def holders(self):
        return {lease["environment_id"]: lease["read_only"] for lease in self.profile()["leases"]}

    def try_to_open(self, **fields):
        return self.ask("POST", "environments", self.spec | fields)

    def open(self, **fields):
        return self.must("POST", "environments", self.spec | fields)["environment_id"]

    def record(self, environment):
        return self.must("GET", f"environments/{environment}")

    def propose(self, environment, action):
        return self.must("POST", "operations", {"environment": environment, "action": action})

    def try_step(self, environment, verb="snapshot", **fields):
        return self.propose(environment, {"type": "browser", "verb": verb, **fields})

    def step(self, environment, verb, **fields):
        seen = self.try_step(environment, verb, **fields)
        assert seen["state"] == "completed", seen
        assert seen["result"]["exit_code"] == 0, seen
        return seen

    def visit(self, environment, path, host="api.test"):
        """What the two steps have warned of."""
        steps = [self.step(environment, "navigate", url=self.site.url(path, host))]
        steps.append(self.step(environment, "wait", text="Finished"))
        return "".join(step["result"]["stderr"]["text"] for step in steps)

    def whoami(self, environment, host="api.test"):
        self.visit(environment, "/whoami", host)
        return self.site.last_login()

    def decision(self, environment=None):
        """The rule that decides on a step, which is not taken."""
        proposal = {"action": {"type": "browser", "verb": "snapshot"}}
        proposal["environment"] = environment or self.spec
        return self.must("POST", "policy/decisions", proposal)["rule_id"]


def files_with(text, folder):
    """In the clear, or as Chromium keeps text."""
    pattern = f"{text}|" + r"\x00".join(text)
    words = ["grep", "-rlaP", "--devices=skip", pattern, folder]
    return subprocess.run(words, capture_output=True, check=False).stdout.decode().split()
