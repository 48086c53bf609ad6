"""Tokens and their holders, for the tests of identity."""

import json


class Holder:
    """Whoever has this token. `options` make a command of the driver act as them."""

    def __init__(self, user, issued):
        self.user = user
        self.record = issued
        self.token = issued["token"]
        self.token_id = issued.get("token_id")
        self.options = {"env": {"PROVOST_TOKEN": self.token}}

    @classmethod
    def create(cls, user, name, *flags):
        return cls(
            user, json.loads(user.output("token", "create", "--user", name, *flags, "--json"))
        )

    def cli(self, *words):
        return self.user.cli(*words, **self.options)

    def json(self, *words):
        return json.loads(self.user.output(*words, "--json", **self.options))

    def refusal(self, *words):
        """What a command that must fail says."""
        done = self.cli(*words)
        assert done.returncode != 0, done.stdout
        return done.stderr.decode()

    def delegate(self, agent, *flags):
        return Holder(self.user, self.json("token", "delegate", "--agent", agent, *flags))

    def request(self, method, path, body=None):
        return self.user.request(method, path, body, self.token)

    def status(self):
        return self.request("GET", "/v1/identity").status

    def decision(self, *flags, script="true"):
        """Of a command that it runs."""
        observed = self.user.observe(script, *flags, **self.options)
        return self.user.operation(observed["operation_id"])["decision"]

    def may(self, *flags):
        return self.decision(*flags)["effect"] == "allow"
