"""Drives a browser environment as a user does.

`site` and `browser` are a test's own. `tour` is one browser and one site for a whole file, which
spares each test the start of a Chromium.
"""

import itertools
import json
import re

import pytest

from mocks.site import Site


class Step(dict):
    """An observation."""

    @property
    def page(self):
        return self["page"]

    @property
    def text(self):
        return self["result"]["stdout"]["text"]

    @property
    def problem(self):
        return self["result"]["stderr"]["text"]

    @property
    def is_done(self):
        return self["state"] == "completed" and self["result"]["exit_code"] == 0

    @property
    def lines(self):
        """Those of the snapshot, without their indents."""
        return [line.strip() for line in self.text.splitlines() if not line.startswith("#")]

    @property
    def requests(self):
        """As in [("POST", "/save", 200)]."""
        return [
            (one["method"], "/" + one["url"].split("/", 3)[3], one["status"])
            for one in self.page["requests"]
        ]

    def refs(self, start):
        """Of the lines that start so, as with 'button "Save"'."""
        found = (re.match(rf"(?:\+ )?{re.escape(start)} \[ref=(e\d+)\]", one) for one in self.lines)
        return [match[1] for match in found if match]

    def ref(self, start):
        assert len(self.refs(start)) == 1, self.text
        return self.refs(start)[0]


class Browser:
    def __init__(self, provost, environment, site=None):
        self.provost = provost
        self.environment = environment
        self.site = site
        self.paths = ("/page-" + "".join(word) for word in itertools.product("abcdef", repeat=4))

    @classmethod
    def create(cls, provost, *flags, site=None):
        """With `site`, it may reach that one as api.test and as other.test."""
        names = ("api.test", "other.test") if site else ()
        allowed = [word for name in names for word in ("--allow", site.at(name))]
        return cls(provost, provost.create_environment("--kind", "browser", *allowed, *flags), site)

    def proposal(self, verb, checks=(), timeout_ms=60_000, **fields):
        action = {"type": "browser", "verb": verb, **fields}
        return {
            "action": action,
            "environment": self.environment,
            "checks": list(checks),
            "timeout_ms": timeout_ms,
        }

    def step(self, verb, **fields):
        """Whatever comes of it. `checks` and `timeout_ms` go to the proposal."""
        return Step(self.provost.submit(self.proposal(verb, **fields)))

    def do(self, verb, **fields):
        """A step that must be done."""
        step = self.step(verb, **fields)
        assert step.is_done, json.dumps(step, indent=1)
        return step

    def refusal(self, verb, **fields):
        """A step that must be refused: the word for it, and the message."""
        step = self.step(verb, **fields)
        assert not step.is_done, step.text
        return step.page["refused"], step.problem

    def go(self, url, **fields):
        """With the snapshot."""
        return self.do("navigate", url=url, snapshot=True, **fields)

    def show(self, body, **fields):
        """Puts a page on its site, and goes there."""
        path = next(self.paths)
        self.site[path] = body
        return self.go(self.site.url(path), **fields)

    def snapshot(self, **fields):
        return self.do("snapshot", **fields)

    def click(self, name, role="button", **fields):
        return self.do("click", role=role, name=name, **fields)

    def whole_output(self, step):
        artifact = step["result"]["stdout"]["artifact_id"]
        return self.provost.output("artifact", "get", artifact).decode() if artifact else step.text


@pytest.fixture
def site(provost, mocks):
    """Over HTTPS, with the mocks named and trusted in the config."""
    mocks.configure(provost)
    return Site(mocks)


@pytest.fixture
def browser(provost, site):
    return Browser.create(provost, site=site)


@pytest.fixture
def tour(touring):
    """With an empty site. A test closes the tabs and dialogs that it opens."""
    touring.site.reset()
    return touring
